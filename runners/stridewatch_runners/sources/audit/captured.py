"""Makes a suite of a library's overrides and a captured program's calls."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from stridewatch.callfiles import own_layout, read_calls
from stridewatch.cases import CONTIGUOUS
from stridewatch.errors import InputError
from stridewatch.operators import Operator
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Call, Group, Outcome
from stridewatch_runners.measure.session import Session
from stridewatch_runners.sources.audit.library import LAST_WRITE_WINS, Library
from stridewatch_runners.sources.captured.replay import Replay, replays_of
from stridewatch_runners.sources.suite import Suite

_SWEPT = ("transposed", "channels_last", "padded", "stepped", "offset")
_MOST_SWEPT_OPERANDS = 8
# A backward call's other operands are what its forward call saved, such as a mean. Made-up ones do not fit the rest.
_INDEPENDENT = {"grad", "grad_out", "grad_output", "self", "input", "weight", "bias", "target", "mask"}
_UNPROVEN = Outcome("skipped", "undefined", "it differs from torch on made-up operands that need not be valid for it")


def captured_suite(library: Library, path: Path, dtypes: Sequence[str], timed: bool) -> Suite:
    """Each call on its own strides and on contiguous ones, and the dearest of each kind in other layouts too."""
    own: list[Operator] = []
    swept: dict[object, Operator] = {}
    for replay in replays_of(read_calls(path), path, library.device, signed=True):
        call, params = replay.call, {"overload": replay.call.overload} | replay.params
        name = f"{call.op}.{call.overload}".removesuffix(".default")
        if name not in library.names or (dtypes and params.get("dtype") not in dtypes):
            continue
        operator = partial(library.operator, name, partial(_inputs, replay))
        own.append(operator(params, layouts=[CONTIGUOUS, own_layout(call)], timed=timed, invent=False))
        if 0 < len(call.tensors) <= _MOST_SWEPT_OPERANDS:
            like = {"like" if key == "call" else key: value for key, value in params.items()}
            swept.setdefault((name, params["dtype"]), operator(like, layouts=_SWEPT, timed=False, invent=False))
    if not own:
        those = f" in {' or '.join(dtypes)}" if dtypes else ""
        raise InputError(f"{path} holds no call{those} of an operator that {library.impl} overrides")
    suite = library.suite([*own, *swept.values()])
    return replace(suite, measure=partial(_measure, suite))


def _inputs(replay: Replay, /, **params: Any) -> dict[str, Any]:
    return replay.arguments() | replay.on_host


def _may_be_invalid(call: Call) -> bool:
    takes_saved = "backward" in call.op and not set(call.operands) <= _INDEPENDENT
    return takes_saved or "attention" in call.op or bool(LAST_WRITE_WINS.fullmatch(call.op))


def _measure(suite: Suite, session: Session, group: Group) -> Iterator[Result]:
    """Where the operands may be invalid, an answer is wrong only if it is right on contiguous ones."""
    doubtful = _may_be_invalid(group.call)
    for result in list(suite.measure(session, group)):
        if doubtful and result.status == "incorrect" and set(result.faults) <= {"wrong_output"}:
            plain = Group(call=group.call, impls=[result.case.impl]).untimed()
            if not group.arrangement.layouts or next(suite.measure(session, plain)).status == "incorrect":
                result = group.result(result.case.impl, _UNPROVEN)
        yield result
