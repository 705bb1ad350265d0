"""Triton kernels that work straight on strides, and the built-in suites.

Triton decides between compiling and interpreting when it is first imported, so the kernels load on first use. That
leaves a caller free to set TRITON_INTERPRET after importing this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["check_indices", "index_add", "index_add_", "index_select", "mul", "permute"]

if TYPE_CHECKING:
    from stridewatch_kernels.ops.bounds import check_indices
    from stridewatch_kernels.ops.index_add import index_add, index_add_
    from stridewatch_kernels.ops.index_select import index_select
    from stridewatch_kernels.ops.mul import mul
    from stridewatch_kernels.ops.permute import permute
else:
    _HOMES = {
        "check_indices": "ops.bounds",
        "index_add": "ops.index_add",
        "index_add_": "ops.index_add",
        "index_select": "ops.index_select",
        "mul": "ops.mul",
        "permute": "ops.permute",
    }

    def __getattr__(name: str) -> object:
        if name == "permute_first":
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "permute_first"]
