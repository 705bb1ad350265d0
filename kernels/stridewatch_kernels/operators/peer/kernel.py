"""Kernels that move data over a link: a plain copy, and a hand-off between two kernels that run at once."""

from functools import cache

import torch
import triton
import triton.language as tl

from stridewatch_kernels.operators.peer.devices import find_peer

# A mailbox holds two flags and a message, each in a 128-byte line of its own.
MAILBOX = 96
_SENT, _TAKEN, _MESSAGE = tl.constexpr(0), tl.constexpr(32), tl.constexpr(64)
# Each poll is a round trip to memory, so a kernel gives up after some tenths of a second.
MOST_POLLS = 500_000
_BLOCK = 4096

_loaded: set[tuple[int, int]] = set()


@triton.jit  # type: ignore[untyped-decorator]
def _copy_rows(
    target: tl.tensor, source: tl.tensor, target_row: int, source_row: int, width: int, BLOCK: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + row * source_row + columns, columns < width)
    tl.store(target + row * target_row + columns, values, columns < width)


@triton.jit  # type: ignore[untyped-decorator]
def _wait_for(flag: tl.tensor, value: int, most_polls: int) -> tl.tensor:
    polls = 0
    seen = tl.atomic_add(flag, 0, sem="acquire", scope="sys")
    while (seen < value) & (polls < most_polls):
        seen = tl.atomic_add(flag, 0, sem="acquire", scope="sys")
        polls += 1
    return seen >= value


@triton.jit(do_not_specialize=["count", "most_polls"])  # type: ignore[untyped-decorator]
def _produce(messages: tl.tensor, mailbox: tl.tensor, count: int, most_polls: int) -> None:
    sent = 0
    while sent < count:
        tl.store(mailbox + _MESSAGE, tl.load(messages + sent))
        tl.atomic_xchg(mailbox + _SENT, sent + 1, sem="release", scope="sys")
        sent = tl.where(_wait_for(mailbox + _TAKEN, sent + 1, most_polls), sent + 1, count)


@triton.jit(do_not_specialize=["count", "most_polls"])  # type: ignore[untyped-decorator]
def _consume(received: tl.tensor, tally: tl.tensor, mailbox: tl.tensor, count: int, most_polls: int) -> None:
    taken = 0
    limit = count
    while taken < limit:
        if _wait_for(mailbox + _SENT, taken + 1, most_polls):
            tl.store(received + taken, tl.load(mailbox + _MESSAGE, volatile=True))
            taken += 1
            tl.atomic_xchg(mailbox + _TAKEN, taken, sem="release", scope="sys")
        else:
            limit = taken
    tl.store(tally, taken)


def write(target: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Copy a matrix, wherever either lies."""
    if target.stride(1) != 1 or source.stride(1) != 1:
        raise ValueError("the rows must be contiguous")
    height, width = source.shape
    _copy_rows[height, triton.cdiv(width, _BLOCK)](target, source, target.stride(0), source.stride(0), width, _BLOCK)
    return target


def read(source: torch.Tensor) -> torch.Tensor:
    return write(torch.empty(source.shape, dtype=source.dtype, device=source.device), source)


def between_streams(messages: torch.Tensor, mailbox: torch.Tensor) -> torch.Tensor:
    return hand_off(messages, mailbox, messages.device.index)


def between_gpus(messages: torch.Tensor, mailbox: torch.Tensor) -> torch.Tensor:
    return hand_off(messages, mailbox, find_peer(messages.device.index))


def hand_off(messages: torch.Tensor, mailbox: torch.Tensor, producer: int) -> torch.Tensor:
    """Pass int32 messages one at a time through a zeroed mailbox, from a kernel on the device `producer`."""
    received, tally = torch.empty_like(messages), messages.new_empty(1)
    here, there = torch.cuda.current_stream(), _side_stream(producer)
    there.wait_stream(here)
    # Loading a kernel waits for the device to fall idle, which it never would while the other one spins.
    key = (producer, messages.data_ptr() % 16 + 16 * (mailbox.data_ptr() % 16))
    for count in [len(messages)] if key in _loaded else [0, len(messages)]:
        _consume[(1,)](received, tally, mailbox, count, MOST_POLLS, num_warps=1)
        try:
            with torch.cuda.device(producer), torch.cuda.stream(there):
                _produce[(1,)](messages, mailbox, count, MOST_POLLS, num_warps=1)
        except Exception as error:
            raise TimeoutError(f"the consumer got nothing, because its producer failed: {error}") from error
    _loaded.add(key)
    here.wait_stream(there)
    if (taken := int(tally)) < len(messages):
        raise TimeoutError(f"the consumer gave up after {MOST_POLLS:,} polls: its producer sent only {taken} messages")
    return received


@cache
def _side_stream(device: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
