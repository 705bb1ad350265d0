"""A standalone script agrees with the sweep, for each kind of case."""

import subprocess
import sys

from stridewatch_runners.bench import BenchOptions, Observer, open_worker, plan_suite
from stridewatch_runners.protocol import Script, WriteScript
from tests.runners.outcomes import SUITES

CASES = {
    "layouts impl=right layout=x=expanded": "right",
    "layouts impl=ignores_offset layout=x=offset": "wrong",
    "layouts impl=writes_between_rows layout=x=padded": "wrong",
    "faults impl=overwrites_input": "wrong",
    "faults impl=flaky": "wrong",
    "pairs impl=by_storage layout=y=overlapping:x": "wrong",
    "pairs impl=by_storage layout=y=overlapping_storage:x": "right",
    "in_place impl=right layout=all=padded": "right",
    "in_place impl=tunes_on_its_operand layout=contiguous": "wrong",
    "several impl=right layout=parts.1=transposed": "right",
    "gradients_backward impl=right layout=grad=transposed": "right",
    "gradients_backward impl=dense_gradient layout=grad=transposed": "wrong",
}
RUN_EACH = """
import runpy, sys
sys.modules["stridewatch"] = None
for path in sys.argv[1:]:
    try:
        runpy.run_path(path)
        print("=> right")
    except AssertionError:
        print("=> wrong")
"""


def test_scripts_agree_with_the_sweep(tmp_path):
    suite, paths = str(SUITES / "planted.py"), []
    with open_worker(BenchOptions(suite, "cpu"), Observer()) as worker:
        for number, pattern in enumerate(CASES):
            [group] = plan_suite(worker, BenchOptions(suite, filters=[pattern])).groups
            paths.append(tmp_path / f"case_{number}.py")
            paths[-1].write_text(worker.ask(WriteScript(group=group), Script).text)
    lines = subprocess.check_output([sys.executable, "-c", RUN_EACH, *paths], text=True).splitlines()
    assert dict(zip(CASES, [line[3:] for line in lines if line.startswith("=> ")], strict=True)) == CASES
    assert sum(line.startswith("this layout:") for line in lines) == list(CASES.values()).count("right")
