"""Advisory locks, each held until its transaction ends."""

from enum import IntEnum

from sqlalchemy import Connection, Integer, cast, func, select
from sqlalchemy.orm import Session


class Lock(IntEnum):
    START_UP = 0x5357_0001
    STREAM = 0x5357_0002


def hold(transaction: Session | Connection, lock: Lock, key: int = 0) -> None:
    transaction.execute(select(func.pg_advisory_xact_lock(cast(lock.value, Integer), cast(key, Integer))))
