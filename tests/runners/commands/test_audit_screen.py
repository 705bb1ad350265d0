"""The screen that ends an audit, from runs that are written out here and from the recorded one."""

from io import StringIO
from pathlib import Path

import pytest
from rich.console import Console

from stridewatch.runfiles import read_run
from stridewatch.schema.run import Result
from stridewatch_runners.commands.audit_screen import print_audit

RECORDED = Path(__file__).parents[3] / "examples" / "recorded" / "audit.json.gz"
USED = {"usage": {"counts": {"model.py:1": 100}, "share": 0.5}}


@pytest.fixture(scope="module")
def recorded():
    return read_run(RECORDED)


def screen(run, rows=None):
    console = Console(file=StringIO(), width=200)
    taken = print_audit(run, Path("run.json"), console, rows)
    lines = console.file.getvalue().splitlines()
    assert taken == len(lines)
    return lines


def case(op, impl="library", layout="contiguous", **params):
    return {"op": op, "impl": impl, "params": {"overload": "default", "dtype": "float32", "layout": layout} | params}


def timed(op, us, **fields):
    return [
        {"case": case(op, impl, call=op), "status": "ok", "unit": "us", "samples": [time] * 20} | fields
        for impl, time in (("torch", 100.0), ("library", us))
    ]


def failing(message, status="incorrect", cause=None, **params):
    return {"case": case("neg", **params), "status": status, "cause": cause, "message": message}


def first_line(recorded, results, **narrowed):
    results = [Result.model_validate(result) for result in results]
    return screen(recorded.model_copy(update={"results": results, "narrowed": narrowed}))[0]


def test_many_wrong_operators_hide_neither_other_kinds_nor_the_slowest(recorded):
    lines = screen(recorded, 40)
    shown = {op: (kind, detail) for op, kind, detail in (line.split(None, 2) for line in lines[: lines.index("") - 1])}
    assert len(lines) <= 40
    assert list(dict.fromkeys(kind for kind, _ in shown.values())) == ["wrong", "crashes", "raises", "slow", "fragile"]
    assert (shown["mean"][0], shown["amax"][0], shown["sort"][0]) == ("slow", "slow", "raises")
    assert shown["sort"][1].startswith("and slow (10.1x torch along dim 1); even contiguous: IndexError")
    assert shown["mm"][1].startswith("even contiguous; as mm.out: ")


def test_an_operator_that_any_contiguous_case_shows_wrong_is_not_wrong_only_under_a_layout(recorded):
    wrong = [result.case for result in recorded.results if result.status == "incorrect"]
    strided = {case.op for case in wrong} - {case.op for case in wrong if case.params["layout"] == "contiguous"}
    assert f"56 wrong ({len(strided)} only under a layout)" in " ".join(screen(recorded, 40))


def test_a_forward_fault_is_not_called_one_of_the_backward_pass(recorded):
    results = [failing("both", shape=[n], **{"pass": "backward"}) for n in (2, 3)] + [failing("forward", shape=[2])]
    assert first_line(recorded, results) == "neg  wrong    even contiguous: forward"


@pytest.mark.parametrize(
    ("us", "status", "line"),
    [
        (120.0, "checked", "fragile  no call of the program fails; if transposed: odd"),
        (300.0, "checked", "slow     the program loses 20 ms; 3.0x torch: float32, contiguous"),
        (300.0, "incorrect", "wrong    and slow (3.0x torch; the program loses 20 ms); no call of the program fails"),
    ],
)
def test_a_program_s_lost_time_is_laid_on_slowness_alone(recorded, us, status, line):
    other = failing("odd", status, "fragile" if status == "checked" else None, layout="self=transposed", like="neg")
    assert first_line(recorded, [*timed("neg", us, **USED), other], calls=["calls.json"]).startswith(f"neg  {line}")


def test_a_program_s_failing_calls_are_shown_with_their_own_fault(recorded):
    results = [failing("met", "crashed", "exception", call="a") | USED, failing("other", layout="self=padded")]
    line = first_line(recorded, results, calls=["calls.json"])
    assert line == "neg  raises   the program fails 100 calls; even contiguous: met"
