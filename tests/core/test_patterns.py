import shlex
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.moments import parse_moment
from stridewatch.patterns import PatternError, parse_pattern, selects
from stridewatch.schema.case import Case

CASE = Case(op="index_add", impl="triton", params={"shape": [64, 32], "dim": 0, "layout": "input=transposed"})


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("*", True),
        ("index_*", True),
        ("index", False),
        ("index_add impl=triton dim=0", True),
        ("index_add impl=torch", False),
        ("impl!=torch*", True),
        ("shape=[64,32]", True),
        ("shape=[6]", False),
        ("layout=*transposed*", True),
        ("layout=input=transposed", True),
        ("dtype=*", False),
        ("dtype!=float16", True),
        (f"id={CASE.id}", True),
    ],
)
def test_patterns(pattern, matches):
    assert parse_pattern(pattern).matches(CASE) is matches


def test_filters_are_alternatives_and_none_selects_all():
    assert selects([], CASE)
    assert selects(["mul", "dim=0"], CASE)
    assert not selects(["mul", "dim=1"], CASE)


@given(st.text(st.characters(exclude_characters="\x00*?", exclude_categories=["Cs"]), min_size=1, max_size=20))
def test_any_name_matches_itself_alone(name):
    pattern = parse_pattern(shlex.quote(f"op={name}"))
    assert pattern.matches(Case(op=name, impl="x"))
    assert not pattern.matches(Case(op=name + "x", impl="x"))


@pytest.mark.parametrize("pattern", ["", "  ", "op='open"])
def test_an_unreadable_pattern_is_refused(pattern):
    with pytest.raises(PatternError):
        parse_pattern(pattern)


def test_moments():
    assert parse_moment("2026-03-01") == datetime(2026, 3, 1, tzinfo=UTC)
    assert parse_moment("2026-03-01T02:00+02:00") == datetime(2026, 3, 1, tzinfo=UTC)
    assert parse_moment("2w", ahead=True) - parse_moment("14d") == pytest.approx(timedelta(28), abs=timedelta(hours=1))
    assert [parse_moment(text) for text in ("v1.2", "20260301", "release-1", "9999y")] == [None] * 4
