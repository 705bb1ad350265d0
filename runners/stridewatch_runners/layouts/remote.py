"""Memory that a kernel reaches over a link: the host's, or a peer GPU's."""

from dataclasses import dataclass

import torch

from stridewatch_runners.layouts.geometry import Placement


class Unavailable(Exception):
    """This machine cannot place an operand there."""


@dataclass(frozen=True)
class Allocation:
    """`data` is bytes that torch takes for the measured device's own. `owner` keeps them alive."""

    data: torch.Tensor
    owner: torch.Tensor


def allocate(size: int, placement: Placement, device: torch.device) -> Allocation:
    if placement == "device":
        data = torch.empty(size, dtype=torch.uint8, device=device)
        return Allocation(data, data)
    if device.type != "cuda":
        raise Unavailable(f"{placement} memory needs a CUDA device")
    if placement == "pinned":
        owner = torch.empty(size, dtype=torch.uint8, pin_memory=True)
    else:
        owner = torch.empty(size, dtype=torch.uint8, device=_open_peer(device))
    # Under unified addressing the pointer is valid on the measured device, so any impl can launch on it.
    storage = torch._C._construct_storage_from_data_pointer(owner.data_ptr(), device, size)
    return Allocation(torch.empty(0, dtype=torch.uint8, device=device).set_(storage), owner)


def _open_peer(device: torch.device) -> torch.device:
    from stridewatch_kernels.operators.peer.devices import NoPeer, find_peer

    try:
        peer = torch.device("cuda", find_peer(device.index))
    except NoPeer as error:
        raise Unavailable(str(error)) from None
    # torch turns on peer access at the first copy in each direction.
    torch.zeros(1, device=device).to(peer).to(device)
    return peer
