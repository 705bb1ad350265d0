"""Lists, a page at a time, newest first. A cursor is the key of the last row shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Select, SQLColumnExpression, func, inspect
from sqlalchemy.orm import InstrumentedAttribute, Session

from stridewatch.schema.base import Page

ItemT = TypeVar("ItemT")


@dataclass(frozen=True)
class Paging:
    cursor: str | None = None
    limit: int = 50


def page_of(
    session: Session, query: Select[Any], key: InstrumentedAttribute[int], paging: Paging, view: Callable[[Any], ItemT]
) -> Page[ItemT]:
    if paging.cursor is not None:
        query = query.where(key < int(paging.cursor))
    rows = session.scalars(query.order_by(key.desc()).limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    following = str(getattr(shown[-1], key.key)) if len(rows) > len(shown) else None
    return Page(items=[view(row) for row in shown], next=following)


@dataclass(frozen=True)
class Listing(Generic[ItemT]):
    """Rows that the database counts, sorts and slices. `orders` has, by name, what they can be sorted by."""

    session: Session
    query: Select[ItemT]  # of one entity, in its default order
    orders: Mapping[str, SQLColumnExpression[Any]]

    def __len__(self) -> int:
        counting = self.query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
        return self.session.execute(counting).scalar_one()

    def fetch(self, start: int, stop: int, order: str | None = None, descending: bool = False) -> Sequence[ItemT]:
        query = self.query
        if order:
            key = (self.orders[order].desc() if descending else self.orders[order].asc()).nulls_last()
            query = query.order_by(None).order_by(key, *inspect(query.column_descriptions[0]["entity"]).primary_key)
        return self.session.scalars(query.slice(start, stop)).all()
