"""Which cases of one run can be set against each other."""

from typing import NamedTuple

from stridewatch.cases import is_arrangement, once_a_case, operand_layouts
from stridewatch.schema.case import Case

_SHARING = ("expand", "broadcast", "alias", "overlap", "same")


class Membership(NamedTuple):
    task: int  # the same for each impl of one operator with the same parameters
    family: int  # the same for each layout, dim and permutation of one impl
    contiguous: bool
    shares_memory: bool  # an operand is expanded or aliased, so the case reads less than its size


@once_a_case
def membership_of(case: Case) -> Membership:
    params = sorted([(name, _key(value)) for name, value in case.params.items()])
    layouts = operand_layouts(case).values()
    return Membership(
        task=hash(repr((case.op, params))),
        family=hash(repr((case.op, case.impl, [pair for pair in params if not is_arrangement(pair[0])]))),
        contiguous=not layouts,
        shares_memory=any(word in layout for layout in layouts for word in _SHARING),
    )


def _key(value: object) -> str:
    if isinstance(value, dict):
        return repr(sorted((name, _key(item)) for name, item in value.items()))
    return repr(list(value) if isinstance(value, tuple) else value)
