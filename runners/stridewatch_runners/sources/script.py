"""Writes one case as a script that needs torch and the code under test, and nothing of Stridewatch."""

import ast
import textwrap
from pprint import pformat

import torch

from stridewatch.cases import describe_case
from stridewatch.operators import Operator
from stridewatch_runners.cases.case import Group
from stridewatch_runners.cases.sweep import resolve
from stridewatch_runners.measure.operands.making import make_with_other
from stridewatch_runners.measure.replay import replay
from stridewatch_runners.sources.bundle import bundle
from stridewatch_runners.sources.suite import Suite

_STAND_IN = "types.SimpleNamespace(Operator=lambda name, **fields: types.SimpleNamespace(name=name, **fields))"
# On a CPU the script imports Triton in its interpreter, and then reports no times.
_INTERPRET = 'os.environ.setdefault("TRITON_INTERPRET", "1")'


def write_script(suite: Suite, group: Group, device: torch.device, arch: int = 90) -> str:
    """The suite's own text, then the worker's own code for building, checking and timing, then the case."""
    call, [case] = group.call, group.cases
    text, operator = suite.code(call.operator)
    statements, lines = ast.parse(text).body, text.split("\n")
    for node in reversed(statements):
        if (replacement := _replacement(node)) is not None:
            lines[node.lineno - 1 : node.end_lineno] = replacement
    geometries = pformat(resolve(group.arrangement.layouts, call.operands), width=110, sort_dicts=False)
    body = [
        bundle(Operator, make_with_other, replay),
        "# Strides and offsets count elements.",
        f"geometries = {geometries}",
        f"operator, device = Operator(**vars(declared)), torch.device({str(device)!r})",
        f"problem = make_with_other(operator, operator.points[{call.point}], device, {call.backward}, {call.seed})",
        f"replay(problem.resized({call.sizes}), {case.impl!r}, geometries, arch={arch})",
    ]
    return "\n".join(
        [
            f"# {describe_case(case)!r}",
            f"# Written with torch {torch.__version__}. It exits with an error if the result is wrong.",
            *(ast.unparse(node) for node in statements if _is_future(node)),
            "import os\nimport types\n",
            *([_INTERPRET] if device.type == "cpu" else []),
            f"stridewatch = {_STAND_IN}\n",
            "\n".join(lines).strip(),
            "\n\ndef reproduce_the_case(declared):",
            textwrap.indent("\n".join(body), "    "),
            f"\n\nreproduce_the_case({operator})\n",
        ]
    )


def _replacement(node: ast.stmt) -> list[str] | None:
    """What stands for a statement in the script. None keeps it."""
    if _is_future(node) or (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"):
        return []
    if isinstance(node, ast.ImportFrom) and node.module in ("stridewatch", "stridewatch.operators"):
        return [f"{alias.asname or alias.name} = stridewatch.{alias.name}" for alias in node.names]
    if isinstance(node, ast.Import) and any(alias.name == "stridewatch" for alias in node.names):
        renamed = [f"{a.asname} = stridewatch" for a in node.names if a.name == "stridewatch" and a.asname]
        return renamed + [ast.unparse(ast.Import([alias])) for alias in node.names if alias.name != "stridewatch"]
    return None


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"
