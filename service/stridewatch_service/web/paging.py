"""Lists, a page at a time, newest first. A cursor is the key of the last row shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from stridewatch.schema.base import Page

ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class Paging:
    cursor: str | None = None
    limit: int = 50


async def _paging(
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}$", description="The last page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Paging:
    return Paging(cursor, limit)


PagingDep = Annotated[Paging, Depends(_paging)]


def page_of(
    session: Session, query: Select[Any], key: InstrumentedAttribute[int], paging: Paging, view: Callable[[Any], ItemT]
) -> Page[ItemT]:
    if paging.cursor is not None:
        query = query.where(key < int(paging.cursor))
    rows = session.scalars(query.order_by(key.desc()).limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    following = str(getattr(shown[-1], key.key)) if len(rows) > len(shown) else None
    return Page(items=[view(row) for row in shown], next=following)
