"""Field types and limits that the whole wire schema shares."""

from datetime import UTC, datetime
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints

MAX_NAME = 1_000
MAX_TEXT = 20_000
MAX_COUNT = 2**63 - 1

_NO_NUL = r"^[^\x00]*$"


def _within_calendar(moment: datetime) -> datetime:
    if not datetime(1970, 1, 1, tzinfo=UTC) <= moment < datetime(3000, 1, 1, tzinfo=UTC):
        raise ValueError("must lie between the years 1970 and 2999")
    return moment


Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME, pattern=_NO_NUL)]
Label = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=_NO_NUL)]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT, pattern=_NO_NUL)]
Sha = Annotated[str, StringConstraints(pattern=r"^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$", to_lower=True)]
Moment = Annotated[AwareDatetime, AfterValidator(_within_calendar)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e30, le=1e30)]
Amount = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=1e30)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]

ItemT = TypeVar("ItemT")


class Request(BaseModel):
    """What is sent to the service. A misspelt field is an error, never ignored."""

    model_config = ConfigDict(extra="forbid")


class Reply(BaseModel):
    """What the service answers. Unknown fields are ignored, so an old client reads a newer service."""

    model_config = ConfigDict(extra="ignore", from_attributes=True)


class Page(Reply, Generic[ItemT]):
    """One page of a list. Pass `next` back as `cursor` for the following page."""

    items: list[ItemT]
    next: str | None = None
