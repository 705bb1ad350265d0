"""Which writes a call owes in every layout.

No behaviour tells an update from scratch: a loss may leave its gradient in contiguous logits just as a decoder leaves a
key in its cache. So a call that has a result of its own owes a write only where a name says so.
"""

import re
from typing import Any

import torch

from stridewatch.operators import Function
from stridewatch_runners.measure.operands.tensors import bits
from stridewatch_runners.testing.rehearsal import Rehearsal, storages
from stridewatch_runners.testing.snapshot import Snapshot, tensors_in

_IN_PLACE = re.compile(r"in_?place|[^_]_$", re.IGNORECASE)
# Not any `*_cache` or `*_state`: an `intermediate_cache` is a workspace, and a `hidden_state` an input.
_STATE = re.compile(r"running_\w+|((k|v|kv|key|value)_?)?cache|cache_[kv]|((conv|ssm)_)?state")


def says_in_place(name: str, snapshot: Snapshot) -> bool:
    """As `relu_`, `relu_inplace` and `relu(x, inplace=True)` do."""
    arguments = snapshot.by_name(snapshot.args, snapshot.kwargs)
    return any(map(_IN_PLACE.search, [name, *(key for key, value in arguments.items() if value is True)]))


def kept_operands(snapshot: Snapshot, rehearsal: Rehearsal) -> list[str]:
    """`out=`, and state that the call updates beside making a result.

    State that it hands back may be a new tensor. An `out` given by position may be what a forward pass saved.
    """
    if all(any(result is operand for operand in rehearsal.operands) for result in rehearsal.results):
        return []
    returned, kept = storages(rehearsal.results), []
    for name, given in snapshot.by_name(snapshot.args, snapshot.kwargs).items():
        left = tensors_in(rehearsal.arguments[name])
        is_state = _STATE.fullmatch(name) and not any(storage in returned for storage in storages(left))
        if is_state or (name == "out" and name in snapshot.kwargs):
            pairs = zip(tensors_in(given), left, strict=False)
            kept += [name] * any(x.layout == torch.strided and not bits(x).equal(bits(y)) for x, y in pairs)
    return kept


def with_results_of_its_own(function: Function, snapshot: Snapshot, kept: list[str]) -> Function:
    """For the checker, a call that has any uses what it overwrites as scratch. The `kept` operands become results."""

    def call(*args: Any, **kwargs: Any) -> Any:
        returned, arguments = function(*args, **kwargs), snapshot.by_name(args, kwargs)
        left = [x.detach().clone() for name in kept for x in tensors_in(arguments[name])]
        return returned, left or torch.empty(0)

    vars(call).update(vars(function))
    return call
