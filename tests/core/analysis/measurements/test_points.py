import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.analysis.gate.noise import series_noise
from stridewatch.analysis.measurements.comparison import compare_points
from stridewatch.analysis.measurements.points import STATUSES, absent_points, summarize
from stridewatch.analysis.measurements.software import describe_changes
from stridewatch.schema.run import Result
from tests.core.analysis.scenes import gate, history_of, noisy, untimed


def timed(samples, unit="us", **fields):
    return Result(case={"op": "mul", "impl": "torch"}, unit=unit, samples=samples, **fields)


@given(st.lists(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=30), min_size=1, max_size=5), st.booleans())
def test_a_point_holds_the_median_and_a_level_among_the_samples(batches, higher):
    points = summarize([timed(samples, "score", better="higher" if higher else "lower") for samples in batches])
    for point, samples in zip(points, batches, strict=True):
        assert point["value"] == pytest.approx(np.median(samples))
        assert np.float32(min(samples)) <= point["level"] <= np.float32(max(samples))
        assert not np.isinf(point["error"])


def test_units_are_made_canonical_and_untimed_results_have_no_value():
    points = summarize([timed([990.0], "ns"), timed([1.1], "ms"), Result(**untimed("crashed"))])
    np.testing.assert_allclose(points["value"], [0.99, 1100, np.nan])
    assert STATUSES[points["status"][2]] == "crashed"


def test_the_level_ignores_bad_samples_whichever_way_is_bad():
    steady = [100.0] * 17
    points = summarize([timed([*steady, 900.0, 500.0, 0.0]), timed([*steady, 1.0, 5.0, 900.0], "B/s")])
    assert points["level"].tolist() == [100, 100]


@pytest.mark.parametrize(("slow", "level"), [(3, 100), (4, 137.6), (5, 185.3), (8, 328.2)])
def test_the_level_follows_a_large_minority_of_slow_calls(slow, level):
    [point] = summarize([timed([100.0] * (20 - slow) + [1000.0] * slow)])
    assert (point["value"], point["level"]) == (100, pytest.approx(level, abs=0.1))


def test_ordinary_samples_keep_the_level_that_is_stored_in_old_histories():
    samples = np.sort(noisy([5] * 40, 0.08))
    assert summarize([timed(samples.tolist())])["level"] == pytest.approx(samples[:24].mean(), rel=0.005)


def test_a_ratio_above_one_is_worse_in_either_direction():
    base, head = history_of([[100, 100, -10, 0, 0]]).points[0], history_of([[200, 200, -20, 0, 5]]).points[0]
    effects = compare_points(base, head, np.array([False, True, True, False, False]))
    np.testing.assert_allclose(effects.ratio, [2, 0.5, 2, 1, np.nan])
    assert (effects.low[:4] < effects.ratio[:4]).all()
    assert (effects.high[:4] > effects.ratio[:4]).all()


def test_the_interval_allows_for_a_process_moving_a_small_kernel():
    base, head = (
        summarize([timed([5.0] * 20), timed([500.0] * 20)]),
        summarize([timed([5.2] * 20), timed([520.0] * 20)]),
    )
    assert (compare_points(base, head, np.zeros(2, bool)).low > 1).tolist() == [False, True]


def test_a_series_states_its_level_and_what_the_gate_would_catch():
    levels = noisy([50] * 20 + [100] * 40, 0.01)
    noise = series_noise(history_of(levels).points[:, 0], ["GPU-1"] * 60, cases=1)
    assert (noise.level, noise.since, noise.runs) == (pytest.approx(100, 0.01), 20, 40)
    assert 0.012 < noise.band < 0.03
    assert gate(levels, noise.level * (1 + 1.3 * noise.detectable)).status == "fail"
    assert gate(levels, noise.level * (1 + 0.7 * noise.detectable)).status != "fail"


def test_a_series_with_no_timing_has_no_level():
    assert np.isnan(series_noise(absent_points(3), [None] * 3).level)


def test_software_changes_name_the_likeliest_first():
    before = {"numpy": "2.3", "triton": "3.6.0", "torch": "2.11"}
    after = {"numpy": "2.4", "triton": "3.7.0", "torch": "2.11", "driver": "580"}
    assert describe_changes(before, after) == "triton 3.6.0 to 3.7.0, numpy 2.3 to 2.4"
    assert describe_changes(before, before) is None
