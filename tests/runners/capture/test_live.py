import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from stridewatch.callfiles import read_calls
from stridewatch.cli.main import main
from stridewatch.runfiles import read_run

PROGRAM = Path(__file__).with_name("program.py")


def line(mark):
    [number] = [n for n, text in enumerate(PROGRAM.read_text().splitlines(), 1) if text.endswith(f"# {mark}")]
    return f"program.py:{number}"


def status_of(*words):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, words)))
    return ended.value.code


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captured")
    (folder / "sitecustomize.py").write_text("import sys; sys.customised = 'customised'")
    command = [sys.executable, "-m", "stridewatch", "capture", "--out", folder / "calls.json", "--"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}
    done = subprocess.run([*command, sys.executable, PROGRAM], capture_output=True, text=True, env=environment)
    return done, folder / "calls.json"


def test_the_program_runs_as_it_would_have_and_its_status_is_kept(captured, one_thread):
    from tests.runners.capture.program import train

    done, _ = captured
    total, customised = done.stdout.split()
    assert (done.returncode, customised) == (3, "customised")
    assert float(total) == pytest.approx(train())
    assert "failed with status 3" in done.stderr


def test_calls_have_their_strides_counts_and_lines(captured):
    capture = read_calls(captured[1])

    def only(op):
        [call] = [call for call in capture.calls if call.op == op]
        return call

    for op in ("native_layer_norm", "native_layer_norm_backward"):
        tensor = only(op).args["input"]
        assert (tensor.shape, tensor.strides, tensor.dtype) == ([3, 8, 24], [192, 1, 8], "float32")
        assert only(op).counts == {line("norm"): 3}
    assert only("mm").counts == {line("thread"): 1}
    assert only("cumsum").counts == {line("both"): 2}
    assert list(only("_foreach_add_").counts.values()) == [3]
    assert not {"transpose", "view", "linear", "empty", "sin"} & {call.op for call in capture.calls}
    assert capture.others_us["aten::sin"] > 0
    assert capture.settings == ["tf32"]


def test_the_file_holds_no_values_and_no_folders(captured):
    text = captured[1].read_text()
    assert [secret for secret in ("987654", "1234567", PROGRAM.parent.name + "/") if secret in text] == []


def test_every_call_is_replayed_and_taxed(captured, capsys):
    out = captured[1].with_name("run.json")
    assert status_of("bench", captured[1], "--device", "cpu", "--samples", "2", "--out", out) == 0
    assert "Strides cost" in capsys.readouterr().out
    results = read_run(out).results
    assert [(result.case.op, result.message) for result in results if result.status != "ok"] == []
    assert sum(result.usage is not None for result in results) == len(read_calls(captured[1]).calls)
    plain, own = [result for result in results if result.case.op == "native_layer_norm"]
    assert (plain.operands[0].strides, plain.usage, set(plain.metrics)) == ([192, 24, 1], None, {"peak_bytes"})
    assert (own.operands[0].strides, own.usage.counts) == ([192, 1, 8], {line("norm"): 3})
    assert own.metrics["contiguous_copy_us"] > 0
    assert status_of("tax", out, "--json") == 0
    tax = json.loads(capsys.readouterr().out)
    assert tax["total_us"] > 0
    assert 0 < tax["replayed_share"] < 1


def test_seconds_stops_the_program_and_what_it_started(tmp_path):
    code = f"""
import subprocess, time, torch
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
open({str(tmp_path / "pid")!r}, "w").write(str(child.pid))
torch.ones(5)
time.sleep(600)
"""
    assert (
        status_of("capture", "--out", tmp_path / "c.json.gz", "--seconds", 0.5, "--", sys.executable, "-c", code) == 0
    )
    assert [call.op for call in read_calls(tmp_path / "c.json.gz").calls] == ["ones"]
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--", sys.executable, "-c", "pass"], "no torch call was seen"),
        (["--", sys.executable, "-c", "raise SystemExit(7)"], "status 7"),
        (["--", "no-such-program"], "cannot run no-such-program"),
        ([], "give either a command"),
        (["--seconds", "nan", "--", "true"], "above zero"),
        (["--out", "calls.txt", "--", "true"], "must end in .json"),
        (["--from-trace", "calls.json"], "would overwrite the trace"),
    ],
)
def test_with_nothing_to_record_the_old_file_stays(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("calls.json").write_text("old")
    assert status_of("capture", *words) == 2
    assert cause in capsys.readouterr().err
    assert Path("calls.json").read_text() == "old"
