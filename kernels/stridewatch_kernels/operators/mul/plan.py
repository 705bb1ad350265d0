"""The launch plan of `mul`, and its result's shape and memory order by torch's rules."""

from collections.abc import Sequence

from stridewatch_kernels.shared.plans.card import Card
from stridewatch_kernels.shared.plans.cuts import choose_cut
from stridewatch_kernels.shared.plans.geometry import Operand, simplify
from stridewatch_kernels.shared.plans.tiling import Tiling, tile


def plan_product(shape: Sequence[int], operands: Sequence[Operand], card: Card) -> Tiling:
    dims = simplify(shape, operands)
    return tile(dims, operands, choose_cut(dims, operands, card))


def broadcast_shape(shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = {shape[axis] for shape in shapes if -axis <= len(shape)} - {1}
        if len(sizes) > 1:
            raise RuntimeError(f"shapes {' and '.join(str(tuple(shape)) for shape in shapes)} cannot be broadcast")
        result.append(sizes.pop() if sizes else 1)
    return tuple(result)


def result_strides(shape: Sequence[int], inputs: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """Dense strides. Of two dims, the first input that is broadcast along neither says which is faster."""

    def slower(first: int, second: int) -> bool | None:
        for strides in inputs:
            if strides[first] and strides[second]:
                if strides[first] != strides[second]:
                    return strides[first] > strides[second]
                if shape[first] > shape[second]:
                    return True
        return None

    order = list(reversed(range(len(shape))))
    for start in range(1, len(order)):
        moving = start
        for earlier in reversed(range(start)):
            verdict = slower(order[earlier], order[moving])
            if verdict:
                order[earlier], order[moving], moving = order[moving], order[earlier], earlier
            elif verdict is not None:
                break
    result, stride = [0] * len(shape), 1
    for axis in order:
        result[axis], stride = stride, stride * max(shape[axis], 1)
    return tuple(result)
