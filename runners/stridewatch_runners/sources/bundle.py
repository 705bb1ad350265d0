"""The source of some of this project's functions and of all that they use, as text that runs without it."""

import ast
import importlib
import inspect
from collections.abc import Callable
from functools import cache


def bundle(*roots: Callable[..., object]) -> str:
    """Each definition comes after those that it uses. All share one scope, so no two may have one name."""
    texts: dict[str, str] = {}
    seen, imports = set(), set()

    def add(module: str, name: str) -> None:
        lines, definitions = _read(module)
        if (node := definitions.get(name)) is None or (module, name) in seen:
            return
        seen.add((module, name))
        if not isinstance(node, ast.Import | ast.ImportFrom):
            for used in dict.fromkeys(inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)):
                add(module, used)
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            assert name not in texts, f"`{name}` in {module} has a namesake"
            texts[name] = "\n".join(["", *lines[first - 1 : node.end_lineno], ""])
        elif (home := getattr(node, "module", "")).startswith("stridewatch"):
            add(home, name)
        else:
            imports.add(ast.unparse(node))

    for root in roots:
        add(root.__module__, root.__name__)
    return "\n".join([*sorted(imports), *texts.values()])


@cache
def _read(module: str) -> tuple[list[str], dict[str, ast.stmt]]:
    """A module's lines, and the statement that binds each of its names."""
    source = inspect.getsource(importlib.import_module(module))
    definitions: dict[str, ast.stmt] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            definitions |= {alias.asname or alias.name: node for alias in node.names}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            definitions[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            definitions[ast.unparse(node.target)] = node
        elif isinstance(node, ast.Assign):
            definitions |= {name.id: node for name in ast.walk(node.targets[0]) if isinstance(name, ast.Name)}
    return source.split("\n"), definitions
