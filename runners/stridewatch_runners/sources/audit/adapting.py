"""Fits a call of one overload to another of its family: the in-place, `out=` and scalar forms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from stridewatch_runners.sources.audit.aten import without_defaults
from stridewatch_runners.sources.audit.samples import FLOAT, Sample, Stored, stored

CPU = torch.device("cpu")
_OTHER_SHAPES = ((4, 5), (2, 3, 2, 4))
_ZEROS = ((0, 1), (0, 0, 0, 0, 0, 1), (0, 1, 1, 1, 1, 1))
_NOT_FINITE = (1, math.inf, -math.inf, math.nan)


def adapted(overload: OpOverload, source: OpOverload, sample: Sample, dtypes: Sequence[torch.dtype]) -> Sample | None:
    """None where the call does not fit, or torch does not take it. `dtypes` are those of the call's outputs."""
    wanted = {each.name: each for each in overload._schema.arguments}
    had = {each.name: each for each in source._schema.arguments}
    given = {name: value for name, value in sample.arguments.items() if not had[name].is_out}
    if not given.keys() <= wanted.keys():
        return None
    arguments = {name: _converted(value, had[name], wanted[name]) for name, value in given.items()}
    dtypes = dtypes or [
        getattr(torch, x.dtype) for name, x in sample.arguments.items() if had[name].is_out and isinstance(x, Stored)
    ]
    outs = dict(zip((name for name, each in wanted.items() if each.is_out), dtypes, strict=False))
    fitted = replace(sample, arguments=without_defaults(overload, arguments))
    empty = {name: torch.empty(0, dtype=dtype) for name, dtype in outs.items()}
    try:
        returned = overload(**fitted.build(fitted.dtype, CPU), **empty)
        # An `out` begins with other values than the answer.
        filled = stored({name: (torch.rand(out.shape) * 4 + 1).to(out.dtype) for name, out in empty.items()})
    except Exception:
        return None
    if any(isinstance(leaf, torch.Tensor) and leaf.layout != torch.strided for leaf in tree_leaves(returned)):
        return None
    telling = _is_telling(tree_leaves(returned)[:1], fitted)
    public = sample.public if isinstance(returned, tuple) and len(returned) == len(source._schema.returns) else ()
    return replace(fitted, arguments={**fitted.arguments, **filled}, public=public, telling=telling)


def reshaped(overload: OpOverload, sample: Sample) -> Iterator[Sample]:
    """OpInfo gives many elementwise operators only vectors, which have few layouts, and none an image."""
    shapes = {shape for shape in sample.shapes if shape}
    if len(shapes) != 1 or not sample.tensors or 0 in (shape := shapes.pop()):
        return
    if len(shape) == 1 or torch.Tag.pointwise in overload.tags:
        for other in _OTHER_SHAPES:
            arguments = tree_map_only(Stored, partial(_refilled, other), dict(sample.arguments))
            yield replace(sample, arguments=arguments)


def coarsened(overload: OpOverload, sample: Sample, dtypes: Sequence[torch.dtype]) -> Iterator[Sample]:
    """OpInfo's floats are seldom zero, equal or infinite, so a test or a count has one answer wherever it reads."""
    tests, counts = dtypes == [torch.bool], dtypes == [torch.int64] and torch.Tag.reduction in overload.tags
    for few in [*_ZEROS] * (tests or counts) + [_NOT_FINITE] * (tests and len(sample.arguments) == 1):
        yield replace(sample, arguments=tree_map_only(Stored, partial(_drawn_from, few), dict(sample.arguments)))


def with_gradients(overload: OpOverload, sample: Sample) -> Sample:
    """The sample, knowing which of its arguments torch can give a gradient."""

    def has_gradient(name: str) -> bool:
        arguments = sample.build(sample.dtype, CPU)
        try:
            leaves = [leaf.requires_grad_() for leaf in tree_leaves(arguments[name])]
            returned = tree_leaves(overload(**arguments))
            outputs = [x for x in returned if isinstance(x, torch.Tensor) and x.requires_grad]
            torch.autograd.grad(outputs, leaves, [torch.ones_like(x) for x in outputs])
        except Exception:
            return False
        return bool(leaves)

    return replace(sample, differentiable=tuple(filter(has_gradient, sample.arguments)))


def _refilled(shape: tuple[int, ...], tensor: Stored) -> Stored:
    if not tensor.shape:
        return tensor
    order = torch.randperm(math.prod(shape)).numpy()
    return Stored(np.resize(tensor.values.ravel(), len(order))[order].reshape(shape))


def _drawn_from(few: Sequence[float], tensor: Stored) -> Stored:
    if tensor.dtype != FLOAT:
        return tensor
    return Stored(torch.tensor(few, dtype=torch.float32)[torch.randint(len(few), tensor.shape)].numpy())


def _is_telling(outputs: list[Any], sample: Sample) -> bool:
    if any(0 in shape for shape in sample.shapes):
        return False
    if not (outputs and isinstance(outputs[0], torch.Tensor)):
        return not any(output is False for output in outputs)  # Misread operands are not equal either.
    values = outputs[0].to(torch.complex128).numpy(force=True).ravel()
    copied = any(isinstance(x, Stored) and np.array_equal(x.values.ravel(), values) for x in sample.tensors)
    varied = len(np.unique(values)) > 1 or (values.size == 1 and bool(sample.tensors))
    return varied and bool(np.isfinite(values).all()) and not copied


def _converted(value: Any, had: torch.Argument, wanted: torch.Argument) -> Any:
    takes_tensor = "Tensor" in str(wanted.type)
    if isinstance(value, Stored) and not takes_tensor and value.values.size:
        return value.values.flat[0].item()
    if isinstance(value, int | float) and takes_tensor and "Tensor" not in str(had.type):
        return Stored(np.array(value, np.float32 if isinstance(value, float) else None))
    return value
