"""Judge each result of a run against the level of its series at the baseline."""

from dataclasses import dataclass, replace

import numpy as np

from stridewatch.analysis.gate.cards import Cards
from stridewatch.analysis.gate.expectation import Expectation, expect
from stridewatch.analysis.gate.last_runs import level_before_lone_run, worst_of_last_runs
from stridewatch.analysis.gate.limits import Uncertainty, shared_limit
from stridewatch.analysis.gate.model import Model, fit
from stridewatch.analysis.gate.outliers import count_rises, like_earlier_spikes
from stridewatch.analysis.gate.scatter import allow_for_scatter
from stridewatch.analysis.measurements.arrays import Floats, Mask, column_quantile, log_scale
from stridewatch.analysis.measurements.history import History
from stridewatch.analysis.measurements.points import Points
from stridewatch.analysis.measurements.priors import Machine, prior_noise

MIN_CHANGE = 0.01
# The chance, for a whole run of unchanged code, that noise alone makes a failure, and a doubt.
FAIL_CHANCE = 0.007
DOUBT_CHANCE = 0.06

_LARGEST_OUTLIER = np.log(1.5)
_HUGE = np.log(3)
_HABITUAL = 4  # rises
_FEWEST_FOR_SHARED = 8  # series


@dataclass(frozen=True)
class Subject:
    """The run that is judged. Arrays have an entry a series."""

    points: Points
    card: str | None
    machine: Machine
    sign: Floats  # 1 where lower is better, -1 where higher is, NaN where it is not judged
    timed: Mask
    min_change: Floats  # on the log scale


@dataclass(frozen=True)
class Assessment:
    """Changes are on the log scale, and above 0 is worse."""

    compared: Mask
    logarithmic: Mask  # false where the series reaches 0, so that `change` is a share of its usual size
    change: Floats
    margin: Floats  # half the 95% interval of `change`
    before: Floats  # the usual value at the baseline, in the series' unit
    slower: Mask
    doubtful: Mask
    faster: Mask
    new_card: Mask


@dataclass(frozen=True)
class _Comparison:
    """A run beside its history, with worse above 0. Negated, it finds improvements."""

    model: Model
    history: Floats
    counted: Mask  # the cells that count as a level: kept, and not from before an accepted change
    deviation: Floats
    change: Floats  # `deviation` less the process's offset
    uncertainty: Uncertainty
    min_change: Floats
    tests: int

    def __neg__(self) -> "_Comparison":
        return replace(self, history=-self.history, deviation=-self.deviation, change=-self.change)


@dataclass(frozen=True)
class _Outcome:
    sure: Mask
    doubtful: Mask
    shift: Floats  # how far above the expected level the baseline turned out to be
    uncertainty: Uncertainty


def fail_chance(tests: int) -> float:
    """Each series' share. A small run does not spend the whole, as real tails are heavier than the model's."""
    return FAIL_CHANCE / max(tests, 12)


def assess(history: History, subject: Subject, fork_point_known: bool = True, batches: int = 1) -> Assessment:
    """Where these series are one of several like `batches` of a run, they get their share of its chances."""
    earlier, now = history.points, subject.points
    levels = np.vstack([earlier["level"], now["level"]])
    costs = log_scale(levels) * subject.sign.astype(np.float32)
    usual_error = column_quantile(earlier["error"])
    error = np.fmax(usual_error, now["error"]) if len(earlier) < 3 else usual_error
    prior = prior_noise(column_quantile(levels), error, subject.machine, subject.timed)
    model = fit(costs[:-1], Cards([run.card for run in history.runs]), earlier["process"], prior, history.since)
    expected = expect(model, prior, subject.card)
    comparison = _compare(model, expected, history, subject, costs[-1], usual_error)
    comparison = replace(comparison, tests=comparison.tests * batches)

    worse, better = _weigh(comparison, fork_point_known), _weigh(-comparison, fork_point_known)
    slower = worse.sure | (_shared_slowdown(comparison, worse.shift, batches) & fork_point_known)
    shift = np.where(comparison.change > 0, worse.shift, -better.shift)
    logarithmic = np.count_nonzero(levels <= 0, axis=0) == 0
    before = column_quantile(np.where(expected.rows, earlier["value"], np.nan))
    return Assessment(
        compared=~np.isnan(comparison.change),
        logarithmic=logarithmic,
        change=comparison.change - shift,
        margin=worse.uncertainty.limit(0.025, sure=False),
        before=before * np.exp(np.where(logarithmic, shift * subject.sign, 0)),
        slower=slower,
        doubtful=worse.doubtful & ~slower,
        faster=better.sure,
        new_card=expected.new_card,
    )


def _compare(
    model: Model, expected: Expectation, history: History, subject: Subject, costs: Floats, usual_error: Floats
) -> _Comparison:
    accepted = np.arange(len(history.runs))[:, None] >= history.since
    counted = model.kept & accepted
    deviation = np.where(counted.any(axis=0), costs - expected.level, np.nan)
    offset, offset_variance = model.offsets.of_run(deviation, subject.points["process"])
    scatter = np.nan_to_num(np.maximum(subject.points["error"] ** 2 - (1.5 * usual_error) ** 2, 0))
    uncertainty = replace(expected.uncertainty, extra=offset_variance + scatter)
    # A series whose noise is far under its threshold cannot raise a false alarm, so it costs the others nothing.
    at_risk = ~np.isnan(deviation) & (uncertainty.limit(1e-5, sure=True) > subject.min_change)
    earlier = np.where(accepted, expected.history, np.nan)
    tests = max(int(at_risk.sum()), 1)
    return _Comparison(model, earlier, counted, deviation, deviation - offset, uncertainty, subject.min_change, tests)


def _weigh(comparison: _Comparison, fork_point_known: bool) -> _Outcome:
    """Which series are surely worse than the baseline, and which may be."""
    model, history, change = comparison.model, comparison.history, comparison.change
    # An offset that clears a case counts in full. One that accuses it counts half, as a process may spare some cases.
    cautious = np.minimum(change, (change + comparison.deviation) / 2)
    uncertainty = allow_for_scatter(comparison.uncertainty, cautious)
    noise = uncertainty.typical_noise()
    last_runs = worst_of_last_runs(history, model.current, noise, uncertainty.runs)
    uncertainty = replace(uncertainty, runs=last_runs.runs)
    sure_limit = np.maximum(uncertainty.limit(fail_chance(comparison.tests), sure=True), comparison.min_change)
    doubt_limit = np.maximum(uncertainty.limit(DOUBT_CHANCE / comparison.tests, sure=False), comparison.min_change)
    excess = cautious - last_runs.shift
    # Other cases getting faster can pass for an offset, so the case must have moved in itself too.
    moved = comparison.deviation > comparison.min_change / 2
    sure, suspect = moved & (excess > sure_limit), moved & (excess > doubt_limit)

    earlier = level_before_lone_run(history, model.stretch, model.current, comparison.counted)
    sure &= change - earlier > sure_limit
    suspect &= (change - earlier > doubt_limit) | (earlier > _LARGEST_OUTLIER)
    suspect |= (change - earlier > sure_limit) & (-change > sure_limit)
    if not fork_point_known:
        sure &= change - _highest(history, comparison.counted) > comparison.min_change
    if suspect.any():
        rises = count_rises(history, change, suspect)
        # Two or three of these are likelier a mistake that keeps coming back than a habit of the card.
        huge = (change > _HUGE) & ~uncertainty.prior.erratic
        sure &= rises < np.where(uncertainty.prior.erratic, 1, np.where(huge, _HABITUAL, 2))
        sure &= ~like_earlier_spikes(history, noise, change, sure)
        suspect &= (rises < _HABITUAL) | huge
    return _Outcome(sure, suspect & ~sure, np.where(change < 0, earlier, last_runs.shift), uncertainty)


def _highest(history: Floats, counted: Mask) -> Floats:
    highest: Floats = np.where(counted, history, 0).max(axis=0)
    return highest


def _shared_slowdown(comparison: _Comparison, shift: Floats, batches: int) -> Mask:
    """The series that took part in a slowdown of most of the run, though each alone may be within its noise."""
    columns = ~np.isnan(comparison.deviation)
    if columns.sum() < _FEWEST_FOR_SHARED:
        return np.zeros(len(columns), bool)
    slowdown = comparison.deviation - shift
    median = float(np.median(slowdown[columns]))
    if median < MIN_CHANGE:
        return np.zeros(len(columns), bool)
    earlier = column_quantile((comparison.history + comparison.model.offsets.added)[:, columns].T)
    limit = shared_limit(earlier[~np.isnan(earlier)], comparison.uncertainty, columns, fail_chance(1) / batches)
    return (slowdown > np.maximum(median / 2, comparison.min_change)) & (median > limit)
