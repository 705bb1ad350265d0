"""Sizes that leave a ragged tail, and an empty batch."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from stridewatch_runners.measure.checking.expected import Expected
from stridewatch_runners.measure.operands.making import make_problem
from stridewatch_runners.measure.operands.problem import Problem

_MOST_SIZES = 3
_SMALLEST = 4

Way = Callable[[], Problem | None]
Dims = Mapping[str, list[int]]


def all_ragged(problem: Problem) -> list[Way]:
    """Every even size made one less at once, which costs a compiled kernel a single new version."""

    def cut() -> Problem | None:
        current: Problem | None = problem
        for size in _even_sizes(problem):
            current = current and _cut_to(current, _dims(current, size), size - 1)
        return current

    return [cut] if len(_even_sizes(problem)) > 1 else []


def ragged(problem: Problem) -> Iterator[list[Way]]:
    """For each even size, the ways to make it one less. The first that the reference and the impl take is enough."""
    for size in _even_sizes(problem):
        every = _dims(problem, size)
        first = {name: [0] for name, dims in every.items() if 0 in dims}
        last = {name: dims[-1:] for name, dims in every.items() if problem.values[name].dim() - 1 in dims}
        partly = [partial(_cut_to, problem, dims, size - 1) for dims in (first, last) if dims and dims != every]
        yield [partial(_cut_to, problem, every, size - 1), partial(_redrawn, problem, size), *partly]


def longer(problem: Problem) -> list[Way]:
    """The innermost size, one past the end of a block."""
    return [partial(_grown, problem, size) for size in _even_sizes(problem)[:1]]


def empty(usual: Expected) -> list[Way]:
    """No rows, in all the operands that have the first one's, or else only in those of its shape."""
    shapes = {name: usual.values[name].shape for name in usual.problem.inputs if usual.values[name].dim()}
    if not shapes or 0 in (first := next(iter(shapes.values()))):
        return []
    choices = [[name for name in shapes if shapes[name][:rank] == first[:rank]] for rank in (1, len(first))]
    choices.append(list(shapes)[:1])
    return [partial(_emptied, usual, {name: [0] for name in names}) for names in dict.fromkeys(map(tuple, choices))]


def _even_sizes(problem: Problem) -> list[int]:
    """Those of the floats, where there are any: the length of a table of offsets is no size to change."""
    inputs = [problem.values[name] for name in problem.inputs]
    data = [x for x in inputs if not _is_index(x)] or inputs
    sizes = dict.fromkeys(size for x in data for size in reversed(x.shape) if size >= _SMALLEST and size % 2 == 0)
    return list(sizes)[:_MOST_SIZES]


def _dims(problem: Problem, size: int) -> Dims:
    found = {name: [dim for dim, n in enumerate(problem.values[name].shape) if n == size] for name in problem.inputs}
    return {name: dims for name, dims in found.items() if dims}


def _is_index(x: torch.Tensor) -> bool:
    return x.dtype in (torch.int32, torch.int64) and x.numel() > 0


def _cut_to(problem: Problem, dims: Dims, length: int) -> Problem | None:
    """None where an index or an offset may point into what is cut away."""
    values, size = {name: problem.values[name] for name in problem.inputs}, 0
    offsets = [x for x in values.values() if _is_index(x)]
    for name, cut in dims.items():
        for dim in cut:
            size, values[name] = values[name].shape[dim], values[name].narrow(dim, 0, length)
    # A table that ends on an operand's length holds offsets, and must keep its own.
    lengths = {n for x in problem.values.values() for n in x.shape}
    if any(x.dim() == 1 and len(x) == size and int(x[0]) == 0 and int(x[-1]) in lengths for x in offsets):
        return None
    if any(_is_index(x) and length <= int(x.max()) <= size for x in values.values()):
        return None
    return problem.having(values)


def _redrawn(problem: Problem, size: int) -> Problem | None:
    """From the suite's own `inputs`, with one less for each parameter that the size is a multiple of."""

    def less(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(less, value))
        return value - 1 if type(value) is int and value >= _SMALLEST and size in (value, 2 * value) else value

    params = {name: less(value) for name, value in problem.params.items()}
    if params == problem.params:
        return None
    return make_problem(problem.operator, params, problem.device, problem.backward, problem.seed)


def _grown(problem: Problem, size: int) -> Problem | None:
    """The new elements come from another seed, so that they tie with none. No index is ever repeated."""
    dims, values = _dims(problem, size), dict(problem.values)
    if any(_is_index(x) and (name in dims or int(x.max()) == size) for name, x in values.items()):
        return None
    for name, grown in dims.items():
        spare = (problem.other or problem).values[name]
        for dim in grown:
            values[name] = torch.cat([values[name], spare.narrow(dim, 0, 1)], dim)
            spare = torch.cat([spare, spare.narrow(dim, 1, 1)], dim)
    return problem.having(values)


def _emptied(usual: Expected, dims: Dims) -> Problem | None:
    """Only for rows that are a batch or are summed. A softmax over no elements is nothing that a kernel must do."""
    problem = usual.problem
    rows = problem.values[next(iter(dims))].shape[0]
    if not usual.outputs or (half := _cut_to(problem, dims, (rows + 1) // 2)) is None:
        return _cut_to(problem, dims, 0)
    whole = usual.outputs[0]
    copies = {name: x.clone() for name, x in half.values.items()}
    part = half.run(problem.operator.reference, copies).outputs[0]
    if part.shape != whole.native.shape and part.dim() and part.shape[1:] == whole.native.shape[1:]:
        padded = torch.cat([part, whole.native[len(part) :]])
        if whole.wrong(padded) is not None:
            return None
    return _cut_to(problem, dims, 0)
