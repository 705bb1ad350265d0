"""Dense layouts that visit the dims in another order."""

from stridewatch_runners.cases.layouts.geometry import Geometry, Request, dense


def contiguous(request: Request) -> Geometry:
    return Geometry(dense(request.spec.shape))


def transposed(request: Request) -> Geometry | None:
    """The two fastest dims change places."""
    return _exchange(request, -2, -1)


def swapped(request: Request) -> Geometry | None:
    """The two dims above the fastest change places, as heads and positions do in attention."""
    return _exchange(request, -3, -2)


def reversed_(request: Request) -> Geometry | None:
    """The first dim is the fastest."""
    shape = request.spec.shape
    return Geometry(dense(shape, reversed(range(len(shape))))) if len(request.spec.long_dims) > 2 else None


def channels_last(request: Request) -> Geometry | None:
    shape = request.spec.shape
    return Geometry(dense(shape, [0, *range(2, len(shape)), 1])) if len(shape) in (4, 5) else None


def order(request: Request) -> Geometry | None:
    """`order:2-0-1` names the dims from the slowest to the fastest."""
    shape, dims = request.spec.shape, request.numbers()
    return Geometry(dense(shape, dims)) if sorted(dims) == list(range(len(shape))) else None


def _exchange(request: Request, first: int, second: int) -> Geometry | None:
    long_dims = request.spec.long_dims
    if len(long_dims) < -first:
        return None
    dims = list(range(len(request.spec.shape)))
    dims[long_dims[first]], dims[long_dims[second]] = long_dims[second], long_dims[first]
    return Geometry(dense(request.spec.shape, dims))
