"""Hears the calls that come into a package from outside it.

A function's code is swapped for a stub, and the function stays the same object. So it is heard under every name that
it has, in a registry too, and from outside any decorator that guards it.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from stridewatch_runners.capture.inside.imports import ImportWatcher

_STUB_FILE = "<stridewatch>"
_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# Stubs find their hooks here, by a path that torch.compile can follow.
HOOKS = SimpleNamespace()

Listener = Callable[[str, Callable[..., Any], Sequence[Any], Mapping[str, Any]], None]
"""Takes the package, what to call in order to make the call again, and its arguments."""


class Interceptor:
    def __init__(self, packages: Sequence[str], listener: Listener) -> None:
        self._packages, self._listener = packages, listener
        self.listening = False
        self.watcher = ImportWatcher(lambda name: self.package_of(name) is not None, self._scan)

    def package_of(self, module: object) -> str | None:
        """Tests that lie within a package are no part of it."""
        if not isinstance(module, str):
            return None
        package = next((name for name in self._packages if f"{module}.".startswith(f"{name}.")), None)
        return None if package is None or _is_test(module.removeprefix(package)) else package

    def _scan(self, module: ModuleType) -> None:
        for value in list(vars(module).values()):
            if isinstance(value, FunctionType):
                self._intercept(value, lambda args, function=value: (function, args))
            elif isinstance(value, type):
                for function, entry in _methods(value) if self.package_of(value.__module__) else ():
                    self._intercept(function, entry)
            elif type(value).__name__ == "CustomOpDef":
                self._intercept(value._init_fn, lambda args, operator=value: (operator, args))

    def _intercept(self, function: FunctionType, entry: Callable[..., tuple[Any, Sequence[Any]]]) -> None:
        code, package = function.__code__, self.package_of(function.__module__)
        if package is None or code.co_filename == _STUB_FILE or code.co_flags & _NOT_PLAIN:
            return
        original = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        for name in ("__kwdefaults__", "__annotations__", "__qualname__", "__module__", "__doc__", "__dict__"):
            setattr(original, name, dict(value) if isinstance(value := getattr(function, name), dict) else value)

        def hook(args: Sequence[Any], kwargs: Mapping[str, Any]) -> FunctionType:
            torch = sys.modules.get("torch")
            if self.listening and torch and not torch.compiler.is_compiling() and self._comes_from_outside():
                self._listener(package, *entry(args), kwargs)
            return original

        # What reads a function's signature or source is led to the original.
        vars(function).setdefault("__signature__", inspect.signature(function))
        vars(function).setdefault("__wrapped__", original)
        setattr(HOOKS, name := f"hook{len(vars(HOOKS))}", hook)
        stub = _stub(name, len(code.co_freevars))
        function.__code__ = stub.replace(co_name=code.co_name, co_qualname=code.co_qualname)

    def _comes_from_outside(self) -> bool:
        frame: FrameType | None = sys._getframe(3)
        while frame is not None and not _is_test(str(module := frame.f_globals.get("__name__"))):
            if frame.f_code.co_filename == _STUB_FILE or self.package_of(module):
                return False
            frame = frame.f_back
        return True


def _is_test(module: str) -> bool:
    parts = module.split(".")
    return "tests" in parts or parts[-1] == "conftest" or parts[-1].startswith("test_") or parts[-1].endswith("_test")


def _methods(owner: type) -> Iterator[tuple[FunctionType, Callable[..., tuple[Any, Sequence[Any]]]]]:
    """Each with what turns its arguments into a call that can be made again."""
    differentiable = any(base.__module__ == "torch.autograd.function" for base in owner.__mro__)
    for name, member in vars(owner).items():
        function = getattr(member, "__func__", None) if isinstance(member, staticmethod | classmethod) else member
        if not isinstance(function, FunctionType) or (name.startswith("_") and name != "__call__"):
            continue
        if not differentiable:
            yield function, lambda args, function=function: (function, args)
        elif name == "forward":
            yield function, lambda args: _applied(owner, args)


def _applied(owner: Any, args: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """An autograd Function's `forward` may take a context, which knows the subclass that was applied."""
    subclass = getattr(type(args[0]), "_forward_cls", None) if args else None
    return (subclass.apply, args[1:]) if subclass else (owner.apply, args)


def _stub(hook: str, cells: int) -> CodeType:
    """A function's new code must use as many variables of its closure as the old."""
    names = "".join(f"cell{number}, " for number in range(cells))
    source = f"""
def outer({names}):
    def stub(*args, **kwargs):
        if False: [{names}]
        from {__name__} import HOOKS
        return HOOKS.{hook}(args, kwargs)(*args, **kwargs)
    return stub
"""
    scope: dict[str, Any] = {}
    exec(compile(source, _STUB_FILE, "exec"), scope)
    code: CodeType = scope["outer"](*range(cells)).__code__
    return code
