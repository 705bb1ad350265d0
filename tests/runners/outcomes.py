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
