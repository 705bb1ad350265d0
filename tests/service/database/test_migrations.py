from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine, inspect, text

import stridewatch_service.api  # noqa: F401  (declares the tables)
from stridewatch.errors import InputError
from stridewatch_service.database.base import Base
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.database.migrate import migrate
from tests.service_fixtures import Service, eventually

INDEXES = text("SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename != 'alembic_version'")


@pytest.fixture
def engine(new_database):
    engine = create_engine(new_database())
    yield engine
    engine.dispose()


def test_models_and_migrations_agree(engine):
    migrate(engine)
    with engine.begin() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, Base.metadata) == []
        # Alembic does not compare the conditions and operator classes of indexes.
        migrated = set(connection.scalars(INDEXES))
        connection.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        Base.metadata.create_all(connection)
        assert set(connection.scalars(INDEXES)) == migrated


def test_processes_that_start_at_once_migrate_safely_and_make_one_admin_token(engine, open_folder):
    env = {"STRIDEWATCH_DATABASE_URL": engine.url.render_as_string(), "STRIDEWATCH_ADMIN_TOKEN": ""}
    services = [Service(open_folder, env=env) for _ in range(2)]
    waiting = text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    )
    try:
        with ThreadPoolExecutor() as pool:
            # Both are held at the lock, so that they do meet.
            with engine.begin() as holder, engine.connect().execution_options(isolation_level="AUTOCOMMIT") as watcher:
                hold(holder, Lock.START_UP)
                starts = [pool.submit(service.start) for service in services]
                eventually(lambda: watcher.scalar(waiting) == len(services), 120)
            assert [start.result() for start in starts] == services
    finally:
        for service in services:
            service.stop()
    assert "".join(service.log.read_text() for service in services).count("sw_") == 1


def test_a_database_from_a_later_release_is_refused_untouched(engine):
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE alembic_version AS SELECT 'later' AS version_num"))
    with pytest.raises(InputError, match="newer than this release"):
        migrate(engine)
    assert inspect(engine).get_table_names() == ["alembic_version"]
    with engine.connect() as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) == "later"
