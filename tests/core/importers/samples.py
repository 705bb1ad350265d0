"""A small file of each format, in the shape that its tool writes."""

import json

from tests.builders import H100, sha

PYTEST = {
    "machine_info": {"python_version": "3.12.1", "cpu": {"brand_raw": "Some CPU"}},
    "commit_info": {"id": sha("a"), "time": "2026-01-02T03:04:05+01:00", "branch": "main", "dirty": False},
    "benchmarks": [
        {
            "name": f"test_mm[{impl}-64]",
            "fullname": f"bench.py::test_mm[{impl}-64]",
            "params": {"impl": impl, "n": 64},
            "extra_info": {"gpu": H100},
            "stats": {"min": time, "median": 2 * time, "data": [time, 3 * time, 2 * time]},
        }
        for impl, time in (("torch", 0.5), ("mine", 0.25))
    ],
    "datetime": "2026-01-03T00:00:00",
    "version": "5.1.0",
}


def google_row(name, time, **fields):
    return {"name": name, "iterations": 9, "real_time": time, "cpu_time": 99.5, "time_unit": "us"} | fields


GOOGLE = {
    "context": {"date": "2026-01-02T00:00:00Z", "executable": "./build/copy_bench", "GPU": H100},
    "benchmarks": [
        google_row("BM_copy/64/rows:8/manual_time", 1.5, bytes_per_second=4e9),
        google_row("BM_copy/64/rows:8/manual_time", 2500, time_unit="ns"),
        google_row("BM_copy/64/rows:8/manual_time_mean", 2, run_type="aggregate", aggregate_name="mean"),
        google_row("BM_broken", 0, error_occurred=True, error_message="no memory"),
        google_row("BM_off", 0, skipped=True, skip_message="no device"),
    ],
}


def nvbench_summary(tag, value):
    return {"tag": tag, "hint": "duration", "data": [{"name": "value", "type": "float64", "value": str(value)}]}


NVBENCH = {
    "meta": {"argv": ["bin/scan"]},
    "devices": [{"id": 0, "name": H100}, {"id": 1, "name": "Quadro GP100"}],
    "benchmarks": [
        {
            "name": "scan",
            "states": [
                {
                    "device": 0,
                    "axis_values": [{"name": "Elements", "type": "int64", "value": "1024"}],
                    "summaries": [
                        nvbench_summary("nv/cold/time/cpu/mean", 9e-5),
                        nvbench_summary("nv/cold/time/gpu/mean", 2e-5),
                    ],
                    "is_skipped": False,
                },
                {"device": 1, "axis_values": None, "summaries": None, "is_skipped": True, "skip_reason": "too old"},
            ],
        }
    ],
}

ASV = {
    "commit_hash": sha("a"),
    "date": 1767225600000,
    "env_name": "py3.12",
    "params": {"cpu": "Some CPU", "machine": "box"},
    "result_columns": ["result", "params", "started_at", "samples"],
    "results": {
        "suite.time_mm": [
            [1.0, None, float("nan"), 4.0],
            [["1", "2"], ["'row'", "'col'"]],
            1767312000000,
            [[0.5, 1.0, 1.5], None, None, None],
        ],
        "time_module.peakmem_mm": [[4096], []],
        "suite.track_rate": [[7.5], []],
    },
    "version": 2,
}
ASV_INDEX = {
    "suite.time_mm": {"param_names": ["n", "order"], "type": "time", "unit": "seconds"},
    "suite.track_rate": {"param_names": [], "type": "track", "unit": "GB/s"},
    "version": 2,
}

BURN = {
    "backend": "cuda",
    "device": "Cuda(0)",
    "gitHash": sha("a"),
    "name": "matmul",
    "median": 1000002,
    "numSamples": 2,
    "rawDurations": [{"secs": 1, "nanos": 2500}, {"secs": 0, "nanos": 7000}],
    "systemInfo": {"cpus": ["Some CPU"], "gpus": [H100]},
    "shapes": [[8, 8]],
    "timestamp": 1767225600000,
}

CUSTOM = [{"name": "parse", "unit": "ns", "value": 90.5, "range": "3"}, {"name": "heap", "unit": "MB", "value": 12}]

BENCHER = {"parse": {"latency": {"value": 88.0, "lower_value": 80.0}, "Total Bytes": {"value": 0}}}

FLAGGEMS = {
    "op_name": "index_add",
    "dtype": "torch.float16",
    "mode": "kernel",
    "result": [
        {"shape_detail": [[64, 64], 0], "latency_base": 0.125, "latency": 1.0, "tflops": 0.0, "error_msg": None},
        {"shape_detail": [[8, 8], 0], "latency_base": 0.25, "latency": None, "error_msg": "out of resources"},
    ],
}
FLAGGEMS_LOG = f"[INFO] Benchmark record logger enabled\n[INFO] {json.dumps(FLAGGEMS)}\n"

LIGER = f"""\
kernel_name,kernel_provider,kernel_operation_mode,metric_name,metric_unit,x_name,x_label,x_value,y_value_50,\
extra_benchmark_config_str,gpu_name,timestamp,liger_version
rope,liger,full,speed,ms,T,tokens,1024,4.5,"{{""T"": 8}}",{H100},2026-01-20 10:00:00,0.5.1
rope,huggingface,full,speed,ms,T,tokens,1024,1.5,"{{""T"": 8}}",{H100},2026-01-20 10:00:09,0.5.1
rope,liger,full,memory,MB,T,tokens,1024,64.25,"{{""T"": 8}}",{H100},2026-01-20 10:00:30,0.5.1
geglu,liger,full,speed,ms,T,tokens,1024,2.5,{{}},{H100},2026-02-03 10:00:00,0.6.0
"""

TRITON = """\
M,N,Triton (GB/s),Torch (GB/s)
64.000000,128.000000,1200.500000,900.250000
64.000000,256.000000,1300.500000,950.000000
64.000000,512.000000,1400.500000,990.750000
"""

TABLE = f"""\
name,impl,Seq Len,time_us,stddev,commit,date,gpu
softmax,torch,1024,1536.5,0.25,{sha("a")},2026-01-15 10:00:00,{H100}
softmax,mine,1024,12.25,0.5,{sha("a")},2026-01-15 10:00:00,{H100}
softmax,mine,1024,14.75,0.75,{sha("b")},2026-02-03 11:30:00,{H100}
"""


def history(values, suite="kernels", tool="cargo"):
    """A `data.js` with a commit an hour. Each of `values` is a list of (name, value, unit)."""
    entries = [
        {
            "commit": {"id": sha(hour), "timestamp": 1767225600 + 3600 * hour, "message": f"Step {hour}\n\nBody"},
            "date": (1767225700 + 3600 * hour) * 1000,
            "tool": tool,
            "benches": [{"name": name, "value": value, "unit": unit} for name, value, unit in benches],
        }
        for hour, benches in enumerate(values)
    ]
    return "window.BENCHMARK_DATA = " + json.dumps({"lastUpdate": 0, "entries": {suite: entries}}, indent=1)


CUTLASS = """\
Problem,Provider,OperationKind,Operation,Disposition,Status,m,n,A,alpha,min_cc,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs
1,CUTLASS,gemm,gemm_128x128,passed,success,64,32,f16:row,1,80,4096,8192,2,0.125,30.5,65.5
1,cuBLAS,gemm,gemm_128x128,not_verified,success,64,32,f16:row,1,80,4096,8192,2,0.25,15.25,32.75
1,CUTLASS,gemm,gemm_256x128,incorrect,success,64,32,f16:row,1,80,4096,8192,2,0.0625,61.5,131.5
1,CUTLASS,gemm,gemm_256x256,failed,internal,64,32,f16:row,1,80,4096,8192,2,0,,
1,CUTLASS,gemm,gemm_align8,not_run,misaligned_operand,64,32,f16:row,1,80,4096,8192,2,0,,
"""

NCU_HEADER = '"ID","Process ID","Host Name","Kernel Name","Context","Stream","Block Size","Grid Size","Device","CC"'


def ncu_launch(number, grid=8):
    return f'"{number}","{number + 40}","box","copy(float *, int)","1","7","(256, 1, 1)","({grid}, 1, 1)","0","9.0"'


def ncu_details(*figures):
    """Each figure is a launch's number, a metric, its unit and its value."""
    rows = [f'{ncu_launch(number)},"Speed","{name}","{unit}","{value}"' for number, name, unit, value in figures]
    return "\n".join([f'{NCU_HEADER},"Section Name","Metric Name","Metric Unit","Metric Value"', *rows, ""])


NCU = ncu_details((0, "Duration", "usecond", "2.50"), (0, "Mem Busy", "%", "6.25"), (1, "Duration", "nsecond", "3,500"))


def v3_record(name, values, suite="TritonBench", **fields):
    benchmark = {"name": suite, "extra_info": {"device": H100}}
    return {
        "benchmark": benchmark,
        "model": {"name": "softmax"},
        "metric": {"name": name, "benchmark_values": values},
    } | fields


PYTORCH_V3 = [
    v3_record(name, values, shape=["(8, 64)", "(8, 128)", "(8, 256)"])
    for name, values in {
        "torch_latency": [0.5, 1.0, 2.0],
        "my_kernel_latency": [0.25, 0.125, 0.0],
        "my_kernel_accuracy": [1.0, 0.0, 0.0],
        "my_kernel_gbps": [900.0, 1800.0, 0.0],
    }.items()
]

DOCUMENTS = {
    "pytorch-v3": PYTORCH_V3,
    "pytest-benchmark": PYTEST,
    "google-benchmark": GOOGLE,
    "nvbench": NVBENCH,
    "asv": ASV,
    "burn-bench": BURN,
    "gha-custom": CUSTOM,
    "bencher-bmf": BENCHER,
    "flaggems": {"index_add": {"result": "passed", "details": [FLAGGEMS]}},
}
TABLES = {"liger-kernel": LIGER, "triton-perf-report": TRITON, "table": TABLE, "cutlass-profiler": CUTLASS, "ncu": NCU}
TEXTS = {
    **{name: json.dumps(document, indent=1) for name, document in DOCUMENTS.items()},
    **TABLES,
    "flaggems": FLAGGEMS_LOG,
    "gha-data-js": history([[("fib", 990, "ns/iter")], [("fib", 1.1, "us/iter")]]),
}
