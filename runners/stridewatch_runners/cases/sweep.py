"""Which layouts of which operands a suite visits: each operand by itself, then all together."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from stridewatch.cases import CONTIGUOUS, layout_label
from stridewatch.errors import InputError
from stridewatch_runners.cases.layouts.geometry import Geometry, Request, Spec, dense
from stridewatch_runners.cases.layouts.registry import LAYOUTS, find_layout

ALL = "all"

Wanted = str | Mapping[str, str | Sequence[int]]


@dataclass(frozen=True)
class Arrangement:
    """The operands that are not contiguous, with their layouts. `chosen` ones were spelled out by the user."""

    label: str
    layouts: dict[str, str]
    chosen: bool = False
    timed: bool = True


def sweep(
    wanted: Iterable[Wanted],
    specs: Mapping[str, Spec],
    gradients: Sequence[str] = (),
    written: Collection[str] = (),
    keeps: Callable[[Arrangement], bool] | None = None,
) -> list[Arrangement]:
    """The distinct arrangements that apply to these operands, of which `gradients` are a backward pass's."""
    found: list[Arrangement] = []
    seen: set[object] = set()
    for arrangement in filter(keeps, _candidates(wanted, specs, gradients, written)):
        if (geometries := resolve(arrangement.layouts, specs)) is not None:
            rough, exact = _signature(geometries, specs), (*geometries.values(), "exact")
            # The stride of a dim with one element counts only where the user gave it.
            own = any(layout.startswith(("given", "strides")) for layout in arrangement.layouts.values())
            if (exact if own and all(spec.numel for spec in specs.values()) else rough) not in seen:
                found.append(arrangement)
                seen |= {rough, exact}
    return found


def resolve(layouts: Mapping[str, str], specs: Mapping[str, Spec]) -> dict[str, Geometry] | None:
    """Every operand's geometry, or None where one of the layouts does not apply."""
    layouts = _by_operand(layouts, specs)
    if not set(layouts) <= set(specs):
        return None
    geometries = {}
    for name in specs:
        geometry = _geometry(layouts.get(name, CONTIGUOUS), name, specs)
        if geometry is None or geometry.within in layouts:
            return None
        geometries[name] = geometry
    return geometries


def spelled_out(entry: Wanted) -> dict[str, str] | None:
    """The layouts of `{"x": "padded"}`, `{"x": (1, 64)}` or `x=padded`. None for a bare layout name."""
    if isinstance(entry, str):
        pairs = (part.partition("=") for part in entry.split(","))
        return {name: layout for name, _, layout in pairs} if "=" in entry else None
    if not isinstance(entry, Mapping) or not all(isinstance(value, str | list | tuple) for value in entry.values()):
        raise InputError(f"{entry!r} is no layout: give a name, or a dict of layouts or strides by operand")
    return {
        name: layout if isinstance(layout, str) else "strides:" + "-".join(map(str, layout))
        for name, layout in entry.items()
    }


def covers(declared: str, layouts: Mapping[str, str]) -> bool:
    """Whether `padded` or `index=padded` describes an operand of an arrangement."""
    operand, _, layout = declared.rpartition("=")
    find_layout(layout)
    return any(
        operand in ("", ALL, name) and layout in (actual, actual.partition(":")[0].replace("broadcast", "expanded"))
        for name, actual in layouts.items()
    )


def _candidates(
    wanted: Iterable[Wanted], specs: Mapping[str, Spec], gradients: Sequence[str], written: Collection[str]
) -> Iterator[Arrangement]:
    names: list[str] = []
    chosen = []
    for entry in wanted:
        if (layouts := spelled_out(entry)) is not None:
            layouts = {name: layout for name, layout in layouts.items() if layout != CONTIGUOUS}
            chosen.append(Arrangement(layout_label(layouts), _by_operand(layouts, specs), chosen=True))
        elif entry == "default":
            names += [name for name, layout in LAYOUTS.items() if layout.default]
        else:
            names.append(str(entry))
    if names or not chosen:
        yield Arrangement(CONTIGUOUS, {})
    names = [name for name in names if name != CONTIGUOUS]
    inputs = [operand for operand in specs if operand not in gradients]
    if gradients:
        # Autograd may hand any kernel an expanded gradient, even one that writes to it.
        yield from _each_then_all([*names, *["broadcast"] * ("expanded" in names)], specs, gradients, ())
    else:
        yield from _each_then_all(names, specs, inputs, written)
    yield from chosen
    for arrangement in _each_then_all(names, specs, inputs, written) if gradients else ():
        yield Arrangement(layout_label(arrangement.layouts), arrangement.layouts, timed=False)


def _each_then_all(
    names: Iterable[str], specs: Mapping[str, Spec], varied: Sequence[str], written: Collection[str]
) -> Iterator[Arrangement]:
    for name in names:
        if find_layout(name).paired:
            yield from _pairs(name, specs, [operand for operand in varied if operand not in written])
            continue
        fitting = [operand for operand in varied if _fits(name, operand, specs, operand in written)]
        yield from (Arrangement(f"{operand}={name}", {operand: name}) for operand in fitting)
        yield Arrangement(f"{ALL}={name}", dict.fromkeys(fitting, name))


def _pairs(name: str, specs: Mapping[str, Spec], operands: Sequence[str]) -> Iterator[Arrangement]:
    # Only floats of one shape are likely to accept each other's values. An index would leave its range.
    for first, second in itertools.combinations(operands, 2):
        if specs[first].floating and specs[first].shape == specs[second].shape:
            layouts = {second: f"{name}:{first}"}
            yield Arrangement(layout_label(layouts), layouts)


def _by_operand(layouts: Mapping[str, str], specs: Mapping[str, Spec]) -> dict[str, str]:
    """`all=padded` stands for every operand."""
    return dict.fromkeys(specs, layouts[ALL]) if list(layouts) == [ALL] and ALL not in specs else dict(layouts)


def _fits(layout: str, operand: str, specs: Mapping[str, Spec], written: bool) -> bool:
    geometry = _geometry(layout, operand, specs)
    return geometry is not None and not (written and geometry.repeats(specs[operand].shape))


def _geometry(layout: str, operand: str, specs: Mapping[str, Spec]) -> Geometry | None:
    argument = layout.partition(":")[2]
    return find_layout(layout).layout(
        Request(specs[operand], argument, None if argument == operand else specs.get(argument))
    )


def _signature(geometries: Mapping[str, Geometry], specs: Mapping[str, Spec]) -> object:
    """What tells two arrangements apart. The stride of a dim with one element does not."""

    def essence(geometry: Geometry, spec: Spec) -> Geometry:
        if not spec.numel:
            return Geometry(dense(spec.shape))
        return replace(geometry, strides=tuple(geometry.strides[dim] for dim in spec.long_dims))

    return tuple(essence(geometries[name], spec) for name, spec in specs.items())
