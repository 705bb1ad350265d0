import csv
import io
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.schema.run import Operand, Run
from stridewatch_dashboards.views.address import Address
from stridewatch_dashboards.views.findings import listed, sections
from stridewatch_dashboards.views.grid import OTHERS, grids_of
from stridewatch_dashboards.views.matrix import SCALES
from stridewatch_dashboards.views.sheet import sheet_of
from stridewatch_dashboards.views.strides import explain_strides
from stridewatch_dashboards.views.tables import Column, Table
from tests import builders


def grids(results):
    whole = grids_of(sheet_of(Run.model_validate(builders.run(results))))
    return [whole.choose(topic) for topic in whole.topics]


def test_columns_are_layouts_with_contiguous_first():
    layouts = ("all=padded", "input=padded", "contiguous")
    (grid,) = grids([builders.result(shape=[n, n], dim=0, layout=layout) for n in (4096, 512) for layout in layouts])
    assert grid.columns == ["contiguous", "input padded", "all padded"]
    assert grid.rows == ["512x512, dim 0", "4096x4096, dim 0"]


def test_columns_are_permutations_only_where_shapes_share_them():
    perms = list(itertools.permutations(range(3)))
    (shared,) = grids([builders.result(shape=[n] * 3, perm=perm) for n in (8, 16) for perm in perms])
    assert (len(shared.rows), len(shared.columns)) == (2, 6)
    (own,) = grids([builders.result(shape=[n] * 3, perm=perm, layout="contiguous") for n, perm in enumerate(perms)])
    assert own.flat
    assert own.rows[0] == "0x0x0, perm [0,1,2]"


def test_operators_with_no_parameters_share_one_grid():
    (grid,) = grids([builders.result(op=op) for op in ("sort", "scan")])
    assert (grid.topic, grid.rows) == (OTHERS, ["scan", "sort"])


_VALUES = st.sampled_from([1, "1", 1.0, True, None, "contiguous", "a=b", "a b", "", [1, 2], "1x2", {"x": "y"}])
_PARAMS = st.dictionaries(st.sampled_from(["shape", "layout", "dim", "dtype", "x_layout", "n"]), _VALUES, max_size=3)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["torch", "own"]), _PARAMS), min_size=1, max_size=20))
def test_every_result_has_one_cell(cases):
    distinct = {repr((op, impl, sorted(params.items()))): (op, impl, params) for op, impl, params in cases}
    results = [builders.result(op=op, impl=impl, **params) for op, impl, params in distinct.values()]
    assert sorted(at for grid in grids(results) for at in grid.cells.values()) == list(range(len(results)))


def test_shades_run_from_best_to_worst_and_match_their_legend():
    of_copy, over_reference = SCALES
    assert [of_copy.legend[of_copy.shade(share)] for share in (1.2, 0.5, 0.01)] == ["≥85%", "≥40%", "<12%"]
    assert [of_copy.shade(share) for share in (1.2, 0.01)] == [0, 6]
    assert [over_reference.shade(ratio) for ratio in (0.1, 1, 9)] == [0, 3, 6]


@pytest.mark.parametrize(
    ("shape", "strides", "offset", "said"),
    [
        ([4, 8], [8, 1], 0, "Dense and row-major."),
        ([1, 8], [99, 1], 0, "Dense and row-major."),
        ([4, 8], [1, 4], 0, "In memory the dims run 1, 0, so dim 0 is innermost."),
        ([4, 8], [11, 1], 0, "Each step of dim 0 skips 3 unused elements."),
        ([4, 8], [16, 2], 0, "Neighbours along dim 1 lie 2 elements apart."),
        ([4, 8], [0, 1], 0, "Dim 0 has stride 0, so it repeats the same memory."),
        ([4, 8], [7, 1], 0, "Each step of dim 0 overlaps the last by 1 element."),
        ([8], [1], 1, "It starts at element 1 of its storage."),
        ([8], [], 0, ""),
    ],
)
def test_strides_are_spelled_out(shape, strides, offset, said):
    operand = Operand(name="x", dtype="float32", shape=shape, strides=strides, offset=offset)
    assert " ".join(explain_strides(operand).remarks) == said


def test_the_drawn_corner_holds_addresses():
    strides = explain_strides(Operand(name="x", dtype="float32", shape=[5, 2, 3], strides=[6, 1, 2], offset=1))
    assert (strides.corner, strides.fastest) == ([[1, 3, 5], [2, 4, 6]], "down")


def table_of(values, **query):
    return Table("t", [Column("v", "V", lambda value: value)], values, Address("/", query))


@given(st.text(" \t\r\n=+-@\"',;|a1", max_size=6))
def test_exported_text_is_never_a_formula_and_is_never_lost(text):
    _, (cell,) = csv.reader(io.StringIO(table_of([text]).as_csv(), newline=""))
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert cell in (text, f"'{text}")


def test_numbers_stay_numbers_and_blanks_sort_last():
    values = [None, -2.5, float("nan"), 3]
    assert table_of(values, sort="v").as_csv().split() == ['"v"', "-2.5", "3", '""', '""']
    assert table_of(values, sort="-v").shown[:2] == [3, -2.5]


def test_every_finding_of_a_large_run_is_in_a_group_and_the_most_pressing_are_named():
    def run(slowdown):
        results = [
            builders.result(100 * (slowdown if layout == "padded" else 1), f"op{op}", n=n, layout=layout)
            for op in range(4)
            for n in range(250)
            for layout in ("contiguous", "padded")
        ]
        return Run.model_validate(builders.run(results))

    head = run(1.5)
    (failing,) = sections(listed(judge(head, baseline_from(run(1), head))), sheet_of(head).catalog)
    assert [len(each.findings) for each in failing.groups] == [250] * 4
    assert [each.title.partition(": ")[2] for each in failing.groups] == ["all padded inputs"] * 3 + ["250 cases"]
