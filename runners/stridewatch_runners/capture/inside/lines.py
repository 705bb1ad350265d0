"""The source line of a call: the innermost outside torch. A backward call has its forward call's."""

import sys
import sysconfig
import threading
from pathlib import Path
from types import FrameType

import torch

UNKNOWN = "unknown"

_NOT_THE_PROGRAM = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parent}/", "<frozen ")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_NODES_KEPT = 2**18
_NODES_A_CALL = 4


class Lines:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._nodes: dict[int, str] = {}
        self._made_in_backward: dict[int, tuple[int, str]] = {}
        self._newest: dict[int, int] = {}
        self._forward = UNKNOWN

    def note_node(self) -> None:
        """Autograd numbers a call's node just before the call comes here. Keep the line under that number.

        Each thread counts for itself, and a GPU's backward pass has its own thread. So the nodes that a pass makes,
        as under checkpointing, are kept apart with that pass's number: only a later pass can run them.
        """
        number, thread = torch._C._autograd._get_sequence_nr() - 1, threading.get_ident()
        if number == self._newest.get(thread, -1):
            return
        self._newest[thread], slot = number, number % _NODES_KEPT
        if (backward := torch._C._current_graph_task_id()) == -1:
            self._nodes[slot] = self.current()
            self._made_in_backward.pop(slot, None)
        else:
            self._made_in_backward[slot] = backward, self.current()

    def current(self) -> str:
        node = torch._C._current_autograd_node()
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            code = frame.f_code
            if (name := self._names.get(code.co_filename)) is None:
                name = self._names[code.co_filename] = _program_file(code.co_filename)
            if name:
                line = f"{name}:{frame.f_lineno}"
                if node is None:
                    self._forward = line
                return line
            if node is not None and code.co_name == "_engine_run_backward":
                break
            frame = frame.f_back
        return UNKNOWN if node is None else self._line_of(node._sequence_nr())

    def _line_of(self, number: int) -> str:
        """A call may make several nodes. Those that add up gradients have no number, and go to `backward()`."""
        if number < 2**63:
            backward = torch._C._current_graph_task_id()
            for near in range(number, number + _NODES_A_CALL):
                maker, made_at = self._made_in_backward.get(near % _NODES_KEPT, (backward, ""))
                if line := self._nodes.get(near % _NODES_KEPT) if maker == backward else made_at:
                    return line
        return self._forward


def _program_file(path: str) -> str:
    """The file's name without its folders, which may be private. Empty for torch's and Python's own files."""
    standard = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
    return "" if standard or path.startswith(_NOT_THE_PROGRAM) else Path(path).name[-200:]
