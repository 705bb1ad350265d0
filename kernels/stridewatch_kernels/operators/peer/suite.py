"""Reading, writing and signalling through pinned host memory and a peer GPU's."""

from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels.operators.peer import kernel

PLACES = ["contiguous", "pinned", "pinned_slice", "peer", "peer_slice"]


def matrix(shape: tuple[int, int], dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype)


def mail(messages: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randint(2**30, (messages,), dtype=torch.int32), torch.zeros(kernel.MAILBOX, dtype=torch.int32)


MATRICES = [{"shape": (256, 4096), "dtype": torch.float32}]

read = Operator(
    "peer_read",
    inputs=matrix,
    params=MATRICES,
    reference=lambda source: source.clone(),
    impls={"triton": kernel.read},
    layouts=[{"source": place} for place in PLACES],
)
write = Operator(
    "peer_write",
    inputs=lambda shape, dtype: (matrix(shape, dtype), matrix(shape, dtype)),
    params=MATRICES,
    reference=lambda target, source: target.copy_(source),
    impls={"triton": kernel.write},
    layouts=[{"target": place} for place in PLACES],
    bytes=lambda target, source: 2 * source.nbytes,
)

hand_off = partial(
    Operator,
    "hand_off",
    inputs=mail,
    params={"messages": [512]},
    reference=lambda messages, mailbox: messages.clone(),
    mutates=["mailbox"],
    time_reference=False,
)
between_streams = hand_off(
    impls={"between_streams": kernel.between_streams}, layouts=["contiguous", {"mailbox": "pinned"}], devices=["cuda"]
)
between_gpus = hand_off(impls={"between_gpus": kernel.between_gpus}, layouts=[{"mailbox": "peer"}])
