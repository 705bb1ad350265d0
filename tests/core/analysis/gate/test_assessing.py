import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.analysis.gate import batches
from tests.core.analysis.scenes import CPU, gate, kinds, noisy

STEADY = [100] * 40
TWO_CARDS = ["GPU-1", "GPU-2"] * 20


def regressed(verdict):
    return sorted(finding.position for finding in verdict.findings if finding.kind == "regression")


def test_a_small_slowdown_fails_with_its_size_and_interval():
    [finding] = gate(noisy(STEADY), 103).findings
    assert finding.ratio == pytest.approx(1.03, abs=0.002)
    assert 1.02 < finding.interval[0] < 1.03 < finding.interval[1] < 1.04


def test_a_change_must_pass_both_the_noise_and_one_percent():
    assert gate(noisy(STEADY, 0.03), 103).status == gate(STEADY, 100.9).status == "pass"
    assert gate(STEADY, 101.5).status == "fail"


@pytest.mark.parametrize("landed", [1, 2, 3, 10])
@pytest.mark.parametrize("size", [1.015, 1.05, 8])
def test_a_regression_on_main_is_not_the_next_change_s_fault(landed, size):
    levels = noisy(STEADY + [100 * size] * landed)
    verdict = gate(levels, 100 * size)
    assert (verdict.status, verdict.findings) == ("pass", [])
    [finding] = gate(levels, 110 * size).findings
    assert (finding.kind, finding.ratio) == ("regression", pytest.approx(1.1, abs=0.01))


@pytest.mark.parametrize("outlier", [75, 97, 103, 300])
def test_a_lone_outlier_in_the_last_run_is_no_baseline(outlier):
    verdict = gate(noisy([*STEADY, outlier]), 100)
    assert (verdict.status, verdict.findings) == ("pass", [])


def test_what_a_lone_last_run_leaves_open_is_a_doubt():
    assert gate(noisy([*STEADY, 150]), 120).status == gate(noisy([*STEADY, 20]), 100).status == "inconclusive"


def test_undoing_an_improvement_fails():
    assert gate(noisy([*STEADY, 80, 80]), 100).status == "fail"


def test_old_steps_and_outliers_hide_nothing():
    levels = noisy([50] * 15 + [400] * 15 + [100] * 30)
    levels[[35, 44, 52]] *= [2, 3, 0.5]
    assert gate(levels, 103).status == "fail"
    assert gate(levels, 100).status == "pass"


def test_creep_on_main_fails_no_one():
    assert gate(noisy(np.linspace(100, 112, 60)), 112.2).status == "pass"


def test_a_series_that_hops_between_two_modes_fails_in_neither():
    levels = noisy(([100] * 9 + [115] * 3) * 4 + [100] * 9)
    assert gate(levels, 115).status == "pass"
    assert gate(levels, 140).status == "fail"


@pytest.mark.parametrize(("cycles", "status"), [(2, "fail"), (3, "fail"), (4, "inconclusive"), (6, "inconclusive")])
def test_a_huge_slowdown_that_was_fixed_before_never_passes(cycles, status):
    assert gate(noisy(([100] * 6 + [500] * 3) * cycles + [100] * 6), 500).status == status


def test_spikes_all_over_a_machine_turn_one_more_into_a_doubt():
    levels, now = noisy(np.full((60, 20), 100)), np.array([130] + [100] * 19)
    assert gate(levels, now).status == "fail"
    levels[[5, 17, 31, 44], [3, 6, 9, 12]] *= 1.35
    assert gate(levels, now).status == "inconclusive"


def test_an_accepted_change_is_the_level():
    levels = noisy([100] * 30 + [80])
    assert gate(levels, 100).status == "pass"
    assert gate(levels, 100, since=30).status == "fail"


def test_an_unknown_fork_point_fails_only_what_is_slower_than_every_level():
    levels = noisy([120] * 20 + [100] * 20)
    assert gate(levels, 120).status == gate(levels, 130, relation="by_time").status == "fail"
    assert gate(levels, 120, relation="by_time").status == "inconclusive"


@pytest.mark.parametrize("other", [106, 140])
def test_each_card_has_its_own_level(other):
    levels = noisy([100, other] * 20)
    assert gate(levels, other, TWO_CARDS, card="GPU-2").status == gate(levels, 100, TWO_CARDS).status == "pass"
    assert gate(levels, 103, TWO_CARDS).status == "fail"


def test_a_step_that_only_another_card_saw_is_main_s():
    assert gate(noisy([100, 106] * 19 + [100, 116.6]), 110, TWO_CARDS).status == "pass"
    assert gate(noisy([*STEADY, 105]), 105, ["GPU-1"] * 40 + ["GPU-2"]).status == "pass"


@pytest.mark.parametrize(("now", "status"), [(100.8, "pass"), (106, "inconclusive"), (115, "fail")])
def test_an_unseen_card(now, status):
    verdict = gate(noisy(STEADY), now, card="GPU-new")
    assert verdict.status == status
    assert any("this card has no run" in note.lower() for note in verdict.notes)


def test_a_new_card_for_every_run():
    cards, levels = [f"GPU-{n}" for n in range(40)], noisy(STEADY, 0.01)
    assert [gate(levels, now, cards, card="GPU-new").status for now in (101, 112)] == ["pass", "fail"]


@pytest.mark.parametrize(("now", "status"), [(100.5, "pass"), (104, "inconclusive"), (110, "fail")])
def test_one_run_of_history(now, status):
    assert gate([100], now).status == status


def test_a_cpu_and_an_import_are_taken_to_be_noisy():
    assert gate([100], 130, [None], device=CPU).status != "fail"
    assert gate([100], 115, source="imported").status != "fail"
    assert gate([100], 200, [None], device=CPU).status == gate([100], 150, source="imported").status == "fail"


def test_a_cpu_whose_cases_scatter_both_ways_fails_only_far_beyond_that():
    now = noisy([100] * 40, 0.45)
    assert now.max() > 190
    assert gate([[100] * 40], now, [None], device=CPU).status != "fail"
    now[0] = 800
    assert regressed(gate([[100] * 40], now, [None], device=CPU)) == [0]


@pytest.fixture
def small_cases():
    """Sixty runs of thirty 5 us cases, each run with an offset of its own."""
    return noisy(np.full((60, 30), 5)) + np.random.default_rng(1).normal(0, 0.1, (60, 1))


def test_a_process_s_offset_is_no_change_and_hides_none(small_cases):
    now = np.full(30, 5.2)
    assert gate(small_cases, now).status == "pass"
    now[7] *= 1.04
    assert regressed(gate(small_cases, now)) == [7]


def test_each_process_has_its_own_offset(small_cases):
    now = np.array([4.9] * 20 + [5.2] * 10)
    assert gate(small_cases, now, process=[0] * 20 + [1] * 10).status == "pass"
    assert gate(small_cases, now).status == "fail"


def test_others_getting_faster_is_no_regression(small_cases):
    assert regressed(gate(small_cases, np.array([4.7] * 25 + [5.0] * 5))) == []


def test_a_slowdown_of_everything_is_caught(small_cases):
    assert len(regressed(gate(small_cases, np.full(30, 5.6)))) == 30
    noisy_cases = noisy(np.full((60, 200), 100), 0.03)
    assert gate(noisy_cases, noisy([105] * 200, 0.03, seed=1)).status == "fail"


@pytest.mark.parametrize(("rows", "cases"), [(3, 50), (12, 50), (60, 50), (60, 500)])
def test_unchanged_runs_pass_whatever_their_size(rows, cases):
    levels = noisy(np.full((rows + 40, cases), 100), 0.008)
    statuses = [gate(levels[:rows], now).status for now in levels[rows:]]
    assert statuses.count("fail") <= 1
    assert statuses.count("pass") >= 32


def test_a_run_too_large_to_judge_at_once_gets_the_same_findings(monkeypatch):
    levels = noisy(np.tile(np.linspace(50, 500, 900), (41, 1)), noise=0.005)
    levels[-1, 7::100] *= 1.06
    levels[-1, 500] *= 0.9
    whole = gate(levels[:-1], levels[-1])
    monkeypatch.setattr(batches, "MOST_CELLS", 5_000)
    dealt = gate(levels[:-1], levels[-1])
    assert sorted(f.position for f in dealt.findings) == sorted([*range(7, 900, 100), 500])
    assert {f.position: (f.kind, pytest.approx(f.ratio, abs=0.003)) for f in whole.findings} == {
        f.position: (f.kind, f.ratio) for f in dealt.findings
    }
    assert len(gate(levels[:-1], levels[-2] * 1.05).findings) == 900


def test_parts_share_the_run_s_chance_of_a_false_alarm(monkeypatch):
    monkeypatch.setattr(batches, "MOST_CELLS", 1_000)
    runs = [noisy(np.full((41, 400), 100), noise=0.01, seed=seed) for seed in range(15)]
    assert sum(gate(levels[:-1], levels[-1]).status != "pass" for levels in runs) <= 2


def test_gaps_do_not_cut_a_history():
    levels = noisy(STEADY)
    levels[1::2] = np.nan
    assert kinds(gate(levels, 103)) == ["regression"]


@pytest.mark.filterwarnings("error")
@given(st.data(), st.integers(1, 14), st.integers(1, 9))
def test_any_history_gives_a_finite_verdict(data, rows, cases):
    values = st.sampled_from([0.0, 1e-30, 1.0, 1.0, 1.01, 2.0, 1e30])
    levels = data.draw(st.lists(values | st.just(np.nan), min_size=rows * cases, max_size=rows * cases))
    cards = data.draw(st.lists(st.sampled_from(["GPU-1", "GPU-2", None]), min_size=rows, max_size=rows))
    now = data.draw(st.lists(values.map(lambda value: value / 2), min_size=cases, max_size=cases))
    verdict = gate(np.reshape(levels, (rows, cases)), now, cards, since=data.draw(st.integers(0, rows)))
    for finding in (*verdict.findings, *verdict.doubts):
        assert finding.ratio is None or 0 < finding.interval[0] <= finding.ratio <= finding.interval[1] < np.inf
        assert "nan" not in finding.message
