import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.analysis.paired import LOOKS, estimate_change, process_time
from stridewatch_runners.paired.search import find_good, narrow


def decide(rng, level, offset, ratio, stalls=0.0):
    """Look as a confirmation does, at processes that each have an offset, and of which some stall."""
    base, head = (
        (time + rng.normal(0, offset, LOOKS[-1])) * np.where(rng.random(LOOKS[-1]) < stalls, 1.3, 1)
        for time in (level, level * ratio)
    )
    for count in LOOKS:
        if (decision := estimate_change(base[:count], head[:count], 1.01).decision) != "undecided":
            return decision
    return "undecided"


@pytest.mark.parametrize(("level", "offset"), [(5, 0.04), (50, 0.2), (1000, 2)])
def test_two_percent_is_caught_and_no_change_is_not(level, offset):
    rng = np.random.default_rng(0)
    assert sum(decide(rng, level, offset, 1.02) == "slower" for _ in range(200)) >= 190
    assert not any(decide(rng, level, offset, 1.0) == "slower" for _ in range(200))


def test_a_noisy_machine_gives_doubt_and_not_alarms():
    rng = np.random.default_rng(1)
    decisions = [decide(rng, 5, 0.3, 1.0, stalls=0.1) for _ in range(300)]
    assert decisions.count("slower") <= 3
    assert decisions.count("undecided") > 200


def test_one_tick_of_the_timer_is_no_change_however_well_the_pairs_agree():
    assert estimate_change([2.016] * 4, [2.048] * 4, 1.01).decision == "undecided"


def test_a_process_time_ignores_stalls_and_falls_between_ticks():
    assert process_time([5.0] * 5 + [5.032] * 5 + [90.0, 1.0]) == pytest.approx(5.0046, abs=1e-4)
    assert process_time([5.0] * 15 + [50.0] * 5) > 8


@given(st.lists(st.tuples(st.floats(1, 1e4), st.floats(0.5, 2)), min_size=4, max_size=32))
def test_swapping_the_sides_inverts_the_ratio(pairs):
    base, head = [time for time, _ in pairs], [time * ratio for time, ratio in pairs]
    there, back = estimate_change(base, head, 1.01), estimate_change(head, base, 1.01)
    assert there.ratio * back.ratio == pytest.approx(1)
    assert there.interval[0] <= there.ratio <= there.interval[1]


@given(st.integers(2, 50), st.data())
def test_bisection_ends_on_the_tightest_range_that_can_be_known(count, data):
    guilty = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(0, count))) - {0, count - 1}
    span = narrow(list(range(count)), lambda commit: None if commit in broken else commit >= guilty)
    assert span.good < guilty <= span.bad
    assert not broken & {span.good, span.bad}
    assert broken >= set(span.skipped) == set(range(span.good + 1, span.bad))


def test_bisection_takes_few_steps():
    asked = []
    assert narrow(list(range(257)), lambda commit: asked.append(commit) or commit >= 77).bad == 77
    assert len(asked) == 8


@given(st.integers(1, 60), st.data())
def test_a_good_commit_is_found_if_one_has_the_suite(count, data):
    born = data.draw(st.integers(0, count - 1))
    guilty = data.draw(st.integers(born, count - 1))
    span = find_good(list(range(count)), lambda commit: None if commit < born else commit >= guilty)
    assert (span.good, span.bad) == (None, born) if guilty == born else born <= span.good < guilty
