"""The queue of background work."""

import psycopg.errors
import pytest
from sqlalchemy import make_url, select

from stridewatch.schema.project import NewProject
from stridewatch_service.database.connection import Database
from stridewatch_service.database.migrate import migrate
from stridewatch_service.jobs.background import Task, count_start, do_next, enqueue
from stridewatch_service.jobs.models import Job
from stridewatch_service.jobs.rota import Rota
from stridewatch_service.projects.actions import create_project
from stridewatch_service.projects.models import Project


@pytest.fixture
def sessions(new_database):
    """On a database with two jobs in one lane and a third in another."""
    database = Database(make_url(new_database()))
    migrate(database.engine)
    with database.sessions.begin() as session:
        project = create_project(session, NewProject(name="a"))
        for name, lane in (("first", "a"), ("second", "a"), ("aside", "b")):
            enqueue(session, project.id, "test", {"name": name}, lane=lane)
    yield database.sessions
    database.engine.dispose()


def test_a_lane_is_done_in_order_and_a_dead_workers_job_is_taken_again(sessions):
    done = []
    task = Task(lambda session, job: done.append(job.payload["name"]))
    with sessions() as dying, sessions.begin() as other:
        do_next(dying, "test", task)
        assert [do_next(other, "test", task) for _ in range(2)] == [True, False]
        dying.rollback()
        assert [do_next(other, "test", task) for _ in range(3)] == [True, True, False]
    assert done == ["first", "aside", "first", "second"]


def test_a_job_that_keeps_failing_leaves_no_writes_and_is_given_up_but_an_outage_costs_no_try(sessions):
    errors, given_up = [psycopg.errors.DiskFull(), ValueError(), psycopg.errors.ProgramLimitExceeded()], []

    def fail(session, job):
        create_project(session, NewProject(name="half-done"))
        raise errors.pop(0)

    task = Task(fail, pauses=(0,), give_up=lambda session, job: given_up.append(job.payload["name"]))
    with pytest.raises(psycopg.errors.DiskFull), sessions.begin() as session:
        do_next(session, "test", task)
    for expected in ([], ["first"]):
        with sessions.begin() as session:
            do_next(session, "test", task)
        assert given_up == expected
    with sessions() as session:
        assert session.scalars(select(Project.name)).all() == ["a"]
        assert session.scalars(select(Job.state).order_by(Job.id)).all() == ["failed", "queued", "queued"]


def test_a_job_that_kills_the_service_at_every_start_is_given_up_and_frees_its_lane(sessions):
    done, given_up, deaths = [], [], 0

    def do(session, job):
        if job.payload["name"] == "first":
            raise SystemExit
        done.append(job.payload["name"])

    task = Task(do, give_up=lambda session, job: given_up.append(job.payload["name"]))
    for _ in range(10):
        with sessions.begin() as session:
            count_start(session, "test")
        try:
            with sessions.begin() as session:
                do_next(session, "test", task)
        except SystemExit:
            deaths += 1
    assert (deaths, given_up, done) == (5, ["first"], ["second", "aside"])


def test_projects_take_turns_and_none_has_two_threads(sessions):
    with sessions.begin() as session:
        other = create_project(session, NewProject(name="b"))
        for name in ("late", "later"):
            enqueue(session, other.id, "test", {"name": name})
    rota, done = Rota(), []
    with (
        sessions() as one,
        sessions() as two,
        sessions() as three,
        rota.next_job(one, "test") as first,
        rota.next_job(two, "test") as beside,
    ):
        assert (first.payload["name"], beside.payload["name"]) == ("first", "late")
        assert not do_next(three, "test", Task(print), rota)
    with sessions.begin() as session:
        while do_next(session, "test", Task(lambda _, job: done.append(job.payload["name"])), rota):
            pass
    assert done == ["first", "late", "second", "later", "aside"]
