"""Conventions for a case's parameters, and how a case is spelled for people.

The parameter `layout` is `contiguous`, or names the operands that are not: `input=transposed`,
`input=padded,source=padded`, or `all=padded`.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

from stridewatch.patterns import spell

if TYPE_CHECKING:
    from stridewatch.schema.case import Case

T = TypeVar("T")

CONTIGUOUS = "contiguous"
OWN_STRIDES = "all=given"
_ARRANGEMENTS = frozenset({"layout", "layouts", "strides", "dim", "dims", "axis", "perm", "permutation"})


def once_a_case(compute: Callable[["Case"], T]) -> Callable[["Case"], T]:
    """Keep a function's answer on the case, as its id is kept. The service shares cases between a suite's runs."""
    name = f"_{compute.__name__}"

    @wraps(compute)
    def kept(case: "Case") -> T:
        answers: dict[str, T] = case.__dict__
        if name not in answers:
            answers[name] = compute(case)
        return answers[name]

    return kept


def is_arrangement(name: str) -> bool:
    """Whether a parameter changes only the order in which the same bytes are visited."""
    return name in _ARRANGEMENTS or name.endswith("_layout")


def layout_label(layouts: Mapping[str, str]) -> str:
    """The `layout` parameter for these operands' layouts."""
    return ",".join(f"{name}={layout}" for name, layout in layouts.items() if layout != CONTIGUOUS) or CONTIGUOUS


def operand_layouts(case: "Case") -> dict[str, str]:
    """The operands that are not contiguous, with their layouts. A bare layout name stands for `all`."""
    label = case.params.get("layout", CONTIGUOUS)
    if isinstance(label, dict):
        pairs = [(name, spell(layout)) for name, layout in label.items()]
    else:
        parts = label.split(",") if isinstance(label, str) and "=" in label else [spell(label)]
        pairs = [(name or "all", layout) for name, _, layout in (part.rpartition("=") for part in parts)]
    return {name: layout for name, layout in pairs if layout != CONTIGUOUS}


def describe_params(params: Mapping[str, Any]) -> str:
    """Parameters in a few words: `4096x4096, float16, dim 0, input transposed`."""
    first = {"shape": 0, "dtype": 1, "layout": 3}
    return ", ".join(_describe(name, params[name]) for name in sorted(params, key=lambda n: (first.get(n, 2), n)))


@once_a_case
def describe_case(case: "Case") -> str:
    """A case in a few words: `index_add [triton] (4096x4096, float16, dim 0, contiguous)`."""
    params = describe_params(case.params)
    return f"{case.op} [{case.impl}]" + (f" ({params})" if params else "")


def _describe(name: str, value: Any) -> str:
    if name == "shape" and value and isinstance(value, list | tuple) and all(isinstance(n, int) for n in value):
        return "x".join(map(str, value))
    if name in ("dtype", "layout") and isinstance(value, str):
        return value.replace("=", " ").replace(",", ", ")
    return f"{name} {spell(value)}"
