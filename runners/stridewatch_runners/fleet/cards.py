"""This machine's cards, and whether one is free. It only reads from the driver."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

from stridewatch.errors import InputError
from stridewatch.schema.fleet import DeviceKind
from stridewatch_runners.checkouts.locks import locked
from stridewatch_runners.measure.processor import processor_model


@dataclass(frozen=True)
class LocalCard:
    device: DeviceKind
    model: str
    uuid: str | None = None

    def is_free(self) -> bool:
        """A CPU always is, and so is a card whose driver will not say."""
        with suppress(pynvml.NVMLError):
            return not (self.uuid and pynvml.nvmlDeviceGetComputeRunningProcesses(_handle(self.uuid)))
        return True

    @contextmanager
    def taken(self) -> Iterator[bool]:
        """Whether this process has it now. Another daemon's job counts, even while that has no process on it."""
        with ExitStack() as stack:
            try:
                if self.uuid:
                    stack.enter_context(locked(Path(tempfile.gettempdir(), f"stridewatch-{self.uuid}"), wait=False))
                free = self.is_free()
            except BlockingIOError:
                free = False
            yield free


def find_cards(device: str | None) -> list[LocalCard]:
    """The cards that `CUDA_VISIBLE_DEVICES` leaves. With no `device` and no card, the CPU."""
    cards, reason = [], "CUDA_VISIBLE_DEVICES leaves none"
    if device != "cpu":
        try:
            cards = _visible_cards()
        except pynvml.NVMLError as error:
            reason = str(error)
    if device == "cuda" and not cards:
        raise InputError(f"this machine has no CUDA card to use ({reason}); pass --device cpu")
    return cards or [LocalCard("cpu", processor_model())]


def _visible_cards() -> list[LocalCard]:
    pynvml.nvmlInit()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = map(str, range(pynvml.nvmlDeviceGetCount())) if visible is None else visible.split(",")
    handles = [_handle(name.strip()) for name in names if name.strip() not in ("", "-1")]
    return [LocalCard("cuda", pynvml.nvmlDeviceGetName(h), pynvml.nvmlDeviceGetUUID(h)) for h in handles]


def _handle(name: str) -> Any:
    return pynvml.nvmlDeviceGetHandleByIndex(int(name)) if name.isdecimal() else pynvml.nvmlDeviceGetHandleByUUID(name)
