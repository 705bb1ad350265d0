"""A failure of an override as a short script for a bug report. It is kept only if running it shows the failure."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import indent
from typing import Any, cast

import torch
from torch.utils._pytree import tree_leaves

from stridewatch.cases import describe_params
from stridewatch.operators import Operator
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Group
from stridewatch_runners.cases.failures import failure_kind
from stridewatch_runners.cases.sweep import resolve
from stridewatch_runners.measure.measuring import measure
from stridewatch_runners.measure.operands.functions import Switched
from stridewatch_runners.measure.operands.making import make_problem
from stridewatch_runners.measure.operands.memory import Memory
from stridewatch_runners.measure.operands.problem import Problem
from stridewatch_runners.measure.session import Session
from stridewatch_runners.sources.audit.aten import AtenCall, find_overload
from stridewatch_runners.sources.audit.overrides import Overrides
from stridewatch_runners.sources.audit.spelling import spell, spell_call, spell_tensor, variable
from stridewatch_runners.sources.bundle import bundle

_MOST_LITERAL, _LONGEST = (150, 1_200), 20_000
_SPARE = 8
_MOST_LISTED = 20_000
_LOOSE = 0.05
# Tighter and tighter, down to a few roundings.
_TIGHT = {torch.float16: (1e-2, 2e-3), torch.bfloat16: (_LOOSE, 0.016)}
_TIGHT_OTHERWISE = (1e-4, 1e-5)
_SAME = 'assert actual == expected, f"{actual}, where torch gives {expected}"'
_DRAWS = 2_000
_FENCES = """

def fenced(make):  # New tensors are cut from the pool, with room between them.
    def made(*args, **kwargs):
        x = make(*args, **kwargs)
        if x.device != pool.device or not x.numel():
            return x
        taken.append(slice(start := taken[-1].stop // 512 * 512 + 1024, start + x.nbytes))
        return pool[taken[-1]].view(x.dtype).as_strided(x.shape, x.stride()).copy_(x)

    return made


pool, taken = torch.full([2**24], 165, dtype=torch.uint8, device=first[0].device), [slice(512, 512)]
makers = {name: fenced(getattr(torch, name)) for name in ("empty", "empty_like", "zeros", "zeros_like")}"""
_FENCED_CALL = """with patch.multiple(torch, **makers):
    run(*second)
beside = [pool[at.start - 256 : at.start].tolist() + pool[at.stop : at.stop + 256].tolist() for at in taken]
assert all(set(each) == {165} for each in beside), "it wrote outside a tensor that it made\""""


@dataclass(frozen=True)
class Check:
    """A script compares `fact` of each tensor in `results`, by its `last` line. With none, it only makes the call.

    With `draws` its output is the mean and deviation of so many calls. A `fenced` one watches the tensors a call makes.
    """

    fact: str = ""
    last: str = ""
    results: str = "output"
    spare: int = 0
    draws: int = 0
    fenced: bool = False


def short_script(overrides: Overrides, session: Session, group: Group, result: Result) -> str:
    problem = session.problem(group.call)
    tensors = Memory(problem.values, resolve(group.arrangement.layouts, problem.specs)).tensors
    invented = result.cause == "fragile" and str(result.message).startswith("with ")
    if invented and "it crashes" not in str(result.message):
        tensors = _last_operands(session, group, problem)
    for check in _checks(problem, tensors, result, invented):
        for most in _MOST_LITERAL:
            before = _before(problem, tensors, group.arrangement.layouts, check, most)
            after = f"actual = run(*second)\n{check.last}" if check.last else "run(*second)"
            if check.fenced:
                before, after = f"from unittest.mock import patch\n\n{before}\n{_FENCES}", _FENCED_CALL
            heading = _heading(overrides, problem, result)
            script = "\n".join([heading, before, _switched_on(overrides, after, session.device), ""])
            # One that ends its process cannot be tried in this one.
            fatal, error = failure_kind(result) == "crashes", Exception if check == Check() else AssertionError
            if len(script) <= _LONGEST and (fatal or _shows(overrides, before, after, error)):
                return script
    return ""


def long_script_parts(overrides: Overrides, operator: Operator, device: torch.device) -> tuple[str, str]:
    """What the script of any suite needs: the operator as Python."""
    problem, [_, impl] = make_problem(operator, operator.points[0], device), operator.impls
    call = cast(AtenCall, problem.operator.reference)
    lines = [
        "import sys\nfrom math import inf, nan\n",
        bundle(Overrides, AtenCall),
        "\nsys.path.insert(0, '')",
        f"overrides = Overrides({overrides.module!r}, {overrides.attribute!r}, {device.type!r})",
        f"call = {call!r}\n\n\ndef overridden(**arguments):",
        "    with overrides.switch(call.name):\n        return call(**arguments)\n\n\ndef inputs(**params):",
    ]
    for name in problem.inputs:
        tracked = ".requires_grad_()" * (operator.backward and name in problem.differentiable)
        lines.append(f"    {variable(name)} = {spell_tensor(problem.values[name].contiguous(), most=20_000)}{tracked}")
    arguments = ", ".join(f"{name!r}: {spell(value)}" for name, value in _arguments(problem).items())
    options = f"impls={{{impl!r}: overridden}}, same_strides=True"
    declared = f"stridewatch.Operator({operator.name!r}, inputs=inputs, reference=call, {options})"
    return "\n".join([*lines, f"    return {{{arguments}}}"]), declared


def _checks(problem: Problem, tensors: Mapping[str, torch.Tensor], result: Result, invented: bool) -> Iterator[Check]:
    """Those that could show a failure of this kind, the plainest first."""
    names = ", ".join(map(variable, tensors))
    if result.status in ("crashed", "skipped") or invented:
        yield Check()
    if "of a new tensor" in str(result.message):
        yield Check(fenced=True)
    if result.cause == "fragile" and not invented:
        yield Check("x.stride()", _SAME) if not result.faults else Check(_sharing(names), _SAME)
    elif result.status == "incorrect" or invented:
        yield Check("(x.dtype, x.shape)", _SAME)
        memory = f"output, [x._base for x in [{names}]]"
        if torch.Tag.nondeterministic_seeded in find_overload(cast(AtenCall, problem.operator.reference).name).tags:
            yield Check("x.isnan().tolist()", _SAME, memory, _SPARE)
            # Six standard errors of the difference between two means.
            within = f"atol={6 * (2 / _DRAWS) ** 0.5:.2f} * torch.tensor(expected[1]).max().item()"
            yield Check("x.tolist()", f"torch.testing.assert_close(actual, expected, rtol=0, {within})", draws=_DRAWS)
            return
        copies = {name: x.detach().clone() for name, x in tensors.items()}
        answer = problem.run(problem.operator.reference, copies)
        floats = [x for x in (*answer.outputs, *answer.gradients.values()) if x.is_floating_point() and x.numel()]
        size = min((float(x.double().abs().nan_to_num(0, 0, 0).mean()) for x in floats), default=0) or 1e-3
        tight = max((_TIGHT.get(x.dtype, _TIGHT_OTHERWISE) for x in (*floats, *tensors.values())), default=())
        # Lists keep the library out of the comparison, but take minutes at the sizes that are timed.
        largest = max((x.numel() for x in (*answer.outputs, *tensors.values())), default=0)
        values = "x.tolist()" if largest <= _MOST_LISTED else "x.cpu()"
        for rtol in dict.fromkeys([_LOOSE] if invented else [_LOOSE, *tight]):
            last = f"torch.testing.assert_close(actual, expected, rtol={rtol}, atol={rtol * size:.1g}, equal_nan=True)"
            yield Check(values, last)
            yield Check(values, last, memory, _SPARE)


def _sharing(names: str) -> str:
    return f"[x.data_ptr() == operand.data_ptr() for operand in [{names}]]"


def _before(
    problem: Problem, tensors: Mapping[str, torch.Tensor], layouts: Mapping[str, str], check: Check, most: int
) -> str:
    """All that comes before the library is imported, since importing may be enough to switch it on."""
    call, names = cast(AtenCall, problem.operator.reference), ", ".join(map(variable, tensors))
    made = []
    for name, x in tensors.items():
        first = next(other for other in tensors if tensors[other] is x)
        value = variable(first) if first != name else spell_tensor(x, spare=check.spare, most=most)
        made.append(f"{variable(name)} = {value}" + (f"  # {layouts[name]}" if name in layouts else ""))
    if any(word in line for line in made for word in ("uniform_(", "torch.rand")):
        made.insert(0, "torch.manual_seed(0)")
    body = ["output = " * bool(check.fact or problem.backward) + spell_call(call, _arguments(problem))]
    if check.draws:
        drawn = f"tree_leaves({spell_call(call, _arguments(problem))})[0].tolist() for _ in range({check.draws})"
        body = [f"draws = torch.tensor([{drawn}], dtype=torch.float64)", "output = draws.mean(0), draws.std(0)"]
    elif call.public and (check.fact or problem.backward):
        body.append(f"output = {', '.join(f'output[{position}]' for position in call.public)}")
    if problem.backward:
        leaves, incoming = (f"[{', '.join(map(variable, n))}]" for n in (problem.differentiable, problem.gradients))
        body.insert(0, f"leaves = [x.requires_grad_() for x in {leaves}]")
        tracked = "[x for x in tree_leaves(output) if x is not None and x.requires_grad]"
        body += [f"tracked = {tracked}", f"output = output, torch.autograd.grad(tracked, leaves, {incoming})"]
    if check.fact:
        results = f"({check.results})" if "," in check.results else check.results
        body.append(f"return [{check.fact} if torch.is_tensor(x) else x for x in tree_leaves({results})]")
    lines = [
        "def operands():",
        indent("\n".join([*made, f"return [{names}]"]), "    "),
        f"\n\ndef run({names}):",
        indent("\n".join(body), "    "),
        "\n\nfirst, second = operands(), operands()",
        "expected = run(*first)" if check.last else "run(*first)  # torch takes it",
    ]
    text = "\n".join(lines)
    imports = ["from math import inf, nan\n"] * any(word in text.replace("isnan", "") for word in ("nan", "inf"))
    imports += ["import torch", *["from torch.utils._pytree import tree_leaves"] * ("tree_leaves" in text)]
    return "\n".join([*imports, "\n", text])


def _heading(overrides: Overrides, problem: Problem, result: Result) -> str:
    package = overrides.module.partition(".")[0]
    version = " ".join([package, *str(getattr(sys.modules[package], "__version__", "")).split()])
    kind = "hangs" if result.cause == "timeout" else str(failure_kind(result))
    what = {"wrong": "is wrong", "fragile": "differs"}.get(kind, kind)
    layout = describe_params({"layout": result.case.params["layout"]})
    name = cast(AtenCall, problem.operator.reference).name
    return f"# With {version} on torch {torch.__version__}, aten.{name} {what} ({layout})."


def _switched_on(overrides: Overrides, after: str, device: torch.device) -> str:
    target, lines = f"{overrides.module}.{overrides.attribute}()", [""]
    file = Path(getattr(sys.modules[overrides.module], "__file__", None) or "/")
    if Path.cwd() in file.parents[: overrides.module.count(".") + 2]:
        lines.append('__import__("sys").path.append("")  # run it from the folder that holds the library')
    package = overrides.module.partition(".")[0]
    own = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
    if device.type == "cpu" and any("triton" in vars(module) for module in own):
        lines.append('__import__("os").environ["TRITON_INTERPRET"] = "1"')
    lines += [f"import {overrides.module}\n"]
    lines += [f"with {target}:", indent(after, "    ")] if overrides.is_context else [f"enabled = {target}", after]
    return "\n".join(lines)


def _shows(overrides: Overrides, before: str, after: str, expected: type[Exception]) -> bool:
    """Whether it passes with torch's own kernels, and fails with all of the library's on, as a user has them."""
    control: dict[str, Any] = {}
    scope: dict[str, Any] = {}
    try:
        exec(f"{before}\n{after}", control)
        exec(before, scope)
    except Exception:
        return False
    try:
        with overrides.switch(*{kernel.name for kernel in overrides.kernels}):
            exec(after, scope)
    except Exception as error:
        return isinstance(error, expected)
    return False


def _arguments(problem: Problem) -> dict[str, Any]:
    variables: Any = {name: variable(name) for name in problem.inputs}
    arguments: dict[str, Any] = problem.forward(dict, variables)()
    return arguments


def _last_operands(session: Session, group: Group, problem: Problem) -> dict[str, torch.Tensor]:
    """What the checker had invented when it stopped."""
    [impl], operator, last = group.impls, problem.operator, list(problem.values.values())
    switched = cast(Switched, operator.impls[impl])

    def noting(**arguments: Any) -> Any:
        last[: len(problem.inputs)] = [x.detach().clone() for x in tree_leaves(arguments) if torch.is_tensor(x)]
        return switched(**arguments)

    noted = Session([replace(operator, impls={impl: noting})], session.device, announce=session.announce)
    list(measure(noted, group.model_copy(update={"call": group.call.model_copy(update={"operator": 0})})))
    return dict(zip(problem.values, last, strict=True))
