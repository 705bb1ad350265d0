"""What a worker keeps between tasks."""

import os
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import torch

from stridewatch.operators import Operator
from stridewatch_runners.checking.expected import Expected, expect
from stridewatch_runners.checking.poison import Fences
from stridewatch_runners.problem import SEED, Problem
from stridewatch_runners.protocol import Group, Message, Start, Step
from stridewatch_runners.timing.stopwatch import Stopwatch
from stridewatch_runners.worker.card import Card
from stridewatch_runners.worker.dynamo import Dynamo
from stridewatch_runners.worker.interpreter import Interpreter
from stridewatch_runners.worker.suite import Suite


@dataclass
class Point:
    """A problem, with the answer that holds for every layout that keeps its values."""

    problem: Problem

    @cached_property
    def expected(self) -> Expected:
        return expect(self.problem, self.problem.values)


class Session:
    def __init__(self, device: torch.device, suite: Suite, start: Start, connection: Connection) -> None:
        self.device, self.suite = device, suite
        self.interpreter, self.dynamo = Interpreter(), Dynamo()
        self._start, self._connection = start, connection
        self._points: dict[tuple[int, int, bool], Point] = {}

    @cached_property
    def stopwatch(self) -> Stopwatch:
        return Stopwatch(self.device, self._start.samples, self._start.profiler)

    @cached_property
    def card(self) -> Card:
        return Card(self.device)

    def tell(self, message: Message) -> None:
        if isinstance(message, Step):
            message.printed = os.fstat(2).st_size
        message.send(self._connection)

    def point(self, group: Group) -> Point:
        """A group's point. The last one is kept, since its layouts come one after another."""
        key = (group.operator, group.point, group.backward)
        if key not in self._points:
            self._points.clear()
            operator = self.suite.operators[group.operator]
            self._points[key] = Point(self.problem(operator, operator.points[group.point], group.backward))
        return self._points[key]

    def problem(self, operator: Operator, params: Mapping[str, Any], backward: bool) -> Problem:
        try:
            # Straight on the device, which is far quicker, and with any `torch.empty` poisoned.
            with self.device, Fences():
                made = _seeded(operator, params)
        except (RuntimeError, TypeError):
            made = _seeded(operator, params)
        return Problem(operator, made, self.device, backward)


def _seeded(operator: Operator, params: Mapping[str, Any]) -> Any:
    random.seed(SEED)
    np.random.seed(SEED)
    torch.manual_seed(SEED)
    return operator.inputs(**params)
