"""A suite for real workers. Its kernel's time is a sleep, which a loaded machine does not hide."""

from stridewatch.schema.case import Case

SUITE = """
import time

import torch

import stridewatch


def ours(x):
    time.sleep({seconds})
    return x * {factor}


double = stridewatch.Operator(
    "double", inputs=lambda: torch.randn(8), reference=lambda x: x * 2, impls={{"ours": ours}},
    layouts=["contiguous"], time_reference=False,
)
"""
CASE = Case(op="double", impl="ours", params={"layout": "contiguous"})


def suite(seconds=0, factor=2):
    return {"suite.py": SUITE.format(seconds=seconds, factor=factor)}
