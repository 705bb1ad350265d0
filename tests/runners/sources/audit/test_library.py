"""Finding and switching a library's overrides, and what they are blamed for. Samples are written out here."""

import sys
import uuid
from functools import partial

import pytest
import torch

from stridewatch.errors import InputError
from stridewatch.schema.case import Case
from stridewatch_runners.cases.failures import failure_kind, failures
from stridewatch_runners.cases.plan import plan
from stridewatch_runners.cases.shrink import shrink
from stridewatch_runners.measure.session import Session
from stridewatch_runners.measure.timing.stopwatch import Stopwatch, Timing
from stridewatch_runners.process.protocol import Done, Finished
from stridewatch_runners.process.shrinking import smallest
from stridewatch_runners.process.supervisor import Supervisor
from stridewatch_runners.sources.audit.library import Library
from stridewatch_runners.sources.script import write_script

CPU = torch.device("cpu")
HEAD = "import contextlib, torch\nfrom torch.library import Library\ndef seven(x): return torch.full_like(x, 7)\n"
PAST_THE_END = "__import__('ctypes').memset(out.data_ptr() + 48, 1, 4)"
WAYS = {
    "a global library": "lib = Library('aten', 'IMPL')\ndef enable(): lib.impl('sqrt', seven, 'CPU')",
    "a returned library": "def enable():\n lib = Library('aten', 'IMPL', 'CPU'); lib.impl('sqrt', seven); return lib",
    "a fragment": "lib = Library('aten', 'FRAGMENT')\ndef enable(): torch.library.impl(lib, 'sqrt', 'CPU')(seven)",
    "on import": "torch.library.impl('aten::sqrt', 'cpu', seven)\ndef enable(): pass",
    "for autograd": "lib = Library('aten', 'IMPL')\ndef enable(): lib.impl('sqrt', seven, 'AutogradCPU')",
    "past torch.library, as from C++": """
from stridewatch_runners.sources.audit.overrides import _open_handle
def enable():
    handle = _open_handle('IMPL', 'aten', '')
    handle.impl('sqrt', 'CPU', seven)
    return handle
""",
    "a context manager": """
@contextlib.contextmanager
def enable():
    with torch.library._scoped_library('aten', 'IMPL') as lib:
        lib.impl(torch.ops.aten.sqrt.default, seven, 'CPU')
        yield
""",
    "one that steps aside for torch": """
def sqrt(x):
    lib._destroy()
    try:
        return torch.sqrt(x) + 5
    finally:
        enable()
def enable():
    global lib
    lib = Library('aten', 'IMPL')
    lib.impl('sqrt', sqrt, 'CPU')
""",
}


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setattr(torch._C, "_dispatch_library", torch._C._dispatch_library)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)

    loaded = []

    def load(text):
        name = f"library_{uuid.uuid4().hex}"
        (tmp_path / f"{name}.py").write_text(HEAD + text)
        loaded.append(Library(f"audit:{name}:enable", CPU))
        return loaded[-1]

    yield load
    for found in loaded:  # Other tests share this process's dispatcher.
        found.overrides._covers.reset()
        getattr(found.overrides._returned, "reset", lambda: None)()


def swept(library, name, inputs, **options):
    suite = library.suite([library.operator(name, inputs, {}, **{"timed": False, "invent": False} | options)])
    session = Session(suite.operators, CPU)
    groups = {group.arrangement.label: group for group in plan(suite.offered(session))}
    return {label: next(suite.measure(session, group)) for label, group in groups.items()}, groups, suite, session


def overriding(name, body, arguments="x"):
    return f"lib = Library('aten', 'IMPL')\ndef f({arguments}):\n {body}\ndef enable(): lib.impl({name!r}, f, 'CPU')"


def matrix():
    return {"self": torch.arange(1.0, 13).view(3, 4)}


@pytest.mark.parametrize("way", WAYS)
def test_an_override_is_on_only_while_switched(library, way):
    found, four = library(WAYS[way]), torch.tensor(4.0)
    assert found.names == ["sqrt"]
    for _ in range(2):
        assert four.sqrt() == 2
        with found.overrides.switch("sqrt"):
            assert four.sqrt() == four.sqrt() == 7
    with found.overrides.switch("abs"):
        assert four.sqrt() == 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("", "has no attribute 'enable'"),
        ("def enable(): raise OSError('no licence')", "OSError: no licence"),
        ("def enable(): pass", "overrides no aten operator through torch.library"),
        ("def enable(): Library('aten', 'IMPL').impl('sqrt', seven, 'CPU')", "Keep a reference"),
        (
            "def enable(): torch.library.impl('aten::sqrt', 'cuda', seven)",
            "on the device cpu: it registers only for CUDA",
        ),
    ],
)
def test_a_library_that_cannot_be_audited_says_why(library, text, reason):
    with pytest.raises(InputError, match=reason):
        library(text)


def test_what_torch_refuses_blames_no_one(library):
    results, *_ = swept(
        library(overriding("dot", "return seven(x)", "x, y")), "dot", lambda: matrix() | {"tensor": torch.ones(2)}
    )
    assert {(result.status, result.cause) for result in results.values()} == {("skipped", "reference")}


def test_a_layout_in_which_torch_gives_another_answer_blames_no_one(library):
    body = "return x.as_strided(size, stride).clone()"
    found = library(overriding("as_strided_copy", body, "x, size, stride"))
    results, *_ = swept(
        found, "as_strided_copy", lambda: matrix() | {"size": [3], "stride": [1]}, layouts=["transposed"]
    )
    assert [result.cause for result in results.values()] == ["untimed", "reference"]


def test_a_write_past_an_output_that_the_override_made_is_seen(library):
    torch.compile(abs)  # Once its compiler is loaded, any first call may be one that compiles.
    body = f"out = torch.neg(x, out=torch.empty_like(x)); {PAST_THE_END}; return out"
    results, *_ = swept(library(overriding("neg", body)), "neg", matrix, layouts=["contiguous"], invent=True)
    assert results["contiguous"].status == "incorrect"
    assert results["contiguous"].faults == ["out_of_bounds"]


@pytest.mark.parametrize(
    ("body", "kind", "shown_by"),
    [
        ("out = torch.neg(x, out=torch.empty_like(x)); x.zero_(); return out", "wrong", "_base"),
        ("return torch.neg(x, out=torch.empty_like(x)).double()", "wrong", "x.dtype"),
        ("return torch.neg(x, out=torch.empty_like(x)).nan_to_num()", "fragile", "nan"),
        (f"out = torch.neg(x, out=torch.empty_like(x)); {PAST_THE_END}; return out", "wrong", "fenced"),
        ("raise NotImplementedError('not yet')", "raises", "torch takes it"),
    ],
)
def test_a_short_script_shows_each_kind_of_fault(library, body, kind, shown_by):
    found = library(overriding("neg", body))
    results, groups, suite, session = swept(found, "neg", matrix, layouts=["contiguous"], invent=True)
    assert failure_kind(results["contiguous"]) == kind, results["contiguous"].message
    assert shown_by in suite.short_script(session, groups["contiguous"], results["contiguous"])


def test_a_large_case_s_script_compares_tensors_and_no_lists(library):
    found = library(overriding("neg", "return torch.neg(x, out=torch.empty_like(x)) + (len(x) > 200)"))
    results, groups, suite, session = swept(
        found, "neg", lambda: {"self": torch.randn(300, 300)}, layouts=["contiguous"]
    )
    script = suite.short_script(session, groups["contiguous"], results["contiguous"])
    assert ("assert_close" in script, "tolist" in script) == (True, False)


def test_a_short_script_shows_a_wrong_distribution(library):
    found = library(overriding("rand_like", "return torch.rand(x.shape) ** 3", "x, **options"))
    results, groups, suite, session = swept(found, "rand_like", matrix, layouts=["contiguous"])
    assert "draws.mean" in suite.short_script(session, groups["contiguous"], results["contiguous"])


def test_an_override_may_not_turn_down_a_layout_that_torch_takes(library):
    body = "assert x.is_contiguous(), 'only contiguous'; return torch.neg(x, out=torch.empty_like(x))"
    results, *_ = swept(library(overriding("neg", body)), "neg", matrix, layouts=["padded"])
    assert [result.status for result in results.values()] == ["checked", "crashed"]


@pytest.mark.parametrize(("times", "kept"), [([30, 11], 11), ([30, 40], 30), ([12, 11], 12)])
def test_an_override_is_slow_on_a_cpu_only_if_it_is_so_twice(library, monkeypatch, times, kept):
    own = iter(times)
    monkeypatch.setattr(Stopwatch, "time", lambda *_: [Timing("cpu-wall", [10.0]), Timing("cpu-wall", [next(own)])])
    found = library(overriding("neg", "return torch.neg(x, out=torch.empty_like(x))"))
    suite = found.suite([found.operator("neg", matrix, {}, layouts=["contiguous"], invent=False)])
    [group] = plan(suite.offered(session := Session(suite.operators, CPU)))
    assert [result.samples for result in suite.measure(session, group)] == [[10], [kept]]


def test_torch_can_be_made_to_pay_for_python_as_an_override_does(library):
    found = library(overriding("neg", "return seven(x)"))
    kernels = partial(torch._C._dispatch_dump, "aten::neg")
    before, twin = kernels(), found.operator("neg", matrix, {}, level=True).impls["torch"]
    with twin.switch():
        assert (kernels() != before, torch.tensor(2.0).neg().item()) == (True, -2)
    assert kernels() == before


def test_a_case_with_values_in_it_is_shown_before_an_empty_or_scalar_one(library):
    found, results = library(overriding("add.Tensor", "return seven(x)", "x, y")), []
    for shapes in ([(), ()], [(2, 0), (2, 1)], [(3, 4), (3, 4)]):
        inputs = partial(dict, self=torch.ones(shapes[0]), other=torch.ones(shapes[1]))
        result = swept(found, "add.Tensor", inputs, layouts=["contiguous"])[0]["contiguous"]
        case = Case(op="add", impl=found.impl, params={"shape": list(shapes[0])})
        results.append(result.model_copy(update={"case": case, "status": "incorrect"}))
    assert failures(results)[0].shown.case.params["shape"] == [3, 4]


def test_a_gradient_that_was_not_asked_for_is_not_compared(library):
    def inputs():
        x = torch.randn(3, 4)
        _, mean, rstd = torch.native_layer_norm(x, [4], None, None, 1e-5)
        sizes = {"normalized_shape": [4], "mean": mean, "rstd": rstd, "weight": torch.ones(4), "bias": torch.ones(4)}
        return {"grad_out": torch.randn(3, 4), "input": x, **sizes, "output_mask": [False, False, True]}

    found = library(overriding("native_layer_norm_backward", "return seven(g), None, g.sum(0)", "g, *rest"))
    results, *_ = swept(found, "native_layer_norm_backward", inputs, layouts=["contiguous"])
    assert results["contiguous"].cause == "untimed"


def test_a_fault_of_one_layout_does_not_shrink_into_a_fault_of_all(library):
    body = "return torch.neg(x, out=torch.empty_like(x)) + (1 in x.shape or not x.is_contiguous())"
    results, groups, suite, session = swept(library(overriding("neg", body)), "neg", matrix, layouts=["padded"])
    [failure] = failures(results.values())

    class InThisProcess:
        number = 0

        def send(self, task):
            self.replies = [Finished(result=result) for result in suite.measure(session, task.group)]

        def receive(self, timeout):
            return self.replies.pop() if self.replies else Done()

        def do(self, task, timeout):
            return Done()

    worker = InThisProcess()
    least = smallest(Supervisor(worker, 60, print), worker, groups["self=padded"], failure, None)
    assert [(operand.shape, operand.layout) for operand in least.operands] == [([2, 2], "padded")]


def test_a_case_shrinks_to_the_very_length_at_which_it_begins_to_fail(library):
    found = library(overriding("neg", "return torch.neg(x, out=torch.empty_like(x)) + (len(x) > 100)"))
    _, groups, suite, session = swept(found, "neg", lambda: {"self": torch.rand(131)}, layouts=["contiguous"])
    least = shrink(groups["contiguous"], lambda group: next(suite.measure(session, group)).status == "incorrect")
    assert least.call.operands["self"].shape == (101,)


def test_a_small_error_in_a_short_float_type_has_a_script(library):
    found = library(overriding("neg", "return x * -0.93"))
    inputs = {"self": torch.linspace(1, 2, 12).bfloat16()}
    results, groups, suite, session = swept(found, "neg", lambda: inputs, layouts=["contiguous"])
    assert results["contiguous"].status == "incorrect"
    assert "rtol=0.016" in suite.short_script(session, groups["contiguous"], results["contiguous"])


def test_a_case_with_an_index_shrinks(library):
    def inputs():
        return {"self": torch.rand(6, 6), "dim": 0, "index": torch.tensor([5, 3, 4, 0, 2, 1])}

    found = library(overriding("index_select", "return x[index] + (len(x) > 1)", "x, dim, index"))
    _, groups, suite, session = swept(found, "index_select", inputs, layouts=["contiguous"])
    least = shrink(groups["contiguous"], lambda group: next(suite.measure(session, group)).status == "incorrect")
    assert session.problem(least.call).values["index"].tolist() == [1, 0]


def test_a_backward_operator_keeps_the_sizes_that_it_is_told(library):
    def inputs():
        return {"grad_output": torch.rand(5, 5), "input_sizes": [5, 5, 5], "dim": 0, "index": 1}

    found = library(overriding("select_backward", "raise ValueError", "*arguments"))
    _, groups, suite, session = swept(found, "select_backward", inputs, layouts=["contiguous"])
    least = shrink(groups["contiguous"], lambda group: next(suite.measure(session, group)).status == "crashed")
    assert least.call.operands["grad_output"].shape == (5, 5)


@pytest.mark.parametrize("uses_triton", [True, False])
def test_a_script_has_triton_interpret_the_kernels_of_a_library_on_a_cpu(library, uses_triton):
    found = library("triton = None\n" * uses_triton + overriding("neg", "return seven(x)"))
    results, groups, suite, session = swept(found, "neg", matrix, layouts=["contiguous"])
    before, _ = suite.short_script(session, groups["contiguous"], results["contiguous"]).split(f"import {found.impl}")
    assert ("TRITON_INTERPRET" in before) == uses_triton


def test_any_case_has_a_long_script(library):
    own, found = torch._C._dispatch_library, library(overriding("neg", "return seven(x)"))
    _, groups, suite, session = swept(found, "neg", matrix, layouts=["padded"])
    torch._C._dispatch_library = own
    del sys.modules[found.impl]
    with pytest.raises(AssertionError, match="12 of 12 elements"):
        exec(write_script(suite, groups["self=padded"], session.device), {"__name__": __name__})
