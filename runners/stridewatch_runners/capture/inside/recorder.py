"""Stands between autograd and the kernels, in every thread, and enters each call in the ledger."""

import atexit
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch.utils._python_dispatch import TorchDispatchMode

from stridewatch_runners.capture.inside.arguments import amounts_of, key_of, place_of, spell
from stridewatch_runners.capture.inside.aten import Overload, Role, role_of
from stridewatch_runners.capture.inside.ledger import Ledger
from stridewatch_runners.capture.inside.lines import Lines

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_FAKE = torch._C._TorchDispatchModeKey.FAKE


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, folder: Path) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.ledger, self._lines = Ledger(folder), Lines()
        self._known: dict[int, tuple[Role, dict[str, bool], Overload]] = {}

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """torch.compile goes on compiling."""
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """torch's own way imports the compiler, and slows each call. `install` does it for nothing."""
        return False

    def __torch_dispatch__(
        self, op: Overload, types: Sequence[type], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        role, amounts, _ = self._known.get(id(op)) or self._learn(op)
        self._lines.note_node()
        if role is Role.IDLE or not amounts or torch._C._get_dispatch_mode(_FAKE):
            return op(*args, **kwargs)
        if types and any(kind is not torch.Tensor for kind in types):
            # A tensor subclass, such as a DTensor, turns this into calls on plain tensors, which come here too.
            return NotImplemented
        if role is Role.COMPOSITE:
            # Autograd would have taken it apart, but for inference mode.
            return self.within(op._op_dk, _COMPOSITE, *args, **kwargs)
        key = (id(op), *map(key_of, args, amounts.values()), *[(k, key_of(v, amounts[k])) for k, v in kwargs.items()])
        if (entry := self.ledger.entries.get(key)) is None:
            entry = self.ledger.add(key, _describe(op, role, {**dict(zip(amounts, args, strict=False)), **kwargs}))
        return self.ledger.run(entry, self._lines.current(), op, args, kwargs)

    def enter(self) -> None:
        """`with mode` would also set flags that all threads share, and that make torch take other paths."""
        torch._C._push_on_torch_dispatch_stack(self)

    def leave(self) -> None:
        if torch._C._len_torch_dispatch_stack():
            torch._C._pop_torch_dispatch_stack(None)

    def within(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.enter()
        try:
            return function(*args, **kwargs)
        finally:
            self.leave()

    def watch_triton(self, triton: Any) -> None:
        """Triton's launches pass no dispatcher and cannot be replayed, but they are part of the program's time."""
        launch = threading.local()

        def before(metadata: Any) -> None:
            name = f"triton::{metadata.get()['name']}"
            launch.entry = self.ledger.entries.get(name) or self.ledger.add(name, {"name": name, "place": "cuda"})
            launch.start = self.ledger.start_on_gpu(launch.entry)

        triton.knobs.runtime.launch_enter_hook.add(before)
        triton.knobs.runtime.launch_exit_hook.add(lambda _: self.ledger.stop_on_gpu(launch.entry, "", launch.start))

    def _learn(self, op: Overload) -> tuple[Role, dict[str, bool], Overload]:
        amounts = amounts_of(op) if isinstance(op, torch._ops.OpOverload) else {}
        return self._known.setdefault(id(op), (role_of(op), amounts, op))


def _describe(op: Overload, role: Role, arguments: Mapping[str, Any]) -> dict[str, Any]:
    name = op._schema.name
    place = place_of(name, arguments)
    description: dict[str, Any] = {"name": name, "place": place}
    if role is Role.COMPUTES and place:
        with suppress(TypeError):
            args = {name: spell(value, place) for name, value in arguments.items()}
            description["call"] = {"op": op._opname, "overload": op._overloadname, "args": args}
            description["settings"] = _settings()
    return description


def _settings() -> list[str]:
    on = {
        "cudnn_benchmark": torch.backends.cudnn.benchmark,
        "tf32": torch.backends.cuda.matmul.fp32_precision == "tf32",
    }
    return [name for name in on if on[name]]


def install(folder: Path) -> Recorder:
    """Record from now until the process ends, with the threads that it starts and the children that it forks."""
    recorder = Recorder(folder)
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(Recorder.__torch_dispatch__.__code__, eval_frame._FrameExecStrategy(skip, skip))
    begin = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]
    threading.Thread._bootstrap_inner = lambda thread: recorder.within(begin, thread)  # type: ignore[attr-defined]
    os.register_at_fork(after_in_child=lambda: setattr(recorder, "ledger", Ledger(folder)))
    recorder.enter()
    atexit.register(lambda: recorder.ledger.finish())
    atexit.register(recorder.leave)
    return recorder
