"""Picks a few of an overload's samples: those that layouts can tell most of, then those that differ most."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch.utils._pytree import tree_leaves

from stridewatch_runners.sources.audit.samples import FLOAT, Drawn, Sample, Stored

_SWEPT, _VARIED = 2, 5


def distinct(samples: Sequence[Sample]) -> list[Sample]:
    """One sample for each case, in float32 where there are any such. The best for a sweep of layouts come first."""
    cases: dict[str, Sample] = {}
    floats = [sample for sample in samples if sample.dtype == FLOAT]
    for sample in sorted(floats or samples, key=lambda sample: not sample.telling):
        cases.setdefault(str(sample.describe()), sample)
    return sorted(cases.values(), key=_worth, reverse=True)


def choose(ranked: Sequence[Sample]) -> list[Sample]:
    chosen: list[Sample] = []
    covered: set[object] = set()
    features = {sample: _features(sample) for sample in ranked}
    for number in range(_SWEPT + _VARIED):
        # The first is the best. The other swept ones are the most unlike it among those that can be transposed.
        pool = ranked[:1] if not number else [s for s in ranked if number >= _SWEPT or _worth(s)[:2] == (2, True)]
        best = max(pool, key=lambda sample: len(features[sample] - covered), default=None)
        if best is not None and (not number or features[best] - covered):
            covered |= features[best]
            chosen.append(replace(best, role="swept" if number < _SWEPT else "varied"))
    return chosen


def deepest(samples: Sequence[Sample], rank: int) -> list[Sample]:
    """Of those that have more dims than `rank` and could show a fault, the one with the most that are long."""
    deeper = [sample for sample in samples if sample.telling and sample.rank > rank]
    return sorted(deeper, key=lambda sample: -max(map(long_dims, sample.shapes)))[:1]


def long_dims(shape: Sequence[Any]) -> int:
    return 0 if 0 in shape else sum(size != 1 for size in shape)


def _worth(sample: Sample) -> tuple[int, ...]:
    ranks = [long_dims(shape) for shape in sample.shapes] or [0]
    lengths = {size for shape in sample.shapes[:1] for size in shape if size > 1}
    elements = sum(math.prod(shape) for shape in sample.shapes)
    transposable, units = sum(min(rank, 2) for rank in ranks[:4]), sum(map(len, sample.shapes)) - sum(ranks)
    return (
        min(max(ranks), 2),
        sample.telling,
        transposable,
        -units,
        min(len(lengths), 2),
        -max(ranks),
        min(elements, 99),
    )


def _features(sample: Sample) -> set[object]:
    """What may send a kernel down another path."""
    features: set[object] = {("broadcast", len(set(sample.shapes)) > 1), ("given", *sample.arguments)}
    for name, value in sample.arguments.items():
        leaves = tree_leaves(value)
        features.add((name, "count", min(len(leaves), 3)))
        for leaf in leaves:
            if isinstance(leaf, Stored | Drawn):
                features.add((name, "empty" if 0 in leaf.shape else len(leaf.shape), leaf.dtype))
            elif isinstance(leaf, int | float):
                features.add((name, type(leaf), max(min(round(leaf), 2), -2) if math.isfinite(leaf) else str(leaf)))
            else:
                features.add((name, str(leaf)))
    return features
