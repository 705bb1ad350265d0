"""Finds in a trace the calls that a live capture would see: the outermost that are kernels of their own."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from stridewatch.errors import InputError
from stridewatch_runners.capture.gathering import Sighting
from stridewatch_runners.capture.inside.aten import Overload, Role, overloads, role_of
from stridewatch_runners.capture.inside.lines import UNKNOWN
from stridewatch_runners.capture.traces.arguments import DTYPES, Unfit, arguments_for, identity_of
from stridewatch_runners.capture.traces.events import Node, read_events

_HOW = "record it with torch.profiler.profile(record_shapes=True), and with_stack=True for source lines"
_FRAME = re.compile(r"(?P<folders>.*/)?(?P<file>[^/]+)\((?P<line>\d+)\): ")
_BACKWARD = "autograd::engine::evaluate_function"


def read_trace(path: Path) -> list[Sighting]:
    roots = read_events(path)
    calls = [node for root in roots for node in root.walk() if node.event.name.startswith("aten::")]
    if not calls:
        raise InputError(f"the trace has no aten call: include ProfilerActivity.CPU, and {_HOW}")
    if not any(node.details.dims for node in calls):
        raise InputError(f"the trace has no shapes: {_HOW}")
    if not any(node.details.strides for node in calls):
        raise InputError(
            f"the trace has shapes but no strides, which older torches leave out: with a newer one, {_HOW}"
        )
    return list(_Reader(calls, on_gpu=any(root.device_us for root in roots)).read(roots))


class _Reader:
    def __init__(self, calls: list[Node], on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self._first: dict[str, Sighting] = {}
        self._forward_lines: dict[int, str] = {}
        self._dtypes = {str(shape): dtype for node in calls for shape, dtype in _tensors(node)}
        dtypes = Counter(dtype for node in calls for _, dtype in _tensors(node))
        self._usual_dtype = max(dtypes, key=dtypes.__getitem__, default="float32")

    def read(self, roots: list[Node]) -> Iterator[Sighting]:
        pending = [(root, UNKNOWN) for root in reversed(roots)]
        while pending:
            node, line = pending.pop()
            line = self._line(node, line)
            if (node.device_us or not self._on_gpu) and (sighting := self._sighting(node, line)):
                yield sighting
            else:
                pending += [(child, line) for child in reversed(node.children)]

    def _line(self, node: Node, outer: str) -> str:
        """A trace has the line at which a function begins. A backward call has its forward call's number."""
        event, number = node.event, node.details.sequence
        if event.cat == "python_function" and (frame := _FRAME.match(event.name)):
            return outer if "torch" in (frame["folders"] or "").split("/") else f"{frame['file']}:{frame['line']}"
        if event.name.startswith(_BACKWARD):
            return self._forward_lines.get(-1 if number is None else number, outer)
        if number is not None and not node.details.forward_thread:
            self._forward_lines[number] = outer
        return outer

    def _sighting(self, node: Node, line: str) -> Sighting | None:
        """None for what only holds calls."""
        name = node.event.name
        time_us = node.device_us if self._on_gpu else node.event.dur
        other = Sighting(name, "cuda" if self._on_gpu else "cpu", {line: 1}, time_us)
        if not name.startswith("aten::"):
            if node.event.cat in ("cpu_op", "python_function"):
                return None
            return replace(other, name="kernels launched outside aten") if node.device_us else None
        known = _overloads(name.removeprefix("aten::"))
        for op in known:
            with suppress(Unfit):
                args = arguments_for(op, node.details, partial(self._dtype_of, node))
                if role_of(op) is not Role.COMPUTES:
                    return None
                seen = replace(other, call={"op": op._opname, "overload": op._overloadname, "args": args})
                return replace(other, call=self._first.setdefault(identity_of(op, args), seen).call)
        return other if known and all(role_of(op) is Role.COMPUTES for op in known) else None

    def _dtype_of(self, node: Node, shape: list[int]) -> str:
        """For a tensor in a list: that of one of its shape in the calls within, or else anywhere in the trace."""
        within = (dtype for inner in node.walk() for seen, dtype in _tensors(inner) if seen == shape)
        return next(within, None) or self._dtypes.get(str(shape), self._usual_dtype)


@cache
def _overloads(name: str) -> list[Overload]:
    """Those that the dispatcher has, with the kernels first."""
    known = overloads(name) if name.isascii() and name.isidentifier() else {}
    return sorted((op for op in known.values() if role_of(op) is not Role.IDLE), key=lambda op: role_of(op).value)


def _tensors(node: Node) -> Iterator[tuple[object, str]]:
    details = node.details
    return (
        (shape, DTYPES[kind]) for kind, shape in zip(details.types, details.dims or [], strict=False) if kind in DTYPES
    )
