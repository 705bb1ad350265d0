"""Tables that the database sorts and pages."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import Select, SQLColumnExpression, func, inspect
from sqlalchemy.orm import Session

from stridewatch_dashboards.views.address import Address
from stridewatch_dashboards.views.tables import Column, Table

RowT = TypeVar("RowT")


class QueryTable(Table[RowT]):
    """`query` selects one entity in its default order. `orders` has an expression for each column, by name."""

    def __init__(
        self,
        name: str,
        columns: Sequence[Column[RowT]],
        here: Address,
        session: Session,
        query: Select[Any],
        orders: Mapping[str, SQLColumnExpression[Any]],
    ) -> None:
        super().__init__(name, columns, (), here)
        self._session, self._query, self._orders = session, query, orders

    def count(self) -> int:
        counting = self._query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
        return int(self._session.execute(counting).scalar_one())

    def fetch(self, start: int, stop: int) -> Sequence[RowT]:
        query = self._query
        if self.sorted_by:
            key = self._orders[self.sorted_by.name]
            order = (key.desc() if self.descending else key.asc()).nulls_last()
            entity = inspect(query.column_descriptions[0]["entity"])
            query = query.order_by(None).order_by(order, *entity.primary_key)
        return self._session.scalars(query.slice(start, stop)).all()
