"""Advisory locks, each held until its transaction ends."""

from enum import IntEnum

from sqlalchemy import Connection, text
from sqlalchemy.orm import Session

_HOLD = text("SELECT pg_advisory_xact_lock(CAST(:lock AS int), CAST(:key AS int))")


class Lock(IntEnum):
    START_UP = 0x5357_0001
    STREAM = 0x5357_0002
    FORMS = 0x5357_0003


def hold(transaction: Session | Connection, lock: Lock, key: int = 0) -> None:
    transaction.execute(_HOLD, {"lock": lock.value, "key": key})
