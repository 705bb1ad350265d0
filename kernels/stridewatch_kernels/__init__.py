"""Triton kernels that work straight on strides, and the built-in suites.

Triton decides between compiling and interpreting when it is first imported, so the kernels load on first use. That
leaves a caller free to set TRITON_INTERPRET after importing this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "check_indices",
    "cumsum",
    "index_add",
    "index_add_",
    "index_select",
    "layer_norm",
    "mul",
    "permute",
    "softmax",
    "sum",
]

if TYPE_CHECKING:
    from stridewatch_kernels.operators.cumsum.entry import cumsum
    from stridewatch_kernels.operators.index_add.entry import index_add, index_add_
    from stridewatch_kernels.operators.index_select.entry import index_select
    from stridewatch_kernels.operators.layer_norm.entry import layer_norm
    from stridewatch_kernels.operators.mul.entry import mul
    from stridewatch_kernels.operators.permute.entry import permute
    from stridewatch_kernels.operators.softmax.entry import softmax
    from stridewatch_kernels.operators.sum.entry import sum
    from stridewatch_kernels.shared.bounds import check_indices
else:

    def __getattr__(name: str) -> object:
        if name == "permute_first":
            return import_module(f"{__name__}.{name}")
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = "shared.bounds" if name == "check_indices" else f"operators.{name.removesuffix('_')}.entry"
        globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "permute_first"]
