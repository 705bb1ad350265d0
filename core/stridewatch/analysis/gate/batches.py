"""The gate for a run of any size, in bounded memory."""

import math
from dataclasses import fields, replace

import numpy as np

from stridewatch.analysis.gate.assessing import Assessment, Subject, assess
from stridewatch.analysis.measurements.arrays import Ints
from stridewatch.analysis.measurements.history import History

MOST_CELLS = 160_000  # the gate takes about 60 bytes for each


def assess_in_batches(history: History, subject: Subject, fork_point_known: bool = True) -> Assessment:
    """Series are dealt out at random, so that each batch shows the machine and its processes as the whole run does."""
    count = math.ceil(history.points.size / MOST_CELLS)
    if count <= 1:
        return assess(history, subject, fork_point_known)
    order = np.random.default_rng(0).permutation(len(subject.points))
    done = [assess(*_batch(history, subject, each), fork_point_known, count) for each in np.array_split(order, count)]
    back = np.argsort(order)
    return Assessment(*(np.concatenate([getattr(batch, f.name) for batch in done])[back] for f in fields(Assessment)))


def _batch(history: History, subject: Subject, columns: Ints) -> tuple[History, Subject]:
    arrays = {name: getattr(subject, name)[columns] for name in ("points", "sign", "timed", "min_change")}
    return History(history.runs, history.points.take(columns, 1), history.since[columns]), replace(subject, **arrays)
