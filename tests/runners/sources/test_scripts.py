"""A standalone script agrees with the sweep, for each kind of case."""

import subprocess
import sys

from stridewatch_runners.bench import BenchOptions, open_worker, plan_suite
from stridewatch_runners.process.protocol import Done, Task
from tests.runners.outcomes import SUITES

CASES = {
    "layouts impl=right layout=x=expanded": "right",
    "layouts impl=ignores_offset layout=x=offset": "wrong",
    "layouts impl=writes_between_rows layout=x=padded": "wrong",
    "faults impl=overwrites_input": "wrong",
    "faults impl=flaky": "wrong",
    "faults impl=worn_out": "wrong",
    "faults impl=overruns_output": "wrong",
    "faults impl=skips_a_row": "wrong",
    "faults impl=wrong_dtype": "wrong",
    "faults impl=resizes_its_output": "right",
    "random impl=masks": "right",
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
sys.modules.update(stridewatch=None, stridewatch_runners=None, pydantic=None)
for path in sys.argv[1:]:
    try:
        runpy.run_path(path)
        print("=> right")
    except AssertionError:
        print("=> wrong")
"""


def test_scripts_agree_with_the_sweep(tmp_path):
    suite, paths = str(SUITES / "planted.py"), []
    with open_worker(BenchOptions(suite, "cpu")) as worker:
        for number, pattern in enumerate(CASES):
            [group] = plan_suite(worker, BenchOptions(suite, filters=[pattern]))
            paths.append(tmp_path / f"case_{number}.py")
            paths[-1].write_text(worker.ask(Task(action="script", group=group), Done).script)
    lines = subprocess.check_output([sys.executable, "-c", RUN_EACH, *paths], text=True).splitlines()
    assert dict(zip(CASES, [line[3:] for line in lines if line.startswith("=> ")], strict=True)) == CASES
    assert sum(line.startswith("The result is right") for line in lines) == list(CASES.values()).count("right")
    assert sum(line.startswith("this layout:") for line in lines) > list(CASES.values()).count("right") / 2
