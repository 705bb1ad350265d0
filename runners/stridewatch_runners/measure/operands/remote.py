"""Memory that a kernel reaches over a link: the host's, or a peer GPU's."""

import torch

from stridewatch_runners.cases.layouts.geometry import Placement, Skipped


def allocate(size: int, placement: Placement, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Bytes that torch takes for the measured device's own, and the tensor that keeps them alive."""
    if placement == "device":
        data = torch.empty(size, dtype=torch.uint8, device=device)
        return data, data
    if device.type != "cuda":
        raise Skipped("placement", f"{placement} memory needs a CUDA device")
    if placement == "pinned":
        owner = torch.empty(size, dtype=torch.uint8, pin_memory=True)
    else:
        owner = torch.empty(size, dtype=torch.uint8, device=_open_peer(device))
    # Under unified addressing the pointer is valid on the measured device, so any impl can launch on it.
    storage = torch._C._construct_storage_from_data_pointer(owner.data_ptr(), device, size)
    return torch.empty(0, dtype=torch.uint8, device=device).set_(storage), owner


def _open_peer(device: torch.device) -> torch.device:
    reaches = torch.cuda.can_device_access_peer
    others = [other for other in range(torch.cuda.device_count()) if other != device.index]
    if not others:
        raise Skipped("placement", "there is no second GPU, and a device is not its own peer")
    if not (peers := [other for other in others if reaches(device.index, other) and reaches(other, device.index)]):
        raise Skipped("placement", f"no other GPU and GPU {device.index} can reach each other's memory")
    peer = torch.device("cuda", peers[0])
    # torch turns on peer access at the first copy in each direction.
    torch.zeros(1, device=device).to(peer).to(device)
    return peer
