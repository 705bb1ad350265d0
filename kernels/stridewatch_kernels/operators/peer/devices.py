"""Which other GPU a device can reach."""

import torch


class NoPeer(LookupError):
    """No two devices here can reach each other's memory."""


def find_peer(device: int) -> int:
    """The first other device that this one can reach, and that can reach it."""
    others = [other for other in range(torch.cuda.device_count()) if other != device]
    if not others:
        raise NoPeer("there is no second GPU, and a device is not its own peer")
    for other in others:
        if torch.cuda.can_device_access_peer(device, other) and torch.cuda.can_device_access_peer(other, device):
            return other
    raise NoPeer(f"no other GPU and GPU {device} can reach each other's memory")
