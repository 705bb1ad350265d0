"""Judge each result of a run against the level of its series at the baseline."""

from dataclasses import dataclass, replace

import numpy as np

from stridewatch.analysis.arrays import Floats, Mask, column_mean, column_quantile, last_row, log_scale
from stridewatch.analysis.cards import Cards
from stridewatch.analysis.limits import Uncertainty
from stridewatch.analysis.model import Model, fit
from stridewatch.analysis.past import History
from stridewatch.analysis.points import Points
from stridewatch.analysis.priors import Machine, Prior, prior_noise

MIN_CHANGE = 0.01
# The chance, for a whole run of unchanged code, of a failure and of a doubt.
FAIL_CHANCE = 0.004
DOUBT_CHANCE = 0.03

_RECENT_RUNS = (1, 2, 4, 8, 16)
_RECENT_STRAYS = 2.8  # standard errors
_MANY_CARDS = 12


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
class Expectation:
    """What a series should read on one card."""

    level: Floats
    uncertainty: Uncertainty
    rows: Mask  # the runs that the level rests on
    new_card: Mask


def assess(history: History, subject: Subject, fork_point_known: bool = True) -> Assessment:
    past, now = history.points, subject.points
    costs = (log_scale(np.vstack([past["level"], now["level"]])) * subject.sign).astype(np.float32)
    usual_error = column_quantile(past["error"])
    prior = prior_noise(
        column_quantile(past["level"]), np.fmax(usual_error, now["error"]), subject.machine, subject.timed
    )
    model = fit(costs[:-1], Cards([run.card for run in history.runs]), past["process"], prior, history.since)
    expected = expect(model, prior, subject.card)
    compared = ~np.isnan(costs[-1]) & (last_row(model.kept) >= history.since)
    deviation = np.where(compared, costs[-1] - expected.level, np.nan)

    offset, offset_variance = model.offsets.of_run(deviation, now["process"])
    change = deviation - offset
    scatter = np.nan_to_num(np.maximum(now["error"] ** 2 - usual_error**2, 0))
    uncertainty = replace(expected.uncertainty, extra=offset_variance + scatter)
    tests = count_tests(uncertainty, subject.min_change, compared)

    def beyond(change: Floats, uncertainty: Uncertainty, chance: float, sure: bool) -> Mask:
        return change > np.maximum(uncertainty.limit(chance / tests, sure), subject.min_change)

    slower = beyond(change, uncertainty, FAIL_CHANCE, sure=True) & (deviation > subject.min_change / 2)
    suspect = beyond(change, uncertainty, DOUBT_CHANCE, sure=False) & (deviation > subject.min_change / 2)
    faster = beyond(-change, uncertainty, FAIL_CHANCE, sure=True) & (deviation < -subject.min_change / 2)
    return Assessment(
        compared=compared,
        logarithmic=~((past["level"] <= 0).any(axis=0) | (now["level"] <= 0)),
        change=change,
        margin=uncertainty.limit(0.025, sure=False),
        before=column_quantile(np.where(expected.rows, past["value"], np.nan)),
        slower=slower,
        doubtful=suspect & ~slower,
        faster=faster,
        new_card=expected.new_card & compared,
    )


def count_tests(uncertainty: Uncertainty, min_change: Floats, compared: Mask) -> int:
    """How many series could raise a false alarm. One whose noise is far under its threshold cannot."""
    return max(int(np.count_nonzero(compared & (uncertainty.limit(1e-5, sure=True) > min_change))), 1)


def expect(model: Model, prior: Prior, card: str | None) -> Expectation:
    number, used = model.cards.numbers.get(card), model.card_runs > 0
    on_card = model.current & (model.cards.of_row == number)[:, None]
    new_card = ~on_card.any(axis=0)
    rows = np.where(new_card, model.current, on_card)
    average = column_mean(model.card_effect, used)
    effect = average if number is None else np.where(used[number], model.card_effect[number], average)
    level = column_mean(model.level, model.current) + effect

    cards = np.maximum(used.sum(axis=0), 1)
    seen = column_mean((model.card_effect - average) ** 2, used) * (cards + 1) / np.maximum(cards - 1, 1)
    assumed = np.minimum(_MANY_CARDS / cards, 1)
    usual, worst = (new_card * np.maximum(seen, assumed * spread**2) for spread in (prior.card.usual, prior.card.worst))
    runs = np.maximum(rows.sum(axis=0), 1).astype(np.float64)
    uncertainty = Uncertainty(prior, model.noise, model.freedom, runs, np.zeros(len(runs)), usual, worst)
    return Expectation(level, uncertainty, rows, new_card)
