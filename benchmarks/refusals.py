"""How quickly `stridewatch import` refuses input past its limits, under a cap of 1 GB of address space.

python -m benchmarks.refusals
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

CAP_BYTES, LIMIT_S = 10**9, 5


def table(header, row, count):
    return "\n".join([header, *(row.format(n) for n in range(count)), ""])


def wide_table(cell):
    header = ",".join(["op", *(f"p{n}" for n in range(47)), "time_us"])
    return table(header, ",".join(["a{0}", *(cell.replace("#", str(n + 1)) for n in range(48))]), 199_000)


def entries(count):
    return [{"name": f"a{n}", "value": 1.5, "unit": "ms"} for n in range(count)]


def google(count):
    return {"benchmarks": [{"name": f"BM_a/{n}", "real_time": 1.5, "time_unit": "ns"} for n in range(count)]}


def pytest_benchmark(count):
    return {"benchmarks": [{"fullname": f"test_a[{n}]", "stats": {"median": 1.5}} for n in range(count)]}


def v3(count):
    metric = {"name": "a_latency", "benchmark_values": [1.5] * count}
    return [{"benchmark": {"name": "TritonBench"}, "model": {"name": "a"}, "metric": metric, "shape": [*range(count)]}]


CUTLASS = "Problem,Provider,Operation,Disposition,Status,m,Runtime", "1,CUTLASS,a,passed,success,{0},1.{0}"
NCU = "ID,Kernel Name,Grid Size,Metric Name,Metric Unit,Metric Value", "{0},a,{0},Duration,us,1.{0}"
NVBENCH = "Benchmark,Device,Device Name,N,Skipped,GPU Time (sec)", "a,0,H100,{0},No,1.{0}"
FLOODS = {
    "83 million empty lists": lambda: "[" + "[]," * 83_000_000 + "[]]",
    "300 MB of spaces": lambda: " " * 300_000_000,
    "a table of a million cases": lambda: table("op,n,time_us", "a,{0},1.{0}", 1_000_000),
    "a table of 199,000 cases": lambda: table("op,impl,n,time_us", "a,mine,{0},1.{0}", 199_000),
    "a table of 50,001 cases": lambda: table("op,impl,n,time_us", "a,mine,{0},1.{0}", 50_001),
    "199,000 rows of 49 different whole numbers": lambda: wide_table("#0{0}"),
    "199,000 rows of 49 different fractions": lambda: wide_table("#.{0}123456789"),
    "an object of 9 million keys": lambda: "{" + ",".join(f'"{n}":1' for n in range(9_000_000)) + "}",
    "a Triton report of 199,000 rows": lambda: table("N,Triton,Torch", "{0},1.{0},2.{0}", 199_000),
    "JSON Lines of a million cases": lambda: table("", '{{"op": "a", "n": {0}, "time_us": 1.5}}', 1_000_000),
    "JSON Lines of 199,000 cases": lambda: table("", '{{"op": "a", "n": {0}, "time_us": 1.5}}', 199_000),
    "199,000 custom entries": lambda: json.dumps(entries(199_000)),
    "a million rows of Google Benchmark": lambda: json.dumps(google(1_000_000)),
    "199,000 rows of Google Benchmark": lambda: json.dumps(google(199_000)),
    "199,000 tests of pytest-benchmark": lambda: json.dumps(pytest_benchmark(199_000)),
    "a million shapes in format v3": lambda: json.dumps(v3(1_000_000)),
    "199,000 rows of CUTLASS": lambda: table(*CUTLASS, 199_000),
    "199,000 grids of Nsight Compute": lambda: table(*NCU, 199_000),
    "199,000 rows of nvbench": lambda: table(*NVBENCH, 199_000),
}


def refuse(path):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, "-m", "stridewatch", "import", "--dry-run", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
        capture_output=True,
        text=True,
        check=False,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "flood.gz")
        for name, make in FLOODS.items():
            path.write_bytes(gzip.compress(make().encode(), 1))
            done, seconds = refuse(path)
            missed += done.returncode != 2 or "limit" not in done.stderr or seconds > LIMIT_S
            print(f"{seconds:5.1f} s of CPU  {name}: {done.stderr.strip().rpartition('.gz: ')[2][-100:]}", flush=True)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
