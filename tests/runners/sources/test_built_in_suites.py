import pytest

from stridewatch_runners.bench import BenchOptions, run_suite


@pytest.mark.parametrize("suite", ["index_select", "mul", "peer", "softmax", "transpose"])
def test_a_built_in_suite_runs_on_a_cpu(suite):
    run = run_suite(BenchOptions(suite, "cpu", filters=["layout=contiguous", "layout=*peer"], samples=1))
    statuses = {(result.case.impl, result.status) for result in run.results if result.cause != "placement"}
    assert statuses <= {("torch", "ok"), ("torch", "checked"), ("triton", "checked")}
    assert ("torch", "ok") in statuses
