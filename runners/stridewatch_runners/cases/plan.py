"""Sweeps a source's calls into cases, and selects or shards them."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence

from pydantic import ValidationError

from stridewatch.cases import describe_case
from stridewatch.errors import InputError, describe_invalid
from stridewatch.operators import REFERENCE, Operator
from stridewatch.patterns import parse_pattern, selects
from stridewatch.schema.case import Case
from stridewatch.schema.run import MAX_RESULTS
from stridewatch_runners.cases.case import Call, Group, Outcome, misdeclared
from stridewatch_runners.cases.sweep import Arrangement, Wanted, covers, resolve, spelled_out, sweep


def plan(
    offered: Iterable[tuple[Operator, Iterable[Group]]],
    filters: Sequence[str] = (),
    layouts: Sequence[str] = (),
    keeps: Callable[[Arrangement], bool] | None = None,
) -> list[Group]:
    """The cases to run, from each operator's contiguous ones. Those that are settled come last."""
    points: list[Group] = []
    selected: list[Group] = []
    owners: dict[str, int] = {}
    for position, (operator, contiguous) in enumerate(offered):
        own: list[Group] = []
        try:
            own.extend(contiguous)
            groups = [group for plain in own for group in _swept(plain, [*operator.layouts, *layouts], keeps)]
            if operands := ", ".join(dict.fromkeys(name for plain in own for name in plain.call.operands)):
                _require_fitting(operator.layouts, own, f"; the operands are {operands}")
            claimed = ChainMap({}, owners)
            selected += [part for group in groups for part in _selected(operator, group, filters, claimed)]
            owners |= claimed.maps[0]
        except (InputError, ValidationError) as error:
            own = [_misdeclared(operator, position, error)]
            unclaimed = [case for case in own[0].cases if owners.setdefault(case.id, -1 - position) == -1 - position]
            selected += [own[0].only([case.impl]) for case in unclaimed if selects(filters, case)]
        if len(owners) > MAX_RESULTS:
            raise InputError(f"a run holds at most {MAX_RESULTS:,} cases; narrow it with --filter")
        points += own
    if points[0].settled and all(plain.settled for plain in points):
        raise InputError(points[0].settled.message)
    _require_fitting(layouts, points, "")
    if not selected:
        if mistaken := [plain.settled for plain in points if plain.settled and plain.call.operator < 0]:
            raise InputError(mistaken[0].message)
        raise InputError(f"no case matches the filter; one of the suite's is {describe_case(points[-1].cases[-1])}")
    return sorted(selected, key=lambda group: group.settled is not None)


def shard(groups: Sequence[Group], index: int, count: int) -> list[Group]:
    """Share `index` of `count`, from zero. The layouts of a point stay together, since they share its answer."""
    points: dict[tuple[int, int], int] = {}
    return [g for g in groups if points.setdefault((g.call.operator, g.call.point), len(points)) % count == index]


def _misdeclared(operator: Operator, position: int, error: InputError | ValidationError) -> Group:
    """What stands for all the cases of an operator whose declaration cannot be used."""
    named = operator.impls if isinstance(operator.impls, Mapping) else {}
    impls = [name[:255] for name in named if isinstance(name, str) and name.isprintable() and name] or [REFERENCE]
    outcome = misdeclared(operator.name, describe_invalid(error) if isinstance(error, ValidationError) else error)
    return Group(call=Call(operator=-1 - position, point=0, op=operator.name), impls=impls, settled=outcome)


def _swept(plain: Group, wanted: Sequence[Wanted], keeps: Callable[[Arrangement], bool] | None) -> list[Group]:
    if plain.settled:
        return [plain]
    call = plain.call
    arrangements = sweep(wanted, call.operands, call.gradients, call.mutable, keeps)
    return [plain.model_copy(update={"arrangement": arrangement}) for arrangement in arrangements]


def _selected(
    operator: Operator, group: Group, filters: Sequence[str], owners: MutableMapping[str, int]
) -> Iterator[Group]:
    """`owners` holds the operator of each case so far. Operators of one name may share only the reference's."""
    supported = []
    for case in group.cases:
        if not (_asked_for if case.impl in operator.on_request else selects)(filters, case):
            continue
        if case.id in owners:
            if owners[case.id] != group.call.operator and case.impl != REFERENCE:
                raise InputError(f"another operator has the case {describe_case(case)} too")
            continue
        owners[case.id] = group.call.operator
        if declared := [name for name in operator.unsupported_by(case.impl) if covers(name, group.arrangement.layouts)]:
            yield group.only([case.impl], Outcome("skipped", "unsupported", f"declared unsupported: {declared[0]}"))
        else:
            supported.append(case.impl)
    if supported:
        yield group.only(supported)


def _asked_for(filters: Iterable[str], case: Case) -> bool:
    return any(
        pattern.matches(case) and any(term.name in ("impl", "id") and not term.negated for term in pattern.terms)
        for pattern in map(parse_pattern, filters)
    )


def _require_fitting(wanted: Iterable[Wanted], points: Sequence[Group], hint: str) -> None:
    for entry in wanted:
        layouts = spelled_out(entry)
        if layouts is not None and all(resolve(layouts, plain.call.operands) is None for plain in points):
            raise InputError(f"the layout {entry!r} fits no point{hint}")
