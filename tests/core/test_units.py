import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.units import Unit, format_value, parse_unit


@pytest.mark.parametrize(
    ("text", "canonical", "scale", "better"),
    [
        ("us", "us", 1, "lower"),
        ("\N{MICRO SIGN}s", "us", 1, "lower"),
        ("\N{GREEK SMALL LETTER MU}s", "us", 1, "lower"),
        ("ns/iter", "us", 1e-3, "lower"),
        ("ns/op", "us", 1e-3, "lower"),
        (" MS ", "us", 1e3, "lower"),
        ("Seconds", "us", 1e6, "lower"),
        ("min", "us", 6e7, "lower"),
        ("ms/token", "us/token", 1e3, "lower"),
        ("time/ms", "us", 1e3, "lower"),
        ("ms (median)", "us", 1e3, "lower"),
        ("Time (ns)", "us", 1e-3, "lower"),
        ("ms (per token)", "ms (per token)", 1, None),
        ("ms (x1000)", "ms (x1000)", 1, None),
        ("GB/s", "B/s", 1e9, "higher"),
        ("GBps", "B/s", 1e9, "higher"),
        ("Gbps", "B/s", 1e9 / 8, "higher"),
        ("GiB/sec", "B/s", 2**30, "higher"),
        ("bytes_per_second", "B/s", 1, "higher"),
        ("TFLOPS", "FLOP/s", 1e12, "higher"),
        ("GFLOP/s", "FLOP/s", 1e9, "higher"),
        ("iter/sec", "op/s", 1, "higher"),
        ("ops/ms", "op/s", 1e3, "higher"),
        ("Melem/s", "item/s", 1e6, "higher"),
        ("tokens/s", "token/s", 1, "higher"),
        ("errors/s", "errors/s", 1, "lower"),
        ("B/op", "B", 1, "lower"),
        ("allocs/op", "allocs", 1, "lower"),
        ("Megabytes", "B", 1e6, None),
        ("MiB", "B", 2**20, None),
        ("Percent", "%", 1, None),
        ("widgets", "widgets", 1, None),
        ("", "", 1, None),
    ],
)
def test_spellings(text, canonical, scale, better):
    assert parse_unit(text) == Unit(canonical, pytest.approx(scale), better)


PIECES = st.sampled_from(["/", "s", "ms", "op", "G", "B", "b", "ps", " per ", "k", "flop", "_", "."])


@given(st.text() | st.lists(PIECES).map("".join))
def test_any_text_is_a_unit(text):
    assert 0 < parse_unit(text).scale < math.inf


@pytest.mark.parametrize(
    ("value", "canonical", "spelled"),
    [
        (0.99, "us", "990 ns"),
        (1500, "us", "1.5 ms"),
        (2e9, "B/s", "2 GB/s"),
        (3e12, "FLOP/s", "3 TFLOP/s"),
        (7, "x", "7 x"),
    ],
)
def test_format_value(value, canonical, spelled):
    assert format_value(value, canonical) == spelled
