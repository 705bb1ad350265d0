"""Layouts that leave gaps between elements or none at all, and those that lie outside the GPU's own memory."""

from stridewatch_runners.cases.layouts.geometry import Geometry, Layout, Placement, Request, dense

# Far enough past 2^31 that a good share of the rows lie beyond it.
_HUGE = 2**31 + 2**27


def padded(request: Request) -> Geometry | None:
    """A slice of longer rows. Three more elements leave the rows with no alignment at all."""
    shape, pad = request.spec.shape, request.number(3)
    return Geometry(dense((*shape[:-1], shape[-1] + pad))) if len(shape) > 1 else None


def stepped(request: Request) -> Geometry:
    """`x[..., ::2]`"""
    step = request.number(2)
    return Geometry(tuple(stride * step for stride in dense(request.spec.shape)))


def offset(request: Request) -> Geometry:
    """Contiguous, at an address that suits one element and no vector."""
    return Geometry(dense(request.spec.shape), request.number(1))


def expanded(request: Request) -> Geometry | None:
    """One dim has stride 0: the first that is longer than one, or the one in `expanded:1`."""
    spec = request.spec
    dims = request.numbers() or spec.long_dims[:1]
    if not dims or not set(dims) <= set(spec.long_dims):
        return None
    stored = dense([1 if dim in dims else size for dim, size in enumerate(spec.shape)])
    return Geometry(tuple(0 if dim in dims else stride for dim, stride in enumerate(stored)))


def broadcast(request: Request) -> Geometry:
    """Every stride is 0, as in the gradient that `sum()` hands back."""
    return Geometry((0,) * len(request.spec.shape))


def huge(request: Request) -> Geometry | None:
    """The slowest dim is stretched until offsets no longer fit in 32 bits."""
    spec = request.spec
    if not spec.long_dims:
        return None
    dim, strides = spec.long_dims[0], list(dense(spec.shape))
    strides[dim] = max(strides[dim], -(-_HUGE // (64 * (spec.shape[dim] - 1))) * 64)
    return Geometry(tuple(strides))


def strides(request: Request) -> Geometry | None:
    """`strides:131072-1-1024`"""
    numbers = request.numbers()
    return Geometry(tuple(numbers)) if len(numbers) == len(request.spec.shape) else None


def given(request: Request) -> Geometry:
    """The strides, offset and negative and conjugate bits that the suite's `inputs` made."""
    spec = request.spec
    return Geometry(spec.strides, spec.offset, negated=spec.negated, conjugated=spec.conjugated)


def whole(placement: Placement) -> Layout:
    return lambda request: Geometry(dense(request.spec.shape), placement=placement)


def sliced(placement: Placement) -> Layout:
    """The second half of each row of a tensor twice as wide."""

    def layout(request: Request) -> Geometry | None:
        shape = request.spec.shape
        return Geometry(dense((*shape[:-1], 2 * shape[-1])), shape[-1], placement) if shape else None

    return layout
