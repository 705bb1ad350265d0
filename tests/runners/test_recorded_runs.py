"""Runs from a real H100 still load, and still show what they showed."""

from stridewatch.analysis.findings.judge import judge
from stridewatch.runfiles import read_run
from tests.runners.outcomes import EXAMPLES


def findings(suite):
    run = read_run(EXAMPLES / "recorded" / f"{suite}.json.gz")
    assert (run.source, run.suite, run.timer) == ("recorded", suite, "cupti-cold")
    return judge(run).findings


def test_permute_first_is_explained_and_our_kernel_is_not_flagged():
    found = findings("index_add")
    assert {finding.case.impl for finding in found if finding.fails} == {"permute_first"}
    assert any(finding.kind == "incorrect" and finding.case.params["repeats"] for finding in found)
    assert any(
        finding.kind == "slower_than_reference" and "three layout copies" in finding.message for finding in found
    )


def test_torch_s_softmax_has_a_cliff_on_dim_0():
    assert any(
        f.kind == "layout_cliff" and f.case.impl == "torch" and f.case.params["dim"] == 0 for f in findings("softmax")
    )
