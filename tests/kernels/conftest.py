"""Without a GPU, these tests run the kernels in Triton's interpreter."""

import os
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch

_ENVIRONMENT = {} if torch.cuda.is_available() else {"TRITON_INTERPRET": "1"}

# Triton reads the variable as it is imported. It is set no longer than that, or other tests' processes would get it.
with patch.dict(os.environ, _ENVIRONMENT):
    pytest.importorskip("triton")
    from triton.runtime import interpreter

    import stridewatch_kernels.permute_first.kernel
    from tests.kernels.support import forget_plans

    for name in stridewatch_kernels.__all__:
        getattr(stridewatch_kernels, name)


@pytest.fixture(autouse=True, scope="module")
def _interpret_without_a_gpu():
    """Spare the interpreter two chores that take most of its time and change no result.

    It works out integer overflow for asserts that only debug mode makes, and at every call of a device function it
    patches `triton.language` again, as the launch has already done.
    """
    call, builder = interpreter.InterpretedFunction.__call__, interpreter.interpreter_builder

    def quick_call(self, *args, **kwargs):
        ours = self.fn.__module__.startswith("stridewatch_kernels")
        return self.rewrite()(*args, **kwargs) if ours else call(self, *args, **kwargs)

    with (
        patch.dict(os.environ, _ENVIRONMENT),
        patch.object(builder, "options", replace(builder.options, sanitize_overflow=False)),
        patch.object(interpreter.InterpretedFunction, "__call__", quick_call),
    ):
        yield


@pytest.fixture
def inverting(monkeypatch):
    """Have index_add treat small problems as it does large ones, which the interpreter would take too long over."""
    monkeypatch.setattr("stridewatch_kernels.operators.index_add.plan.SMALL", 0)
    forget_plans()
    yield
    forget_plans()


@pytest.fixture(params=["as planned", "inverting"])
def either_method(request):
    if request.param == "inverting":
        request.getfixturevalue("inverting")
