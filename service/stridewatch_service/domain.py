"""What a domain adds to the service."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from fastapi import APIRouter
from sqlalchemy.orm import Session

from stridewatch_service.jobs.background import Task


@dataclass(frozen=True)
class Domain:
    routers: Sequence[APIRouter] = ()  # mounted under /api/v1
    tasks: Mapping[str, Task] = field(default_factory=dict)  # by kind of job
    chores: Mapping[str, Callable[[Session], None]] = field(default_factory=dict)
