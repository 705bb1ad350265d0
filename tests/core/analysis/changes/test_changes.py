import gzip
import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.analysis.changes import detect, detect_many, segmenter
from tests.core.analysis.scenes import history_of, noisy


def steps(values, **options):
    changes = detect(values, **options)
    assert all(change.kind == "step" and change.start == change.index for change in changes)
    return [change.index for change in changes]


def test_a_step_has_its_place_and_levels():
    [change] = detect([100] * 5 + [120] * 3)
    assert (change.index, change.before, change.after, change.kind) == (5, 100, 120, "step")


@pytest.mark.parametrize("seed", range(5))
def test_a_large_step_hides_no_later_one(seed):
    assert steps(noisy([100] * 50 + [900] * 12 + [927] * 40 + [100] * 30, 0.003, seed)) == [50, 62, 102]


def test_a_regression_that_was_soon_reverted_is_two_steps():
    assert steps(noisy([100] * 50 + [110] * 5 + [100] * 50)) == [50, 55]


@pytest.mark.parametrize("seed", range(5))
def test_outliers_are_not_changes(seed):
    values = noisy([100] * 120, 0.005, seed)
    values[[0, 20, 50, 51, 80, 118, 119]] *= [3, 0.5, 2, 2, 10, 2, 2]
    assert detect(values) == []


def test_a_flat_level_counts_however_long_the_history_around_it():
    assert steps(noisy([100] * 2000 + [150] * 12 + [100] * 2000)) == [2000, 2012]


def test_an_outlier_hides_no_step_in_a_short_series():
    assert steps([41.0, 41.2, 40.9, 55.0, 41.1, 41.0, 44.1, 44.0, 44.2, 43.9]) == [6]


def test_noise_is_not_a_change():
    rng = np.random.default_rng(0)
    for draw in (rng.normal, lambda size: rng.standard_t(3, size), lambda size: 8 * (rng.random(size) < 0.4)):
        assert sum(bool(detect(100 * np.exp(0.02 * draw(size=200)))) for _ in range(100)) <= 2


def test_min_change_sets_the_smallest_step():
    values = noisy([100] * 40 + [100.7] * 40, 0.0005)
    assert (steps(values), steps(values, min_change=0.005), steps(values, min_change=0)[-1]) == ([], [40], 40)


def test_gaps_keep_their_indexes():
    assert steps([1, np.nan, 1, 1, 1, np.inf, np.nan, 2, 2, 2, 2]) == [7]


def test_zeros_and_negative_values():
    assert [(c.before, c.after) for c in detect([0] * 10 + [3] * 10 + [-3] * 10)] == [(0, 3), (3, -3)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("noise", [0.0005, 0.005])
def test_creep_is_one_change(seed, noise):
    [change] = detect(noisy([100] * 60 + list(np.linspace(100, 110, 100)) + [110] * 60, noise, seed))
    assert change.kind == "creep"
    assert (change.start, change.index) == (pytest.approx(60, abs=12), pytest.approx(160, abs=12))
    assert (change.before, change.after) == (pytest.approx(100, abs=1), pytest.approx(110, abs=1))


def test_creep_that_is_still_going_has_its_whole_size():
    [change] = detect(noisy([100] * 20 + list(np.linspace(100, 103, 30)), 0.001))
    assert (change.kind, change.start, change.index) == ("creep", pytest.approx(21, abs=3), pytest.approx(49, abs=3))
    assert change.after / change.before == pytest.approx(1.03, abs=0.003)


@pytest.mark.parametrize("seed", range(3))
def test_the_segmenter_finds_the_cheapest_cutting_across_its_blocks(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    values = np.repeat(rng.normal(0, 0.1, 30), rng.integers(1, 40, 30))
    values += 0.005 * rng.standard_t(2, len(values))
    edges = segmenter.segment(values, 0.005, 12)
    monkeypatch.setattr(segmenter, "_BLOCK", 1)  # Viterbi's algorithm as it is usually written
    assert len(edges) > 10
    assert segmenter.segment(values, 0.005, 12) == edges


def test_steps_too_small_to_report_add_up_to_creep():
    [change] = detect(noisy(np.repeat(100 * 1.008 ** np.arange(6), 20), 0.0003))
    assert (change.kind, change.after / change.before) == ("creep", pytest.approx(1.04, abs=0.01))


def test_a_step_amid_creep_stays_a_step():
    changes = detect(noisy(np.linspace(100, 110, 200) * np.repeat([1, 1.3], 100)))
    assert [change.kind for change in changes] == ["creep", "step", "creep"]
    assert (changes[1].index, changes[1].after / changes[1].before) == (100, pytest.approx(1.3, abs=0.03))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.lists(st.tuples(st.floats() | st.sampled_from([0, 1, 1.02, 2]), st.integers(1, 20)), max_size=12),
    st.sampled_from([0, 0.01, 5]),
)
def test_any_series_gives_ordered_finite_changes(stretches, min_change):
    values = [value for value, count in stretches for _ in range(count)]
    changes = detect(values, min_change)
    assert all(0 < c.start <= c.index < len(values) and np.isfinite([c.before, c.after]).all() for c in changes)
    assert all(first.start < second.start for first, second in pairwise(changes))


def found(levels, cards=None):
    return {column: [c.index for c in changes] for column, changes in detect_many(history_of(levels, cards)).items()}


@pytest.mark.parametrize("cards", [["a"] * 30 + ["b"] * 30, ["a", "a", "b"] * 20, [*"a" * 56, *"bbcc"]])
def test_another_card_is_no_change_and_hides_none(cards):
    levels = noisy(np.full((60, 3), 100)) * np.where(np.array(cards) == "a", 1, 1.06)[:, None]
    levels[45:, 1] *= 1.03
    assert found(levels, cards) == {1: [45]}


def test_a_large_step_at_a_move_to_another_card_is_a_change():
    assert found(noisy([100] * 30 + [150] * 30), ["a"] * 30 + ["b"] * 30) == {0: [30]}


def test_offsets_are_no_change_but_a_slowdown_of_everything_is():
    offsets = np.random.default_rng(0).normal(0, 0.05, (80, 1))
    offsets[-4:] = 0.1
    levels = noisy(np.full((80, 20), 5)) + offsets
    assert found(levels) == {}
    levels[40:] *= 1.1
    assert found(levels) == {column: [40] for column in range(20)}


def test_thousands_of_unchanged_series_raise_no_alarm():
    levels = 100 * np.exp(0.01 * np.random.default_rng(0).standard_t(5, (100, 2000)))
    assert [found(levels[:rows]) for rows in (6, 12, 30, 100)] == [{}] * 4


def test_creep_and_gaps_in_a_history():
    levels = noisy(np.column_stack([np.linspace(100, 106, 90), np.repeat([100, 100, 120], 30), np.full(90, np.nan)]))
    levels[58:61, 1] = np.nan
    changes = detect_many(history_of(levels))
    assert [(column, change.kind) for column in changes for change in changes[column]] == [(0, "creep"), (1, "step")]
    assert changes[1][0].index == 61


def test_unchanged_h100_runs_have_no_changes(shared):
    with gzip.open(shared / "data" / "h100-unchanged.jsonl.gz", "rt") as lines:
        runs = [json.loads(line) for line in lines]
    levels = np.array([np.median(list(run["cases"].values()), axis=1) for run in runs])
    for order in (np.arange(len(runs)), np.random.default_rng(0).permutation(len(runs))):
        for rows in range(10, len(runs) + 1, 5):
            assert found(levels[order[:rows]], [runs[row]["card"] for row in order[:rows]]) == {}
