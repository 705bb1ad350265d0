"""Converting between stored elements and the types that arithmetic is done in."""

import struct

import torch
import triton.language as tl

from stridewatch_kernels.shared.launch import INTERPRETED, jit

# The interpreter's own bfloat16 conversions do not round to nearest.
_EMULATE_BFLOAT16 = tl.constexpr(INTERPRETED)


ARITHMETIC = {
    torch.bool: tl.int1,
    torch.int8: tl.int8,
    torch.int16: tl.int16,
    torch.int32: tl.int32,
    torch.int64: tl.int64,
    torch.uint8: tl.uint8,
    torch.uint16: tl.uint16,
    torch.uint32: tl.uint32,
    torch.uint64: tl.uint64,
    torch.float16: tl.float16,
    torch.bfloat16: tl.bfloat16,
    torch.float32: tl.float32,
    torch.float64: tl.float64,
}


def scalar_bits(value: complex, dtype: torch.dtype) -> int:
    """Pack a Python number for `unpack_scalar`. Triton would round a float argument to 32 bits."""
    if dtype.is_complex:
        return int(torch.tensor(value, dtype=torch.complex64, device="cpu").view(torch.int64))
    if dtype.is_floating_point:
        return int(struct.unpack("q", struct.pack("d", value.real))[0])
    if dtype == torch.bool:
        return int(bool(value))
    return (int(value.real) + 2**63) % 2**64 - 2**63


@jit
def unpack_scalar(scalar: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """The number that `scalar_bits` packed, in the type that `widen` gives for dtype."""
    value = scalar.to(tl.int64)
    if dtype.is_floating():
        value = value.to(tl.float64, bitcast=True)
    return widen(value, dtype)


@jit
def widen(value: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """Convert to the type that arithmetic on dtype is done in: 32 bits wide at least."""
    if _EMULATE_BFLOAT16 and value.dtype == tl.bfloat16:
        value = (value.to(tl.uint16, bitcast=True).to(tl.uint32) << 16).to(tl.float32, bitcast=True)
    if dtype.primitive_bitwidth >= 32:
        value = value.to(dtype)
    elif dtype.is_floating():
        value = value.to(tl.float32)
    else:
        value = value.to(tl.int32)
    return value


@jit
def narrow(value: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """Round a result of `widen` to dtype."""
    if _EMULATE_BFLOAT16 and dtype == tl.bfloat16:
        bits = value.to(tl.uint32, bitcast=True)
        bits = tl.where(value == value, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16, 0x7FC0)
        value = bits.to(tl.uint16).to(tl.bfloat16, bitcast=True)
    else:
        value = value.to(dtype)
    return value
