"""One run of a suite full of faults, through real worker processes."""

import statistics

import pytest
from rich.console import Console

from stridewatch.runfiles import dump_run
from stridewatch.schema.run import Run
from stridewatch_runners.bench import BenchOptions, run_suite
from stridewatch_runners.commands.table import print_results
from tests.runners.outcomes import SUITES, layouts_with, pick

STRIDED = {"x=transposed", "x=padded", "x=stepped", "x=expanded"}


@pytest.fixture(scope="module")
def run():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRIDEWATCH_TOKEN", "secret")
        return run_suite(BenchOptions(str(SUITES / "planted.py"), "cpu", samples=5))


def test_right_impls_are_never_blamed(run):
    right = {"torch", "right", "sorted", "solves", "masks", "resizes_its_output", "sees_no_token", "round_trip"}
    results = [r for r in run.results if r.case.impl in right and not r.case.op.startswith(("broken", "bad"))]
    assert len(results) > 80
    assert [r for r in results if r.status != "ok" and r.cause not in ("undefined", "placement", "untimed")] == []


@pytest.mark.parametrize(
    ("op", "impl", "wrong"),
    [
        ("layouts", "ignores_strides", STRIDED),
        ("layouts", "ignores_offset", {"x=offset"}),
        ("layouts", "writes_between_rows", {"x=padded"}),
        ("layouts", "stale", STRIDED),
        ("index_add", "without_atomics", set()),
        ("pairs", "by_storage", {"y=overlapping:x"}),
        ("chosen_alias", "scribbles", {"y=aliased:x"}),
        ("gradients", "dense_gradient", set()),
        ("gradients_backward", "dense_gradient", {"grad=transposed", "grad=expanded", "grad=broadcast"}),
        ("explicit", "narrow_offsets", {"x=huge"}),
        ("in_place", "tunes_on_its_operand", {"contiguous"}),
    ],
)
def test_a_fault_shows_in_just_the_layouts_that_expose_it(run, op, impl, wrong):
    assert layouts_with(run, op, impl, "incorrect") == wrong
    assert layouts_with(run, op, impl, "ok")


@pytest.mark.parametrize(
    ("impl", "status", "cause", "words"),
    [
        ("skips_a_row", "incorrect", "wrong", "20 of 240 elements of the output are wrong, within [11:12, 0:20]"),
        ("overruns_output", "incorrect", "wrong", "16 bytes were written past the end of a new tensor"),
        ("overruns_input", "incorrect", "wrong", "memory around `x` was written"),
        (
            "overwrites_input",
            "incorrect",
            "wrong",
            "`x` was overwritten: 1 of 240 elements changed, the first at [3, 4]",
        ),
        ("flaky", "incorrect", "wrong", "call 3"),
        ("worn_out", "incorrect", "wrong", "the first was right"),
        ("half_precision", "incorrect", "wrong", "elements of the output are wrong"),
        ("wrong_shape", "incorrect", "wrong", "has the shape [20] and should have [12, 20]"),
        ("wrong_dtype", "incorrect", "wrong", "is float64 and should be float32"),
        ("returns_nothing", "incorrect", "wrong", "returns 0 tensors"),
        ("aborts", "crashed", "fault", "last words"),
        ("segfaults", "crashed", "fault", "SIGSEGV"),
        ("exits", "crashed", "exception", "SystemExit"),
        ("vanishes", "crashed", "fault", "exited with status 0"),
        ("device_fault", "crashed", "fault", "misaligned address (at planted.py:"),
        ("out_of_memory", "crashed", "memory", "allocate"),
        ("dies_when_timed", "crashed", "fault", "SIGABRT"),
    ],
)
def test_a_fault_costs_its_own_case_and_is_explained(run, impl, status, cause, words):
    result = pick(run, "faults", impl)
    assert (result.status, result.cause, result.samples) == (status, cause, [])
    assert words in result.message


def test_a_crash_brings_a_fresh_worker(run):
    assert pick(run, "sizes", "torch", n=8).process > pick(run, "layouts", "torch").process


def test_each_size_is_checked(run):
    assert [pick(run, "sizes", "wraps", n=n).status for n in (0, 8, 800)] == ["ok", "ok", "incorrect"]


def test_a_refusal_is_not_a_wrong_answer(run):
    assert layouts_with(run, "layouts", "refuses", "skipped") == STRIDED
    assert pick(run, "layouts", "refuses", "x=padded").cause == "refused"
    assert {pick(run, "layouts", "declared", layout).cause for layout in STRIDED} == {"unsupported"}


def test_an_exception_in_every_layout_is_no_refusal(run):
    assert layouts_with(run, "layouts", "always_raises", "crashed") == STRIDED - {"x=expanded"} | {
        "contiguous",
        "x=offset",
    }


def test_a_death_on_invented_values_makes_a_timed_case_fragile_and_costs_no_other(run):
    result = pick(run, "invented", "dies_of_nan")
    assert (result.status, result.cause, len(result.samples)) == ("ok", "fragile", 5)
    assert result.message.startswith("with a NaN in `x`, it crashes: the process died of SIGABRT")
    assert (pick(run, "invented", "right").status, pick(run, "invented", "right").cause) == ("ok", None)


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("bad_impl", "is not callable"),
        ("bad_option", "`rtol` must be a number"),
        ("bad_operand", "`mutates` names 'y'"),
        ("bad_layout", "there is no layout 'sideways'"),
        ("bad_count", "`atol` lists 2 tolerances, but the reference returns 1"),
        ("bad_key", "`rtol` names 'out', which is none of 0, 'x'"),
        ("bad_compare", "`compare` raised ZeroDivisionError"),
    ],
)
def test_a_bad_declaration_costs_only_its_operator(run, op, words):
    result = pick(run, op, "any")
    assert (result.status, result.cause) == ("crashed", "declaration")
    assert words in result.message


def test_layouts_with_no_right_answer_are_skipped(run):
    assert layouts_with(run, "in_place", "right", "skipped") == {"x=expanded", "all=expanded", "y=aliased:x"}
    assert pick(run, "domain", "solves", "input=expanded").cause == "undefined"
    assert "distribution" in pick(run, "random", "masks").warnings[0]


def test_writing_to_an_operand_needs_leave(run):
    assert "`x` was overwritten" in pick(run, "pairs", "adds_in_place").message
    assert pick(run, "chosen_alias", "scribbles").status == "ok"


def test_placements_need_a_gpu(run):
    result = pick(run, "pairs", "torch", "y=peer")
    assert (result.status, result.cause) == ("skipped", "placement")


def test_nested_arguments_and_outputs(run):
    result = pick(run, "several", "right", "parts.1=transposed")
    assert [(operand.name, operand.strides) for operand in result.operands] == [
        ("parts.0", [20, 1]),
        ("parts.1", [1, 12]),
    ]
    assert (result.bytes, result.flops) == (1234, 960)
    assert pick(run, "several", "second_output_wrong").message.startswith("output 1 is")


def test_a_broken_reference_blames_no_impl(run):
    assert pick(run, "broken_reference", "torch").status == "crashed"
    assert pick(run, "broken_reference", "any").cause == "reference"


def test_bytes_count_each_address_once(run):
    sizes = [pick(run, "layouts", "torch", layout).bytes for layout in ("contiguous", "x=padded", "x=expanded")]
    assert sizes == [2 * 240 * 4, 2 * 240 * 4, (240 + 20) * 4]


def test_layout_copies_are_marked(run):
    launches = pick(run, "copies", "round_trip").launches
    assert [(launch.name, launch.layout_copy) for launch in launches] == [
        ("aten::contiguous", True),
        ("aten::mul", False),
        ("aten::contiguous", True),
    ]


def test_samples_are_wall_time_in_microseconds(run):
    result = pick(run, "faults", "sleeps")
    assert (len(result.samples), result.unit, result.timer, run.timer) == (5, "us", None, "cpu-wall")
    assert statistics.median(result.samples) >= 2_000


def test_the_run_survives_its_file_and_a_terminal(run):
    assert Run.model_validate_json(dump_run(run)).model_dump() == run.model_dump()
    console = Console(record=True, width=120)
    print_results(run, console)
    assert "incorrect" in console.export_text()
