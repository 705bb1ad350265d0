"""Makes a suite of a library's overrides and OpInfo's samples."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from stridewatch.operators import Operator
from stridewatch_runners.cases.failures import NOT_REACHED
from stridewatch_runners.cases.layouts.geometry import Skipped
from stridewatch_runners.sources.audit.aten import exists, family_name, find_overload, op_name, overload_name
from stridewatch_runners.sources.audit.captured import captured_suite
from stridewatch_runners.sources.audit.library import Library
from stridewatch_runners.sources.audit.samples import FLOAT, Free, Sample
from stridewatch_runners.sources.audit.shelf import samples_of
from stridewatch_runners.sources.registry import AUDIT_DTYPES
from stridewatch_runners.sources.suite import Suite

_SWEPT = ("transposed", "channels_last", "swapped", "reversed", "padded", "stepped", "offset", "expanded", "aliased")
# Several blocks of any kernel, and a ragged tail.
_RAGGED_ELEMENTS = 17_000
_TIMED_ELEMENTS = {"cuda": 2**24, "cpu": 2**20}
_MULTIPLIED_ON_A_CPU = 2**16
_UNDEFINED = re.compile(r"empty|resize|^set_$|^_local_scalar_dense$|^_?(unsafe_)?view$|as_strided|_reshape_alias")
_SIGNS_LEFT_OPEN = re.compile(r"_?(linalg_)?(svd|eigh?|qr)")


def load(name: str, device: torch.device, **narrowed: Sequence[str]) -> Suite:
    library = Library(name, device)
    if calls := narrowed.get("calls"):
        return captured_suite(library, Path(calls[0]), narrowed.get("dtype", ()), timed="no-timing" not in narrowed)
    dtypes = narrowed.get("dtype") or AUDIT_DTYPES
    lacks = {each: lack for each in library.names if (lack := _unfit(each))}
    shelf = samples_of([each for each in library.names if each not in lacks])
    ranked: list[tuple[int, int, Operator]] = []
    forms: Counter[str] = Counter()
    for each in library.names:
        forms[family := family_name(each)] += 1
        chosen = [] if each in lacks else shelf[each].chosen
        if own := list(_operators(library, each, chosen, dtypes, narrowed)):
            ranked += [(number, forms[family], operator) for number, operator in enumerate(own)]
        else:
            lack = lacks.get(each) or shelf[each].lack or f"OpInfo has no sample of it in {' or '.join(dtypes)}"
            params = {"overload": overload_name(each), "dtype": dtypes[0]}
            ranked.append((0, 0, library.operator(each, partial(_lacking, lack), params, timed=False)))
    # Every operator's best sample comes before any one's second, so that a budget leaves none out. Its forms are
    # kept apart, so that the later ones find their kernels compiled.
    return library.suite([entry[-1] for entry in sorted(ranked, key=lambda entry: entry[:2])])


def _unfit(name: str) -> str | None:
    if not exists(name):
        return f"torch {torch.__version__} has no such operator, so nothing calls it"
    if _UNDEFINED.search(op_name(name)):
        return "its values are undefined, or depend on the layout by design"
    if _SIGNS_LEFT_OPEN.fullmatch(op_name(name)):
        return "torch leaves the signs of its vectors open, so that many answers are right"
    return None


def _lacking(reason: str, **params: Any) -> None:
    raise Skipped(NOT_REACHED, reason)


def _operators(
    library: Library, name: str, samples: Sequence[Sample], dtypes: Sequence[str], narrowed: Mapping[str, object]
) -> Iterator[Operator]:
    schema = find_overload(name)._schema.arguments if samples else []

    def in_each(sample: Sample, side: int, dtypes: Sequence[str], **options: Any) -> Iterator[Operator]:
        params = {"overload": overload_name(name)} | sample.describe(side)
        if options["timed"] and (dim := tree_leaves(sample.arguments.get("dim"))[:1]) not in ([], [None]):
            params["dim"] = dim[0]
        backward = "backward" in narrowed and sample.role == "swept" and bool(sample.differentiable)
        written = [each for each in schema if each.alias_info and each.alias_info.is_write]
        options["mutates"] = [each.name for each in written if each.name in sample.arguments]
        # An `out` of another size is one that torch resizes.
        options["invent"] &= not any(each.is_out for each in written)
        inputs = partial(_inputs, sample, library.device, backward)
        for dtype in dtypes:
            yield library.operator(name, inputs, params | {"dtype": dtype}, sample.public, backward=backward, **options)

    for number, sample in enumerate(samples):
        # An operator that takes no floats goes along with float32.
        own = dtypes if sample.dtype == FLOAT else [sample.dtype] * (FLOAT in dtypes)
        if not sample.tensors and "dtype" not in sample.arguments:
            own = [dtype for dtype in own if dtype == sample.dtype]
        # The short float types share most of their code with float32, so they are swept on the best sample only.
        wide, short = [d for d in own if d not in AUDIT_DTYPES[1:]], [d for d in own if d in AUDIT_DTYPES[1:]]
        layouts = _SWEPT if sample.role == "swept" else ("transposed" if sample.rank > 1 else "stepped",)
        side = sample.side_for(_RAGGED_ELEMENTS) | 1
        for some, swept in ((wide, layouts), (short, layouts if number == 0 else ("contiguous",))):
            yield from in_each(sample, side, some, layouts=swept, timed=False, invent=number == 0)
        if sample.role == "timed" and "no-timing" not in narrowed and not find_overload(name).is_view:
            # Most CPUs only emulate the short float types.
            on_cpu = library.device.type == "cpu"
            elements = _MULTIPLIED_ON_A_CPU if on_cpu and sample.multiplies else _TIMED_ELEMENTS[library.device.type]
            yield from in_each(
                sample,
                sample.side_for(elements),
                own[:1] if on_cpu else own,
                layouts=("contiguous",),
                timed=True,
                level=on_cpu,
                invent=False,
            )


def _inputs(sample: Sample, device: torch.device, backward: bool, /, **params: Any) -> dict[str, Any]:
    first = sample.shapes[0] if sample.shapes else ()
    side = params["shape"][first.index(Free.SIDE)] if Free.SIDE in first else 0
    arguments = sample.build(params["dtype"], device, side)
    for leaf in tree_leaves([arguments[name] for name in sample.differentiable if backward]):
        leaf.requires_grad_()
    return arguments
