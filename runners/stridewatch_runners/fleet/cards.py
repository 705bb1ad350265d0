"""This machine's cards, and whether one is free."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from stridewatch.errors import InputError
from stridewatch.schema.fleet import DeviceKind
from stridewatch_runners.driver import is_in_use, visible_gpus
from stridewatch_runners.measure.processor import processor_model


@dataclass(frozen=True)
class LocalCard:
    device: DeviceKind
    model: str
    uuid: str | None = None

    def is_free(self) -> bool:
        """A CPU always is."""
        return not (self.uuid and is_in_use(self.uuid))

    @contextmanager
    def taken(self) -> Iterator[bool]:
        """Whether this process has it now. Another daemon's job counts, even while that has no process on it.

        The lock is a name among Linux's abstract sockets. A file would be hidden by systemd's `PrivateTmp` or a job's
        own `TMPDIR`, and would belong to one account.
        """
        with socket.socket(socket.AF_UNIX) as lock:
            try:
                if self.uuid:
                    lock.bind(f"\0stridewatch-{self.uuid}")
                free = self.is_free()
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                free = False
            yield free


def find_cards(device: str | None) -> list[LocalCard]:
    """The cards that `CUDA_VISIBLE_DEVICES` leaves. With no `device` and no card, the CPU."""
    try:
        gpus = [] if device == "cpu" else visible_gpus()
    except InputError as error:
        raise InputError(f"{error}; to do without a GPU, pass --device cpu") from None
    if device == "cuda" and not gpus:
        raise InputError("this machine has no CUDA card, or CUDA_VISIBLE_DEVICES leaves none; pass --device cpu")
    return [LocalCard("cuda", gpu.model, gpu.uuid) for gpu in gpus] or [LocalCard("cpu", processor_model())]
