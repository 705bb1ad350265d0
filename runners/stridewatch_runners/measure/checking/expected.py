"""What a case should produce: the reference on contiguous copies of its operands, at two precisions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from stridewatch_runners.cases.layouts.geometry import Skipped
from stridewatch_runners.measure.checking.tolerance import Allowance, Target
from stridewatch_runners.measure.operands.memory import Memory, address_range, bits, overlap
from stridewatch_runners.measure.operands.problem import Problem, results_of

_HIGHER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}


@dataclass(frozen=True)
class Expected:
    """`written` holds the operands that the reference changes. It is `in_place` if it returns nothing else."""

    outputs: list[Target]
    written: dict[str, Target]
    in_place: bool
    random: bool

    @property
    def targets(self) -> list[Target]:
        return [*self.outputs, *self.written.values()]


@dataclass(frozen=True)
class _Answer:
    outputs: list[torch.Tensor]
    written: dict[str, torch.Tensor]
    operands: dict[str, torch.Tensor]


def expect_in(memory: Memory, problem: Problem, usual: Expected) -> Expected:
    """The answer in a layout. One that changes an operand's values may take them out of the operator's domain."""
    if not memory.altered:
        return usual
    whose = f"the values that this layout gives `{memory.altered[0]}`"
    try:
        expected = expect(problem, memory.tensors, usual)
    except Exception as error:
        problem.synchronize()
        raise Skipped("undefined", f"the reference does not take {whose}: {error}") from None
    for target, before in zip(expected.targets, usual.targets, strict=False):
        if (before.finite and not target.finite) or (before.stable and not target.stable):
            raise Skipped("undefined", f"the reference has no finite, stable answer for {whose}")
    return expected


def expect(problem: Problem, values: Mapping[str, torch.Tensor], usual: Expected | None = None) -> Expected:
    before = _random_state(problem.device)
    with _tensor_cores():
        native = _answer(problem, values, {})
    random = before != _random_state(problem.device)
    precise = _precise_answer(problem, values, native)
    allowance = Allowance(
        input_dtypes=tuple(tensor.dtype for tensor in values.values() if tensor.dim()),
        largest_input=max((tensor.numel() for tensor in values.values()), default=1),
        rtol=problem.operator.rtol,
        atol=problem.operator.atol,
    )
    names = problem.output_names(len(native.outputs))
    written, known = native.written, {target.name: target for target in usual.targets} if usual else {}

    def target(name: str, low: torch.Tensor, high: torch.Tensor) -> Target:
        # Copied, since the reference may return a buffer that it uses again.
        return Target(name, low.clone(), high.clone(), allowance, known.get(name))

    return Expected(
        outputs=list(map(target, names, native.outputs, precise.outputs)),
        written={name: target(f"`{name}`", low, precise.operands[name]) for name, low in written.items()},
        in_place=all(
            any(overlap(address_range(output), address_range(tensor)) for tensor in written.values())
            for output in native.outputs
        ),
        random=random,
    )


def _answer(problem: Problem, values: Mapping[str, torch.Tensor], dtypes: Mapping[torch.dtype, torch.dtype]) -> _Answer:
    copies = {
        name: tensor.to(dtypes.get(tensor.dtype, tensor.dtype), memory_format=torch.contiguous_format, copy=True)
        for name, tensor in values.items()
    }
    versions = {name: tensor._version for name, tensor in copies.items()}
    outputs = results_of(problem.bind(problem.operator.reference, copies)())
    written = {
        name: tensor
        for name, tensor in copies.items()
        if not dtypes and (tensor._version != versions[name] or not torch.equal(bits(tensor), bits(values[name])))
    }
    return _Answer(outputs, written, copies)


def _precise_answer(problem: Problem, values: Mapping[str, torch.Tensor], native: _Answer) -> _Answer:
    """The answer from wider inputs, or the native one where the reference does not take them."""
    if not any(tensor.dtype in _HIGHER for tensor in values.values()):
        return native
    try:
        precise = _answer(problem, values, _HIGHER)
    except Exception:
        return native
    fits = [output.shape for output in precise.outputs] == [output.shape for output in native.outputs]
    return precise if fits else native


@contextmanager
def _tensor_cores() -> Iterator[None]:
    """Let the reference round as TF32 does, which is what `tl.dot` gives a float32 kernel by default."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def _random_state(device: torch.device) -> bytes:
    state = torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()
    return bytes(state.numpy())
