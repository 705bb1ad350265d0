from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine, inspect, text

import stridewatch_service.api  # noqa: F401  (declares the tables)
from stridewatch.errors import InputError
from stridewatch_service.database.base import Base
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.database.migrate import migrate, upgrade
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


def start_at_0003(connection):
    """With one project and one stream."""
    upgrade(connection, "0003")
    connection.execute(text("INSERT INTO projects VALUES (1, 'p', 'main', false, NULL, now())"))
    connection.execute(text("INSERT INTO streams VALUES (1, 1, '', NULL, 'cuda', 'H100', 'events', 'default')"))


def test_stored_runs_are_put_in_order_and_decisions_are_told_from_what_runs_did(engine):
    with engine.begin() as connection:
        start_at_0003(connection)
        connection.execute(
            text("""
            INSERT INTO parentage (project_id, child, parent)
            VALUES (1, 'b', 'a'), (1, 'no run', 'b'), (1, 'c', 'no run');
            INSERT INTO runs (
                id, project_id, uuid, stream_id, sha, commit_time, dirty, tags, mainline, filters, reference, source,
                software, result_count, header
            )
            SELECT id, 1, gen_random_uuid(), 1, sha, CAST(day AS date), false, '{}', true, '{}', '', '', '{}', 1, ''
            FROM (VALUES (1, 'c', '2020-01-02'), (2, 'b', '2999-01-01'), (3, 'a', '2020-01-03')) AS run(id, sha, day);
            INSERT INTO alerts (
                id, project_id, stream_id, kind, state, title, message, case_count, bad_sha, run_id, from_history
            )
            SELECT id, 1, 1, 'regression', state, '', '', 1, 'a', 3, false
            FROM (VALUES (1, 'accepted'), (2, 'fixed'), (3, 'fixed'), (4, 'false_alarm')) AS alert(id, state);
            INSERT INTO alert_events (alert_id, actor, state, note) VALUES
                (1, 'stridewatch', NULL, 'Job 12 bisected it. It is a.'),
                (2, 'stridewatch', 'fixed', 'No longer shown at c.'),
                (3, 'me', 'fixed', NULL),
                (4, 'stridewatch', 'false_alarm', 'Its run no longer shows it, now that it is judged again.');
        """)
        )
        upgrade(connection)
        assert connection.scalars(text("SELECT sha FROM runs ORDER BY ordered_at, id")).all() == ["a", "b", "c"]
        decided = connection.execute(text("SELECT decision, decided_after, bisected FROM alerts ORDER BY id")).all()
    assert decided == [("accepted", None, True), (None, None, False), ("fixed", 1, False), (None, None, False)]


def test_stored_rosters_take_their_series_directions(engine):
    with engine.begin() as connection:
        start_at_0003(connection)
        connection.execute(
            text("""
            INSERT INTO series (id, stream_id, digest, case_id, op, impl, params, unit, better, timer)
            SELECT id, 1, int4send(id), '', '', '', '{}', '', better, ''
            FROM (VALUES (1, 'lower'), (200, 'neither'), (70000, 'higher')) AS one(id, better);
            INSERT INTO rosters (stream_id, digest, series_ids)
            VALUES (1, '', decode('7011010001000000c8000000', 'hex'));
        """)
        )
        upgrade(connection)
        assert connection.scalar(text("SELECT signs FROM rosters")) == b"\xff\x01\x00"
