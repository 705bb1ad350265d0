"""Looking up a run's results."""

from pathlib import Path

SUITES = Path(__file__).parent / "suites"
EXAMPLES = Path(__file__).parents[2] / "examples"


def pick(run, op, impl, layout="contiguous", **params):
    wanted = {"layout": layout, **params}.items()
    [result] = [r for r in run.results if (r.case.op, r.case.impl) == (op, impl) and wanted <= r.case.params.items()]
    return result


def layouts_with(run, op, impl, status):
    return {r.case.params["layout"] for r in run.results if (r.case.op, r.case.impl, r.status) == (op, impl, status)}


def measured_here(operators):
    """The results of operators, from this process."""
    import torch

    from stridewatch_runners.cases.plan import plan
    from stridewatch_runners.measure.measuring import measure
    from stridewatch_runners.measure.session import Session
    from stridewatch_runners.sources.suite import offered

    session = Session(operators, torch.device("cpu"), samples=1)
    return [result for group in plan(offered(session)) for result in measure(session, group)]
