"""What routes ask for by annotation."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from sqlalchemy.orm import Session

from stridewatch_service.database.connection import Database
from stridewatch_service.database.paging import Paging
from stridewatch_service.database.signals import Signals


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _signals(request: Request) -> Signals:
    signals: Signals = request.app.state.signals
    return signals


DatabaseDep = Annotated[Database, Depends(_database)]
SignalsDep = Annotated[Signals, Depends(_signals)]


async def _transaction(database: DatabaseDep) -> AsyncIterator[Session]:
    async with database.transaction() as session:
        yield session


# The scope makes the commit come before the answer, so that nothing is acknowledged and then lost.
SessionDep = Annotated[Session, Depends(_transaction, scope="function")]
RowId = Annotated[int, Path(ge=1, lt=2**31)]


async def _paging(
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}$", description="The last page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Paging:
    return Paging(cursor, limit)


PagingDep = Annotated[Paging, Depends(_paging)]
