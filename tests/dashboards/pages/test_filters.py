import csv
import io

from tests import builders


def test_the_matrix_s_export_and_tabs_keep_its_operator_and_search(project, visit):
    ops, shapes = ("add", "it's"), ([8, 8], [4096, 4096])
    results = [builders.result(op=op, shape=shape, dim=dim) for op in ops for shape in shapes for dim in (0, 1)]
    project.post(run := builders.run(results))
    visitor = visit(project)
    links = [a["href"] for a in visitor.read(f"runs/{run['id']}/matrix", op="it's", q="shape=4096x4096").find("a")]
    (export,), (tab,) = ([link for link in links if part in link] for part in ("csv=", "/results?"))
    for address in (export, f"{tab}&csv=results"):
        rows = csv.DictReader(io.StringIO(visitor.get(address).text))
        assert [(row["op"], row["params"]) for row in rows] == [("it's", f"4096x4096, dim {dim}") for dim in (0, 1)]
    for path in ("series", "slower", "alerts", f"runs/{run['id']}/findings"):
        visitor.read(path, q="it's")
