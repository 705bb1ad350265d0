"""Layouts that put an operand outside the measured GPU's own memory."""

from stridewatch_runners.layouts.geometry import Geometry, Layout, Placement, Request, dense


def whole(placement: Placement) -> Layout:
    return lambda request: Geometry(dense(request.spec.shape), placement=placement)


def sliced(placement: Placement) -> Layout:
    """The second half of each row of a tensor twice as wide."""

    def layout(request: Request) -> Geometry | None:
        shape = request.spec.shape
        return Geometry(dense((*shape[:-1], 2 * shape[-1])), shape[-1], placement) if shape else None

    return layout
