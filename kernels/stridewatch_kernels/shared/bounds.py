"""An index out of range fails as it does in torch: by a device-side assert on a GPU, and at once on a CPU."""

import torch
from torch import Tensor

from stridewatch_kernels.shared.launch import INTERPRETED


def check_if_interpreted(index: Tensor, limit: int) -> None:
    """The interpreter skips a kernel's asserts."""
    if INTERPRETED and len(bad := index[(index < 0) | (index.long() >= limit)]):
        raise IndexError(f"index {int(bad[0])} is out of range for a dim of size {limit}")


def check_indices() -> None:
    """Wait for every GPU in use, and raise IndexError if a device-side assert has failed on one."""
    for device in range(torch.cuda.device_count()):
        try:
            if torch._C._cuda_hasPrimaryContext(device):  # type: ignore[attr-defined]
                torch.cuda.synchronize(device)
        except RuntimeError as error:
            if "device-side assert" not in str(error):
                raise
            raise IndexError(f"an assert failed on cuda:{device}, as it does for an index out of range") from error
