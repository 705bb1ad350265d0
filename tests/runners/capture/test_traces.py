import json
from contextlib import suppress

import pytest
import torch

from stridewatch.errors import InputError
from stridewatch.schema.calls import CapturedCall
from stridewatch_runners.capture.gathering import gather
from stridewatch_runners.capture.traces.reading import read_trace
from stridewatch_runners.sources.captured.replay import Replay
from tests.runners.capture import program


def traced(path, **options):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], **options) as profile:
        program.train()
    profile.export_chrome_trace(str(path))
    return path


def replay_all(capture):
    for call in capture.calls:
        replay = Replay(call, torch.device("cpu"))
        replay.function(**replay.arguments())


def test_a_trace_gives_the_kernels_with_their_strides_and_functions(tmp_path, one_thread):
    capture = gather(read_trace(traced(tmp_path / "trace.json.gz", record_shapes=True, with_stack=True)))
    calls = {call.op: call for call in capture.calls}
    for op in ("native_layer_norm", "native_layer_norm_backward"):
        assert calls[op].args["input"].strides == [192, 1, 8]
        assert calls[op].counts == {f"program.py:{program.step.__code__.co_firstlineno}": 3}
    assert sum(calls["_foreach_add_"].counts.values()) == 3
    assert "layer_norm" not in calls
    assert "aten::index" in capture.others_us
    replay_all(capture)


def test_a_trace_of_a_gpu_counts_what_launched_kernels(shared):
    capture = gather(read_trace(shared / "data/traces/mi250-training.json.gz"))
    calls = {call.op: call for call in capture.calls}
    assert (capture.device, capture.others_us) == ("cuda", {})
    assert calls["addmm"].args["mat2"].strides == [1, 128]
    assert {"mm", "relu", "threshold_backward", "mse_loss", "_foreach_add_"} <= set(calls)
    assert not {"randn", "_to_copy", "clamp_min", "linear"} & set(calls)
    replay_all(capture)


def test_kernels_that_no_aten_call_launched_count_against_the_share(tmp_path):
    def event(cat, name, ts, dur, **args):
        return {
            "ph": "X",
            "cat": cat,
            "name": name,
            "pid": 1,
            "tid": cat == "kernel",
            "ts": ts,
            "dur": dur,
            "args": args,
        }

    shapes = {"Input type": ["c10::Half"], "Input Dims": [[4, 2]], "Input Strides": [[1, 4]], "Concrete Inputs": [""]}
    events = [
        event("cpu_op", "aten::exp", 0, 10, **shapes),
        event("cuda_runtime", "cudaLaunchKernel", 2, 3, correlation=1),
        event("cuda_driver", "cuLaunchKernel", 20, 3, correlation=2),
        event("kernel", "exp", 30, 25, correlation=1),
        event("kernel", "triton_fused", 60, 75, correlation=2),
    ]
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))
    capture = gather(read_trace(tmp_path / "trace.json"))
    assert ([(call.op, call.time_us) for call in capture.calls], capture.time_us) == ([("exp", 25)], 100)


def test_what_attention_saves_for_its_backward_call_is_read(tmp_path):
    x, seed, state = torch.ones(1, 2, 4, 8), torch.tensor(0), torch.zeros(2, dtype=torch.uint64)
    aten, saved = torch.ops.aten, (x, x, x, x, x, x[..., 0])
    calls = [
        (aten._scaled_dot_product_cudnn_attention_backward, *saved, seed, seed, None, None, None, 4, 4, 0.1, True),
        (aten._scaled_dot_product_flash_attention_backward, *saved, None, None, 4, 4, 0.1, True, state, state[0]),
        (aten.add_, seed, 1),
    ]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profile:
        for op, *args in calls:
            with suppress(NotImplementedError):  # A CPU has no such kernel, and the call is traced all the same.
                op(*args)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    cudnn, flash, add = (CapturedCall(**seen.call, counts=seen.counts) for seen in read_trace(tmp_path / "trace.json"))
    assert (cudnn.args["attn_bias"], cudnn.args["philox_seed"].host) == (None, False)
    assert (flash.args["cum_seq_q"], flash.args["philox_seed"].dtype) == (None, "uint64")
    assert (add.args["self"].host, add.args["other"].host) == (False, True)


def test_a_trace_with_no_shapes_is_told_how_to_record_them(tmp_path, one_thread):
    with pytest.raises(InputError, match=r"no shapes.*record_shapes=True"):
        read_trace(traced(tmp_path / "trace.json"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a trace"),
        ('{"calls": []}', "traceEvents"),
        ('{"traceEvents": []}', "no aten call"),
        ("[1", "not a trace"),
    ],
)
def test_what_is_no_trace_is_refused(text, cause, tmp_path):
    (tmp_path / "trace.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_trace(tmp_path / "trace.json")
