import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.analysis.findings.judge import judge
from stridewatch.analysis.findings.sectors import gap_cost
from stridewatch.schema.rules import Rule
from tests.builders import result
from tests.core.analysis.scenes import CPU, against, kinds, make_run, untimed

TORCH = result(100, impl="torch")


def launch(time, copy=False):
    return {"name": "copy" if copy else "scatter", "time_us": time, "layout_copy": copy}


def test_a_clean_run_passes_with_no_past():
    verdict = judge(make_run(TORCH, result(140)))
    assert (verdict.status, verdict.findings, verdict.baseline) == ("pass", [], None)


def test_a_slow_impl_is_explained_by_its_copies():
    launches = [launch(250, True), launch(250, True), launch(142), launch(248, True)]
    slow = result(890, impl="permute_first") | {"launches": launches, "reproduce": "rerun me"}
    verdict = judge(make_run(TORCH, slow))
    [finding] = verdict.findings
    assert finding.message == (
        "index_add [permute_first] takes 8.9x as long as torch (890 us against 100 us); "
        "84% of it is three layout copies. Likeliest cause: layout copies."
    )
    assert (verdict.status, finding.position, finding.against.impl, finding.reproduce) == (
        "fail",
        1,
        "torch",
        "rerun me",
    )
    assert finding.interval[0] < finding.ratio < finding.interval[1]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"host_syncs": 2}, "two host syncs"),
        ({"launches": [launch(200)], "host_us": 900}, "launch-bound, with 900 us of host time"),
        ({"launches": [launch(2)] * 100}, "100 launches; it is launch-bound"),
    ],
)
def test_syncs_and_launches_are_pointed_out(fields, words):
    assert words in judge(make_run(TORCH, result(200) | fields)).findings[0].message


def test_a_gap_within_noise_is_no_finding():
    scattered = result() | {"samples": [20.0, 60.0, 160.0, 400.0, 900.0]}
    assert kinds(judge(make_run(TORCH, scattered))) == []


def test_throughput_is_judged_the_right_way_round():
    fast, slow = (result(rate) | {"unit": "GB/s"} for rate in (300, 50))
    reference = TORCH | {"unit": "GB/s"}
    assert kinds(judge(make_run(reference, fast))) == []
    assert judge(make_run(reference, slow)).findings[0].ratio == pytest.approx(2, 0.001)
    assert kinds(against(make_run(fast), make_run(slow))) == ["regression"]
    assert kinds(against(make_run(slow), make_run(fast))) == ["improvement"]


@pytest.mark.parametrize("fields", [{"timer": "other"}, {"unit": "GB/s"}])
def test_unlike_results_are_never_compared(fields):
    run = make_run(TORCH, result(900) | fields)
    assert kinds(judge(run)) == []
    assert kinds(against(make_run(TORCH, result(100)), run)) == []


def test_a_result_with_no_direction_is_not_judged():
    before, after = (make_run(TORCH, result(time) | {"better": "neither"}) for time in (100, 900))
    assert kinds(against(before, after)) == []


def test_a_cliff_is_measured_from_the_plainest_fast_layout():
    times = {"contiguous": 100, "input=offset": 98, "input=expanded": 10, "input=transposed": 300}
    [finding] = judge(make_run(*(result(time, layout=layout) for layout, time in times.items()))).findings
    assert (finding.kind, finding.against.params, finding.fails) == ("layout_cliff", {"layout": "contiguous"}, True)
    assert "input transposed) takes 3.0x as long as its best layout, contiguous" in finding.message


def test_a_stepped_operand_may_cost_the_bytes_that_it_skips():
    stepped = {"operands": [{"name": "x", "dtype": "float32", "shape": [64], "strides": [2], "layout": "stepped"}]}
    for time, expected in ((230, []), (450, ["layout_cliff"])):
        pair = result(100, layout="contiguous"), result(time, layout="x=stepped") | stepped
        assert kinds(judge(make_run(*pair))) == expected


@pytest.mark.parametrize(
    ("dtype", "shape", "strides", "cost"),
    [
        ("float32", [64, 64], [1, 64], 1),
        ("float32", [64, 64], [0, 1], 1),
        ("float32", [64, 4096], [4099, 1], 4099 / 4096),
        ("float16", [64, 64], [128, 2], 2),
        ("float32", [64], [1000], 8),
        ("uint8", [64, 3], [6, 1], 2),
    ],
)
def test_gaps_cost_the_sectors_that_they_share(dtype, shape, strides, cost):
    operands = [{"name": "x", "dtype": dtype, "shape": shape, "strides": strides}]
    assert gap_cost(make_run(result() | {"operands": operands}).results[0]) == pytest.approx(cost)


def test_a_cliff_needs_the_same_work():
    pinned = {"name": "input", "dtype": "float32", "shape": [1], "strides": [1], "placement": "pinned"}
    for other in (
        result(900, dim=1, dtype="float64"),
        result(900, dim=1) | {"bytes": 9},
        result(900, dim=1) | {"operands": [pinned]},
    ):
        assert kinds(judge(make_run(result(100, dim=0), other))) == []
    assert kinds(judge(make_run(result(100, dim=0), result(900, dim=1)))) == ["layout_cliff"]


@pytest.mark.parametrize("impl", ["torch", "torch_compile", "mine"])
def test_peers_and_the_reference_fail_only_by_regressing(impl):
    def run(time):
        cliff = [result(time, impl=impl, dim=0), result(900, impl=impl, dim=1)]
        return make_run(*cliff, untimed("crashed", impl, dim=2), reference="mine")

    assert (judge(run(100)).status, sorted(kinds(judge(run(100))))) == ("pass", ["crashed", "layout_cliff"])
    assert against(run(100), run(130)).status == "fail"


def test_a_refusal_is_not_a_wrong_answer():
    refused = judge(make_run(result(n=1), untimed("skipped", cause="refused")))
    assert (refused.status, refused.findings) == ("pass", [])
    assert "refused cleanly" in refused.notes[-1]
    wrong = judge(make_run(untimed("incorrect", message="3 of 4 elements\nare wrong")))
    assert (wrong.status, wrong.findings[0].message) == (
        "fail",
        "index_add [triton] is wrong: 3 of 4 elements are wrong.",
    )


def test_a_fault_is_known_only_if_the_baseline_had_the_same():
    wrong, crashed = make_run(untimed("incorrect")), make_run(untimed("crashed", cause="timeout"))
    assert against(wrong, wrong).status == against(crashed, crashed).status == "pass"
    assert against(wrong, wrong).findings[0].known
    assert against(wrong, crashed).status == against(make_run(result()), wrong).status == "fail"


@pytest.mark.parametrize(("reference", "own"), [(100, 150.5), (50, 149.5)])
def test_noise_or_a_faster_reference_makes_no_finding_new(reference, own):
    verdict = against(make_run(TORCH, result(149.5)), make_run(result(reference, impl="torch"), result(own)))
    assert verdict.status == "pass"
    assert [f.known for f in verdict.findings if f.kind == "slower_than_reference"] == [True]


@pytest.mark.parametrize("fields", [{}, {"device": CPU}])
def test_a_gap_that_the_case_itself_opened_is_new(fields):
    verdict = against(make_run(TORCH, result(100), **fields), make_run(TORCH, result(220), **fields))
    assert [f.fails for f in verdict.findings if f.kind == "slower_than_reference"] == [True]


def test_a_doubt_fails_through_no_gap_since_a_slower_reference_would_then_clear_it():
    base = make_run(TORCH, result(100), device=CPU)
    runs = [make_run(result(reference, impl="torch"), result(170), device=CPU) for reference in (100, 130)]
    assert [against(base, run).status for run in runs] == ["inconclusive"] * 2


def test_a_known_gap_does_not_excuse_a_regression():
    verdict = against(make_run(TORCH, result(200)), make_run(TORCH, result(300)))
    assert [(f.kind, f.fails) for f in verdict.findings] == [("regression", True), ("slower_than_reference", False)]


def test_missing_cases_respect_the_filters():
    base = make_run(result(n=1), result(n=2))
    [finding] = against(base, make_run(result(n=1))).findings
    assert (finding.kind, finding.case.params, finding.position, finding.fails) == ("missing", {"n": 2}, None, True)
    assert against(base, make_run(result(n=1), filters=["n=1"])).status == "pass"


def test_a_new_refusal_is_missing_and_a_spent_budget_cannot_tell():
    base = make_run(result(n=1), result(n=2))
    assert kinds(against(base, make_run(result(n=1), untimed("skipped", cause="refused", n=2)))) == ["missing"]
    verdict = against(base, make_run(result(n=1), untimed("skipped", cause="budget", n=2)))
    assert (verdict.exit_code(), verdict.exit_code(partial=True)) == (2, 0)
    assert "One case was skipped when the time budget ran out." in verdict.notes


@pytest.mark.parametrize(
    "run",
    [
        make_run(result(op="other"), filters=["other"]),
        make_run(untimed("skipped", cause="budget")),
        make_run(untimed("checked")),
        make_run(result() | {"timer": "other"}),
    ],
)
def test_a_run_that_matches_nothing_never_passes(run):
    verdict = against(make_run(result()), run)
    assert verdict.exit_code() == 2


def test_rules_mute_and_move_thresholds():
    base, run = make_run(result(100)), make_run(result(120))
    muted = against(base, run, [Rule(pattern="index_*", mute=True)])
    assert (muted.status, muted.findings[0].muted) == ("pass", True)
    assert against(base, run, [Rule(pattern="*", kind="crashed", mute=True)]).status == "fail"
    loose, tight = Rule(pattern="*", threshold=1.3), Rule(pattern="impl=triton", threshold=1.1)
    assert [against(base, run, rules).status for rules in ([tight, loose], [loose, tight])] == ["pass", "fail"]
    strict = Rule(pattern="*", kind="slower_than_reference", threshold=1.1)
    assert judge(make_run(TORCH, result(120)), rules=[strict]).status == "fail"


def test_a_regression_names_changed_software():
    base, run = make_run(result(100), software={"triton": "3.6.0"}), make_run(result(120), software={"triton": "3.7.0"})
    message = against(base, run).findings[0].message
    assert "is 20% slower than the baseline" in message
    assert message.endswith("(120 us against 100 us); it came with triton 3.6.0 to 3.7.0.")


@pytest.mark.parametrize("fields", [{"timer": "cupti"}, {"environment": "nightly"}, {"device": CPU}])
def test_unlike_runs_are_not_compared(fields):
    verdict = against(make_run(result()), make_run(result(900), **fields))
    assert (verdict.findings, verdict.baseline, verdict.exit_code()) == ([], None, 2)


@pytest.mark.parametrize(("fields", "codes"), [({}, [0, 2, 2]), ({"device": CPU, "timer": "cpu-wall"}, [0, 0, 2])])
def test_a_doubt_passes_only_while_it_is_small_for_its_timer(fields, codes):
    verdict = against(make_run(result(100), **fields), make_run(result(1000), **fields))
    doubts = [verdict.findings[0].model_copy(update={"fails": False, "ratio": ratio}) for ratio in (1.24, 1.25, 2)]
    assert [verdict.revised([], [doubt]).exit_code() for doubt in doubts] == codes


def test_a_run_in_which_only_the_reference_ran_judged_nothing():
    assert judge(make_run(TORCH, untimed("skipped", cause="device"))).exit_code() == 2
    assert judge(make_run(TORCH)).exit_code() == 0


def test_a_peer_fails_by_being_wrong_or_starting_to_crash():
    assert judge(make_run(TORCH, untimed("incorrect", "torch_compile"))).status == "fail"
    assert (
        against(make_run(result(impl="torch_compile")), make_run(untimed("crashed", "torch_compile"))).status == "fail"
    )


def score(value, better="higher"):
    return make_run(result() | {"unit": "points", "better": better, "samples": [value]})


@pytest.mark.parametrize(
    ("before", "after", "better", "found"),
    [
        (0, 0, "lower", []),
        (0, 5, "lower", ["regression"]),
        (5, 0, "lower", ["improvement"]),
        (5, 0, "higher", ["regression"]),
        (-10, -30, "higher", ["regression"]),
        (-10, 10, "higher", ["improvement"]),
    ],
)
def test_zeros_and_negative_scores(before, after, better, found):
    assert kinds(against(score(before, better), score(after, better))) == found


_SAMPLES = st.lists(st.sampled_from([0, 1e-300, 1e-40, 1, 1e30]) | st.floats(-1e30, 1e30), min_size=1, max_size=6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.lists(_SAMPLES, min_size=6, max_size=6), st.sampled_from(["higher", "lower"]))
def test_a_verdict_is_always_finite(samples, better):
    cases = [result(impl="torch", dim=0), result(dim=0), result(dim=1)]
    results = [case | {"unit": "x", "better": better, "samples": s} for case, s in zip(cases * 2, samples, strict=True)]
    base, run = make_run(*results[:3]), make_run(*results[3:])
    text = json.dumps(against(base, run).model_dump(), allow_nan=False, default=str)
    assert "nan" not in text
    assert not against(run, run).doubts
    assert against(run, run).status == "pass"
