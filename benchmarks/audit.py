"""How long a first audit of ten CPU operators takes, and that overrides which only call torch's kernels get no finding.

Run it as `python benchmarks/audit.py`, with other overloads' names to audit those instead.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stridewatch.analysis.findings.judge import judge
from stridewatch.runfiles import read_run

TEN = ["_softmax", "add.Tensor", "amax", "cumsum", "floor_", "index_add", "mean.dim", "mm", "mul.out", "sqrt"]
LIMIT_S = 40
LIBRARY = """
import torch

def enable():
    library = torch.library.Library("aten", "IMPL")
    for name in {names}:
        library.impl(name, torch.library.get_kernel("aten::" + name, "CPU").call_boxed, "CPU", with_keyset=True)
    return library
"""


def main(names: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "passing.py").write_text(LIBRARY.format(names=names))
        command = [
            sys.executable,
            "-m",
            "stridewatch",
            "audit",
            "passing:enable",
            "--device",
            "cpu",
            "--out",
            "run.json",
        ]
        start = time.monotonic()
        subprocess.run(command, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": folder}, check=True)
        seconds, used = time.monotonic() - start, os.times()
        findings = judge(read_run(Path(folder, "run.json"))).findings
    print(
        f"{seconds:.1f} s, against a limit of {LIMIT_S}; {used.children_user + used.children_system:.1f} s of CPU time"
    )
    print(f"{len(findings)} findings", *(finding.message for finding in findings), sep="\n")
    return int(bool(findings) or (names == TEN and seconds > LIMIT_S))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or TEN))
