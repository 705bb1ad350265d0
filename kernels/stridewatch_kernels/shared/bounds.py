"""Reporting an index out of range without waiting for the GPU.

A kernel skips such an index and raises a flag in pinned host memory, which the host can read for nothing. Unlike a
device-side assert, that leaves the CUDA context usable.
"""

import atexit
import sys

import torch
from torch import Tensor

from stridewatch_kernels.shared.launch import INTERPRETED

_MESSAGE = "index out of range in index_add or index_select"


class _Flag:
    def __init__(self, device: torch.device) -> None:
        with torch.inference_mode(False):
            self.tensor = torch.zeros(1, dtype=torch.int32, device="cpu", pin_memory=device.type == "cuda")
        self._host = self.tensor.numpy()

    def take(self) -> bool:
        raised = bool(self._host[0])
        if raised:
            self._host[0] = 0
        return raised


_flags: dict[torch.device, _Flag] = {}


def flag_for(device: torch.device) -> Tensor:
    """The flag to hand a kernel. Raises for an earlier call that has finished and met a bad index."""
    flag = _flags.get(device) or _flags.setdefault(device, _Flag(device))
    if flag.take():
        raise IndexError(f"{_MESSAGE}, in an earlier call on {device}; this call did nothing")
    return flag.tensor


def report_if_finished(device: torch.device) -> None:
    """The interpreter has finished when it returns, so its caller can be told at once."""
    if INTERPRETED and _flags[device].take():
        raise IndexError(_MESSAGE)


def check_indices() -> None:
    """Wait for the GPU, and raise IndexError if a call since the last report met an index out of range."""
    for device, flag in list(_flags.items()):
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        if flag.take():
            raise IndexError(f"{_MESSAGE}, on {device}")


@atexit.register
def _report_at_exit() -> None:
    for device, flag in _flags.items():
        if flag.take():
            print(f"stridewatch_kernels: {_MESSAGE}, on {device}", file=sys.stderr)
