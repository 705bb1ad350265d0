import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.callfiles import read_calls
from stridewatch.errors import InputError
from stridewatch.schema.calls import MAX_FILE_BYTES, CapturedCall, Tensor
from stridewatch_runners.cases import sweep
from stridewatch_runners.cases.plan import plan
from stridewatch_runners.measure.session import Session
from stridewatch_runners.sources import captured
from stridewatch_runners.sources.captured.replay import Replay
from stridewatch_runners.sources.script import write_script
from stridewatch_runners.sources.suite import offered

CPU = torch.device("cpu")


def tensor(*shape, dtype="float32", strides=None):
    return {"shape": shape, "strides": strides or torch.empty(shape, device="meta").stride(), "dtype": dtype}


def call(op, overload="default", /, **args):
    return {"op": op, "overload": overload, "args": args, "counts": {"a.py:1": 1}}


def written(folder, *calls, **fields):
    (folder / "calls.json").write_text(json.dumps({"device": "cpu", "calls": calls} | fields), encoding="utf-8-sig")
    return folder / "calls.json"


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        (call("from_file", filename="made", shared=True, size=4), "from_file is refused"),
        (call("from_file", "later", filename="made"), "from_file is refused"),
        (call("save", item=tensor(2), filename="made"), "save is refused"),
        (call("_print", s="text"), "_print is refused"),
        (call("manual_seed", seed=1), "manual_seed is refused"),
        (call("set_", "source_Tensor", self=tensor(2), source=tensor(2)), "set_ is refused"),
        (call("as_strided", self=tensor(2), size=[9], stride=[9]), "as_strided is refused"),
        (call("_cufft_set_plan_cache_max_size", device_index=0, max_size=1), "is refused"),
        (call("os.system"), r"calls\[1\]\.op"),
        (call("ones", size=[2], dtype={"torch": "load"}), "torch.load is no dtype"),
        (call("exp", self=tensor(2, dtype="load")), "no dtype load"),
        (call("exp", self=tensor(10**6, 10**6)), "operands are too large.*64 GiB"),
        (call("exp", self=tensor(2, strides=[2**40])), "operands are too large"),
        (call("exp", self=tensor(10**6, 10**6, strides=[0, 0])), "operands are too large"),
        (call("exp", self=tensor(2, strides=[-1])), "strides"),
        (call("ones", size=[10**6, 10**6]), "result is too large"),
        (call("mm", self=tensor(10**6, 1), mat2=tensor(1, 10**6)), "result is too large"),
        (call("neg", self=tensor(2)), "repeats"),
    ],
)
def test_a_strangers_file_is_refused_whole(refused, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        captured.load(str(written(tmp_path, call("neg", self=tensor(2)), refused)), CPU)
    assert [path.name for path in tmp_path.iterdir()] == ["calls.json"]


def test_a_file_past_the_limit_is_not_parsed(tmp_path):
    with (tmp_path / "calls.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="64 MiB"):
        read_calls(tmp_path / "calls.json")


def test_a_call_that_cannot_be_made_costs_only_itself(tmp_path, one_thread):
    calls = [
        call("mm", self=tensor(2, 3), mat2=tensor(2, 3)),
        call("added_in_a_later_torch", self=tensor(2)),
        call("__class__", self=tensor(2)),
        call("exp_", self=tensor(2, 3, strides=[1, 2])),
    ]
    suite = captured.load(str(written(tmp_path, *calls)), CPU)
    session = Session(suite.operators, CPU, samples=1)
    groups = plan(offered(session))
    results = [result for group in groups if not group.settled for result in suite.measure(session, group)]
    assert [(result.case.op, result.case.params["layout"], result.status) for result in results] == [
        ("mm", "contiguous", "skipped"),
        ("exp_", "contiguous", "ok"),
        ("exp_", "all=given", "ok"),
    ]
    assert [group.settled.status for group in groups if group.settled] == ["skipped", "skipped"]
    exec(write_script(suite, groups[2], CPU).replace("os.environ.setdefault", "os.environ.get"), {"__name__": __name__})


@pytest.mark.parametrize("settings", [[], ["tf32"], ["cudnn_benchmark", "tf32"]])
def test_calls_are_timed_under_the_programs_settings(settings, tmp_path, monkeypatch, one_thread):
    def now():
        return torch.backends.cudnn.benchmark, torch.backends.cuda.matmul.fp32_precision == "tf32"

    seen = set()
    monkeypatch.setattr(Replay, "function", lambda *replay, **arguments: seen.add(now()))
    suite = captured.load(str(written(tmp_path, call("neg", self=tensor(2)), settings=settings)), CPU)
    session = Session(suite.operators, CPU, samples=1)
    [group] = plan(offered(session))
    list(suite.measure(session, group))
    assert (seen, now()) == ({("cudnn_benchmark" in settings, "tf32" in settings)}, (False, False))
    assert ('fp32_precision = "tf32"' in suite.code(0)[0]) == ("tf32" in settings)


def test_a_long_list_is_planned_as_a_whole(tmp_path, monkeypatch):
    tried = []
    monkeypatch.setattr(sweep, "resolve", lambda *given, real=sweep.resolve: tried.append(given) or real(*given))
    step = call("_foreach_neg_", self=[tensor(2, 3, strides=[1, 2])] * 40)
    groups = plan(offered(Session(captured.load(str(written(tmp_path, step)), CPU).operators, CPU)))
    assert ([group.arrangement.label for group in groups], len(tried)) == (["contiguous", "all=given"], 2)


def indices(*shape):
    return tensor(*shape, dtype="int64")


@pytest.mark.parametrize(
    ("made", "name", "bound"),
    [
        (call("index_select", self=tensor(9, 3), dim=-1, index=indices(200)), "index", 3),
        (call("scatter_add", self=tensor(4, 200), dim=0, index=indices(1, 200), src=tensor(1, 200)), "index", 4),
        (call("take", self=tensor(2, 3), index=indices(200)), "index", 6),
        (call("index", "Tensor", self=tensor(9, 2), indices=[None, indices(200)]), "indices", 2),
        (call("embedding", weight=tensor(5, 9), indices=indices(200)), "indices", 5),
        (call("_embedding_bag", weight=tensor(5, 9), indices=indices(200), offsets=indices(4)), "indices", 5),
        (call("_embedding_bag", weight=tensor(5, 9), indices=indices(8), offsets=indices(4)), "offsets", 7),
        (call("max_unpool2d", self=tensor(1, 20, 10), indices=indices(1, 20, 10), output_size=[2, 3]), "indices", 6),
        (call("multi_margin_loss", self=tensor(200, 3), target=indices(200)), "target", 3),
    ],
)
def test_indices_reach_their_bound_and_stay_within_it(made, name, bound):
    torch.manual_seed(0)
    replay = Replay(CapturedCall(**made), CPU)
    arguments = replay.arguments()
    drawn = arguments[name][-1] if isinstance(arguments[name], list) else arguments[name]
    assert (drawn.min(), drawn.max()) == (0, bound - 1)
    replay.function(**arguments)


@pytest.mark.parametrize(
    ("made", "trues"),
    [
        (call("index_put", self=tensor(9, 8), indices=[tensor(9, 8, dtype="bool")], values=tensor(5)), 5),
        (
            call("index_put_", self=tensor(2, 40, 3), indices=[None, tensor(40, dtype="bool")], values=tensor(2, 7, 3)),
            7,
        ),
        (call("masked_scatter", self=tensor(40, 3), mask=tensor(40, 1, dtype="bool"), source=tensor(4, 3)), 4),
        (
            call(
                "masked_scatter",
                self=tensor(40, 3),
                mask=tensor(40, 3, dtype="bool", strides=[1, 0]),
                source=tensor(12),
            ),
            12,
        ),
    ],
)
def test_a_mask_picks_as_many_places_as_there_are_values(made, trues):
    replay = Replay(CapturedCall(**made), CPU)
    arguments = replay.arguments()
    assert (arguments["mask"] if "mask" in arguments else arguments["indices"][-1]).sum() == trues
    replay.function(**arguments)


def bounds(count):
    return tensor(count, dtype="int32")


def grouped(left, right):
    return call("_grouped_mm", self=tensor(*left), mat2=tensor(*right), offs=bounds(4))


@pytest.mark.parametrize(
    ("made", "name", "values"),
    [
        (grouped((8, 16), (4, 16, 32)), "offs", [2, 4, 6, 8]),
        (grouped((4, 8, 16), (16, 128)), "offs", [32, 64, 96, 128]),
        (grouped((8, 96), (96, 32)), "offs", [16, 48, 64, 96]),
        (call("repeat_interleave", "Tensor", repeats=indices(3), output_size=7), "repeats", [2, 2, 3]),
        (call("repeat_interleave", "Tensor", repeats=indices(3)), "repeats", [1, 1, 1]),
        (call("segment_reduce", data=tensor(7, 2), reduce="sum", lengths=indices(2)), "lengths", [3, 4]),
        (call("_pack_padded_sequence", input=tensor(2, 5, 3), lengths=indices(2), batch_first=True), "lengths", [5, 5]),
        (call("linalg_lu_solve", LU=tensor(2, 2), pivots=bounds(2), B=tensor(2, 3)), "pivots", [1, 1]),
    ],
)
def test_groups_and_lengths_cover_the_operand(made, name, values):
    replay = Replay(CapturedCall(**made), CPU)
    arguments = replay.arguments()
    assert sorted(arguments[name].tolist()) == values
    replay.function(**arguments)


def test_packed_sequences_share_the_tokens():
    lengths = {"cum_seq_q": bounds(4), "cum_seq_k": bounds(4)}
    made = call("_flash_attention_forward", query=tensor(10, 2, 8), key=tensor(30, 2, 8), **lengths)
    arguments = Replay(CapturedCall(**made), CPU).arguments()
    assert [arguments[name].tolist() for name in lengths] == [[0, 3, 6, 10], [0, 10, 20, 30]]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12)), max_size=4), st.integers(0, 3))
def test_any_strides_are_made_as_given_and_judged_as_torch_does(dims, offset):
    shape, strides = [size for size, _ in dims], [stride for _, stride in dims]
    given_as = Tensor(shape=shape, strides=strides, dtype="float16", offset=offset)
    made = Replay(CapturedCall(**call("clone", self=given_as)), CPU).arguments()["self"]
    assert (list(made.shape), list(made.stride()), made.storage_offset()) == (shape, strides, offset)
    assert given_as.contiguous == (not made.numel() or (made.is_contiguous() and not offset))
    assert given_as.bytes >= made.nbytes
