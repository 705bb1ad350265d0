import io
import uuid

import pytest
from rich.console import Console

from stridewatch.analysis.tax import tax_of
from stridewatch.errors import InputError
from stridewatch.reports.tax import print_tax
from stridewatch.schema.run import Run


def result(op, layout, samples, counts=None, share=0.1, copy=None):
    return {
        "case": {"op": op, "impl": "torch", "params": {"call": op, "layout": layout}},
        "status": "ok" if samples else "skipped",
        "unit": "us",
        "samples": samples,
        "usage": counts and {"counts": counts, "share": share},
        "metrics": {"contiguous_copy_us": copy} if copy else {},
    }


def pair(op, own, plain, counts, **more):
    return [result(op, "contiguous", plain), result(op, "all=given", own, counts, **more)]


def run_of(*results):
    return Run(id=uuid.uuid4(), device={"kind": "cpu", "model": "any"}, timer="cpu-wall", results=results)


RUN = run_of(
    *pair("norm", [100.0], [30.0], {"a.py:1": 2, "[bold]a.py:2\x1b": 10}, copy=50.0),
    *pair("add", [40.0], [10.0], {"a.py:1": 10}, copy=60.0),
    *pair("faster", [10.0], [20.0], {"a.py:3": 10}),
    *pair("noisy", [8.0, 11.0, 14.0], [7.0, 10.0, 13.0], {"a.py:4": 100}),
    *pair("lonely", [5.0], [], {"a.py:5": 4}),
    *pair("unmade", [], [5.0], {"a.py:6": 7}, share=0.3),
    result("plain", "contiguous", [28.0], {"a.py:7": 10}),
)


def test_the_loss_is_counted_by_operator_and_line_and_net_of_the_copy():
    tax = tax_of(RUN)
    assert [(item.op, item.source[-6:], item.calls, item.lost_us, item.net_us) for item in tax.items] == [
        ("norm", ".py:2\x1b", 10, 700, 200),
        ("add", "a.py:1", 10, 300, 0),
        ("norm", "a.py:1", 2, 140, 40),
    ]
    assert (tax.total_us, tax.lost_us, tax.net_us, tax.replayed_share) == (3100, 1140, 240, 0.6)
    assert (tax.not_replayed, tax.not_compared) == ({"unmade": 7}, {"lonely": 4})


def test_the_table_keeps_text_as_text_and_says_what_it_leaves_out():
    console = Console(file=io.StringIO(), width=160)
    print_tax(tax_of(RUN), console, rows=1)
    shown = console.file.getvalue()
    assert "\x1b" not in shown
    for part in (
        "[bold]a.py:2",
        "36.8%",
        "two rows, lose 14.2%",
        "60.0% of the program",
        "unmade (seven calls)",
        "lonely",
    ):
        assert part in shown


def test_a_run_of_any_other_suite_has_no_tax():
    with pytest.raises(InputError, match="stridewatch capture"):
        tax_of(run_of(result("plain", "contiguous", [1.0])))
