"""Calls an operator's `inputs`, with every generator seeded."""

import random
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from stridewatch.operators import Operator
from stridewatch_runners.measure.operands.poison import Fences
from stridewatch_runners.measure.operands.problem import Problem, seed_torch


def make_problem(
    operator: Operator, params: Mapping[str, Any], device: torch.device, backward: bool = False, seed: int = 0
) -> Problem:
    def seeded() -> Any:
        random.seed(seed)
        np.random.seed(seed)
        seed_torch(seed, device)
        return operator.inputs(**params)

    try:
        # Straight on the device, which is far quicker, and with any `torch.empty` poisoned.
        with device, Fences():
            made = seeded()
    except (RuntimeError, TypeError):
        made = seeded()
    problem = Problem(operator, made, device, backward, seed)
    problem.params = params
    return problem


def make_with_other(
    operator: Operator, params: Mapping[str, Any], device: torch.device, backward: bool = False, seed: int = 0
) -> Problem:
    """A problem with its `other`. That is made first, so that any state which `inputs` leaves is the problem's own."""
    other = None
    with suppress(Exception):
        other = make_problem(operator, params, device, backward, seed + 2)
    problem = make_problem(operator, params, device, backward, seed)
    problem.other = other
    return problem
