"""Whether an exception is one that an impl's author meant."""

import ast
import dis
import inspect
import linecache
import sys
from types import TracebackType

_LIBRARIES = {"einops", "numpy", "stridewatch_runners", "torch", "triton", *sys.stdlib_module_names}
_CHECKS = {"_assert", "_check", "_check_index", "_check_not_implemented", "_check_type", "_check_value"}


def is_deliberate(error: BaseException) -> bool:
    """The author's own `raise` or `assert`, `torch._check`, `tl.static_assert`, or a check in an extension's C++."""
    if _is_static_assertion(error):
        return True
    steps, step = [], error.__traceback__
    while step:
        if step.tb_frame.f_code.co_name != "__torch_function__":
            steps.append(step)
        step = step.tb_next
    if not steps or not isinstance(error, Exception):
        return False
    last = steps[-1]
    raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    theirs = [step for step in steps if _package(step.tb_frame.f_globals.get("__name__")) not in _LIBRARIES]
    if raised:
        return last in theirs or any(step.tb_frame.f_code.co_name in _CHECKS for step in steps[-3:])
    # C++ raised it. With none of the author's Python on the way, the impl is itself that C++.
    return isinstance(error, RuntimeError | ValueError) and (not theirs or _is_extension(_callee(theirs[-1])))


def _is_static_assertion(error: BaseException | None) -> bool:
    """One in a kernel's helper comes wrapped in the kernel's own compilation error."""
    return error is not None and (
        type(error).__name__ == "CompileTimeAssertionFailure" or _is_static_assertion(error.__cause__)
    )


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _is_extension(function: object) -> bool:
    module = getattr(function, "__module__", None) or "builtins"
    if module.startswith("torch._ops."):
        return module not in ("torch._ops.aten", "torch._ops.prims")
    return _package(module) not in _LIBRARIES and not hasattr(function, "__code__") and not inspect.isclass(function)


def _callee(step: TracebackType) -> object:
    """What the line that failed was calling, if it names that with no more than dots."""
    frame, at = step.tb_frame, inspect.getframeinfo(step, 0).positions
    if at is None or at.lineno is None:
        return None
    lines = [line.encode() for line in linecache.getlines(frame.f_code.co_filename)[at.lineno - 1 : at.end_lineno]]
    try:
        lines[-1] = lines[-1][: at.end_col_offset]
        call = ast.parse(b"(" + b"".join(lines)[at.col_offset :] + b")", mode="eval").body
        first, *rest = ast.unparse(call.func).split(".")  # type: ignore[attr-defined]
        found = {**frame.f_globals, **frame.f_locals}[first]
        for name in rest:
            found = getattr(found, name)
    except Exception:
        return None
    return found
