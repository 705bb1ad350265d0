"""The limits of a GPU, as the planners see them."""

from dataclasses import dataclass

from stridewatch_kernels.shared.plans.geometry import floor_pow2


@dataclass(frozen=True)
class Card:
    processors: int
    threads: int  # the most that one multiprocessor runs at once
    shared_bytes: int  # the most shared memory that one program may have
    l2_bytes: int

    @property
    def resident_bytes(self) -> int:
        """What a multiprocessor can keep in its L1 cache or shared memory, beside the data that streams through it."""
        return floor_pow2(self.shared_bytes - 1)

    @property
    def wave(self) -> int:
        """About one program for each multiprocessor."""
        return floor_pow2(self.processors)


H100 = Card(processors=132, threads=2048, shared_bytes=227 * 1024, l2_bytes=50 * 2**20)
