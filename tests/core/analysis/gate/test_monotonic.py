"""Making any result worse never makes a verdict kinder."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.analysis.gate.assessing import Subject, assess
from stridewatch.analysis.measurements.points import level_of
from stridewatch.analysis.measurements.priors import CPU, GPU
from tests.core.analysis.scenes import history_of


def troubled_history(rng):
    """Noise, offsets, cards, steps, spikes, gaps and reruns, each in some histories."""
    rows, cases = int(rng.choice([1, 2, 3, 12, 40])), int(rng.choice([1, 3, 20]))
    noise, cards = rng.choice([0.002, 0.02]), rng.integers(rng.integers(1, 4), size=rows)
    costs = noise * (rng.normal(size=(rows, cases)) + rng.choice([0, 2]) * rng.normal(size=(rows, 1)))
    costs += rng.normal(0, 0.02, (3, cases))[cards]
    steps, spikes = (rng.normal(0, 0.4, costs.shape) * (rng.random(costs.shape) < rng.choice([0, 0.1])) for _ in "ab")
    levels = 100 * np.exp(costs + steps.cumsum(axis=0) + np.abs(spikes))
    usual = levels[-1].copy()
    levels[rng.random(costs.shape) < rng.choice([0, 0.2])] = np.nan
    commits = np.cumsum(rng.random(rows) < 0.8).tolist()
    return history_of(levels, [f"GPU-{card}" for card in cards], commits=commits), usual, noise


@pytest.mark.parametrize("seed", range(4))
def test_a_run_that_gets_worse_bit_by_bit_never_gets_a_kinder_verdict(seed):
    rng, seen = np.random.default_rng(seed), set()
    for _ in range(15):
        history, usual, noise = troubled_history(rng)
        cases, known = len(usual), rng.random() < 0.8
        sign, muted = rng.choice([1.0, -1.0], cases, p=[0.8, 0.2]), rng.random(cases) < 0.1
        fixed = rng.choice(["GPU-0", "GPU-new"]), (GPU, CPU)[rng.integers(2)], sign, sign > 0, np.full(cases, 0.01)
        measured = usual * rng.lognormal(0, noise, (4, cases))
        measured[np.arange(4)[:, None] > rng.choice([0, 0, 0, 1, 3], cases)] = np.nan
        harshest = 0
        for step in range(20):
            points = history_of(measured).points
            assessment = assess(history, Subject(points[0], *fixed, points[1:], muted), known)
            harshness = 2 if (assessment.slower & ~muted).any() else int((assessment.doubtful & ~muted).any())
            assert harshness >= harshest
            harshest = harshness
            seen.add(harshness)
            measured *= np.exp(sign * noise * 1.2**step * (rng.random(measured.shape) < rng.choice([0.1, 0.9])))
    assert seen == {0, 1, 2}


@given(st.lists(st.tuples(st.floats(-1e3, 1e3), st.sampled_from([0, 0, 0.5, 40, 1e4])), min_size=1, max_size=40))
def test_a_worse_sample_never_improves_the_level(samples):
    costs, added = np.array(samples).T
    before, after = level_of(np.sort([costs, costs + added], axis=1))
    assert after >= before - 1e-9
