"""A case: what was measured."""

import hashlib
import json
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from stridewatch.patterns import check_pattern
from stridewatch.schema.base import MAX_NAME, Name, Request

MAX_PARAMS_LENGTH = 8_000
MAX_PARAMS_DEPTH = 8

PatternText = Annotated[Name, AfterValidator(check_pattern)]

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode


def _check_nested(value: Any, depth: int) -> None:
    if depth > MAX_PARAMS_DEPTH:
        raise ValueError(f"nested deeper than {MAX_PARAMS_DEPTH} levels")
    for item in (*value, *value.values()) if isinstance(value, dict) else value:
        if isinstance(item, str):
            if "\x00" in item:
                raise ValueError("holds a NUL character")
            if len(item) > MAX_NAME:
                raise ValueError(f"holds text longer than {MAX_NAME} characters")
        elif isinstance(item, dict | list | tuple):
            _check_nested(item, depth + 1)


class Case(Request):
    """An operator, an impl and parameters. Treat it as immutable: its id is computed once."""

    op: Name
    impl: Name
    params: dict[str, Any] = Field(default_factory=dict)

    @field_validator("params")
    @classmethod
    def _plain_json(cls, params: dict[str, Any]) -> dict[str, Any]:
        _check_nested(params, 1)
        try:
            length = len(_canonical(params))
        except (TypeError, ValueError) as error:
            raise ValueError(f"must be plain JSON with finite numbers ({error})") from None
        if length > MAX_PARAMS_LENGTH:
            raise ValueError(f"longer than {MAX_PARAMS_LENGTH} characters as JSON")
        return params

    @cached_property
    def id(self) -> str:
        """Sixteen hex digits that name this case on any machine, whatever the order of its parameters."""
        return hashlib.blake2b(_canonical([self.op, self.impl, self.params]).encode(), digest_size=8).hexdigest()
