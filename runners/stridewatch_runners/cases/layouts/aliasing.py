"""Layouts that put an operand in another's memory. The argument names that other: `aliased:input`."""

from dataclasses import replace

from stridewatch_runners.cases.layouts.geometry import Geometry, Request, dense

# A shift that keeps vector alignment, so that a fault is the overlap's and not an offset's.
_SHIFT = 64


def aliased(request: Request) -> Geometry | None:
    """One tensor as two arguments."""
    spec, other = request.spec, request.other
    if other is None or (other.shape, other.dtype) != (spec.shape, spec.dtype):
        return None
    return Geometry(dense(spec.shape), within=request.argument, own_storage=False)


def overlapping(request: Request) -> Geometry | None:
    """Two views of one storage, a little apart."""
    spec, other = request.spec, request.other
    if other is None or other.dtype != spec.dtype or other.numel < 2:
        return None
    return Geometry(dense(spec.shape), min(_SHIFT, other.numel // 2), within=request.argument, own_storage=False)


def overlapping_storage(request: Request) -> Geometry | None:
    """The same overlap between separate storages, as DLPack makes it. Only the addresses give it away."""
    geometry = overlapping(request)
    return geometry and replace(geometry, own_storage=True)
