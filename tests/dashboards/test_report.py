import json

from tests.dashboards import sweeps
from tests.dashboards.reading import Document
from tests.service_fixtures import stridewatch


def test_the_report_holds_the_verdict_and_loads_nothing(tmp_path):
    for name, run in (("base", sweeps.sweep(0)), ("head", sweeps.sweep(1, slowdown=8))):
        (tmp_path / f"{name}.json").write_text(json.dumps(run))
    done = stridewatch("report", "head.json", "--base", "base.json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "Wrote head.html\n")
    page = Document((tmp_path / "head.html").read_text())
    assert "slower than the baseline" in page.text
    assert "88% of it is one layout copy" in page.text
    addresses = [attributes[name] for _, attributes in page.elements for name in ("src", "href") if name in attributes]
    targets = {f"#{attributes.get('id')}" for _, attributes in page.elements}
    assert len(addresses) > 3
    assert all(address in targets or address.startswith("data:") for address in addresses)


def test_the_report_says_why_another_tool_s_files_were_not_compared(tmp_path):
    (tmp_path / "old.csv").write_text("N,Triton,Torch\n1024.0,0.5,1.1\n2048.0,2.1,2.2\n")
    (tmp_path / "new.csv").write_text("N,Triton (ms),Torch (ms)\n1024.0,0.5,1.1\n2048.0,2.1,2.2\n")
    assert stridewatch("report", "new.csv", "--base", "old.csv", cwd=tmp_path).returncode == 0
    assert "Not compared: 4 cases with no unit in the baseline" in Document((tmp_path / "new.html").read_text()).text


def test_bad_input_gets_one_line_and_loses_nothing(tmp_path):
    content = json.dumps(sweeps.sweep(0))
    (tmp_path / "run.json").write_text(content)
    for arguments, cause in ((["absent.json"], "absent.json"), (["run.json", "--out", "run.json"], "overwrite")):
        done = stridewatch("report", *arguments, cwd=tmp_path)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert cause in done.stderr
    assert (tmp_path / "run.json").read_text() == content
