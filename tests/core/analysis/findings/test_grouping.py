from itertools import product

import pytest

from stridewatch.analysis.findings.grouping import group
from stridewatch.patterns import selects
from stridewatch.schema.case import Case
from stridewatch.schema.verdict import Finding

LAYOUTS = ["contiguous", "input=transposed", "source=transposed", "input=padded"]
CASES = [
    Case(op=op, impl=impl, params={"shape": [n, n], "dtype": dtype, "layout": layout})
    for op, impl, n, dtype, layout in product(
        ["index_add", "mul"], ["torch", "triton"], [64, 512], ["float16", "float32"], LAYOUTS
    )
]


def findings(*patterns, kind="regression"):
    return [Finding(kind=kind, case=case) for case in CASES if selects(patterns, case)]


@pytest.mark.parametrize(
    ("pattern", "title"),
    [
        ("index_add impl=triton dtype=float16 layout=*transposed", "index_add [triton]: all transposed float16 inputs"),
        ("mul impl=triton layout=source=transposed", "mul [triton]: all four cases with source transposed"),
        ("mul impl=triton layout!=contiguous", "mul [triton]: all padded or transposed inputs"),
        ("mul impl=torch", "mul [torch]: all 16 cases"),
        ("impl=triton shape=[64,64]", "index_add, mul [triton]: all 64x64 inputs"),
        ("*", "index_add, mul [torch, triton]: all 64 cases"),
        ("mul impl=torch shape=[64,64] dtype=*16 layout=c*", "mul [torch] (64x64, float16, contiguous)"),
    ],
)
def test_a_title_names_what_sets_its_cases_apart(pattern, title):
    assert [each.title for each in group(findings(pattern), CASES)] == [title]


def test_a_title_does_not_claim_all_of_a_part():
    [only] = group(findings("mul impl=torch dtype=float16")[:5], CASES)
    assert only.title == "mul [torch]: 5 of 8 float16 inputs"


def test_unrelated_findings_stay_apart_and_in_order():
    given = [
        *findings("mul impl=triton", kind="incorrect"),
        *findings("index_add impl=triton dtype=float16 layout=*padded"),
        *findings("mul impl=torch dtype=float32 layout=contiguous"),
    ]
    groups = group(given, CASES)
    assert [(each.kind, len(each.findings)) for each in groups] == [
        ("incorrect", 16),
        ("regression", 2),
        ("regression", 2),
    ]
    assert [finding for each in groups for finding in each.findings] == given
