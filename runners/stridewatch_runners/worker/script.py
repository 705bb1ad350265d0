"""Writes one case as a script that needs torch and the code under test, and nothing of Stridewatch."""

import ast
import textwrap
from dataclasses import asdict
from importlib import resources
from importlib.util import decode_source
from pprint import pformat

import torch

from stridewatch.cases import describe_case
from stridewatch.errors import InputError
from stridewatch_runners.layouts.sweep import resolve
from stridewatch_runners.problem import SEED
from stridewatch_runners.protocol import Group
from stridewatch_runners.worker.faults import describe_error
from stridewatch_runners.worker.session import Session
from stridewatch_runners.worker.trial import CALLS

_STAND_IN = "types.SimpleNamespace(Operator=lambda name, **fields: types.SimpleNamespace(name=name, **fields))"
# On a CPU the script imports Triton in its interpreter, and then reports no times.
_INTERPRET = 'os.environ.setdefault("TRITON_INTERPRET", "1")'


def write_script(session: Session, group: Group) -> str:
    """The suite's own text, then the case's settings, then the code that lays it out, checks it and times it."""
    [impl] = group.impls
    text = decode_source(session.suite.path.read_bytes())
    statements = ast.parse(text).body
    own = impl in session.suite.operators[group.operator].impls
    case = [
        "# Strides and offsets count elements.",
        f"IMPL = OPERATOR.impls[{impl!r}]" if own else "IMPL = OPERATOR.reference",
        *(
            f"{name} = {pformat(value, width=110, sort_dicts=False)}"
            for name, value in _settings(session, group).items()
        ),
        resources.files(__package__).joinpath("script.py.txt").read_text(),
    ]
    return "\n".join(
        [
            f"# {describe_case(group.case(impl))!r}",
            f"# Written with torch {torch.__version__}. It exits with an error if the result is wrong.",
            *(ast.unparse(node) for node in statements if _is_future(node)),
            "import os\nimport types\n",
            *([_INTERPRET] if session.device.type == "cpu" else []),
            f"stridewatch = {_STAND_IN}\n",
            _without_stridewatch(text, statements).strip(),
            "\n\ndef reproduce_the_case(OPERATOR):",
            textwrap.indent("\n".join(case), "    "),
            f"\nreproduce_the_case({session.suite.expressions[group.operator]})\n",
        ]
    )


def _settings(session: Session, group: Group) -> dict[str, object]:
    try:
        point = session.point(group)
        problem, expected = point.problem, point.expected
    except Exception as error:
        raise InputError(f"the reference fails on this case: {' '.join(describe_error(error).split())}") from None
    geometries = resolve(group.layouts, problem.specs) or {}
    return {
        "DEVICE": problem.device.type,
        "SEED": SEED,
        "POINT": group.point,
        "OPERANDS": {name: asdict(geometry) for name, geometry in geometries.items()},
        "WRITTEN": list(expected.written),
        "MAY_CHANGE": sorted(problem.mutable - set(expected.written)),
        "DIFFERENTIABLE": problem.differentiable if group.backward else [],
        "RTOL": max((target.rtol for target in expected.targets), default=0.0),
        "ATOL": float(f"{max((target.atol for target in expected.targets), default=0.0):.2g}"),
        "CALLS": CALLS + 1,
    }


def _without_stridewatch(text: str, statements: list[ast.stmt]) -> str:
    lines = text.split("\n")
    for node in reversed(statements):
        if (replacement := _replacement(node)) is not None:
            lines[node.lineno - 1 : node.end_lineno] = replacement
    return "\n".join(lines)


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
