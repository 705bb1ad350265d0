"""Fetching in PostgreSQL's binary format. SQLAlchemy asks for text, which sends each byte as two hex digits."""

from typing import Any

import psycopg
from sqlalchemy import Connection
from sqlalchemy.orm import Session


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    """psycopg's own connection, in the same transaction."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def fetch_binary(session: Session, query: str, *values: object) -> list[Any]:
    session.flush()
    return driver_of(session.connection()).execute(query, values, binary=True).fetchall()
