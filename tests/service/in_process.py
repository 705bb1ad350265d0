"""A project whose pipeline runs in the test's own process, a job at a time, so that nothing has to be waited for."""

import contextlib
import uuid

import pytest
from sqlalchemy import make_url, select

from stridewatch.schema.alerts import Triage
from stridewatch.schema.project import NewProject
from stridewatch.schema.rules import Rule
from stridewatch.schema.run import PostedRun
from stridewatch_service.alerts.models import Alert
from stridewatch_service.alerts.queries import alert_detail
from stridewatch_service.database.connection import Database
from stridewatch_service.database.migrate import migrate
from stridewatch_service.jobs.models import Job
from stridewatch_service.pipeline import alerting, decisions, examining, judging
from stridewatch_service.projects.actions import create_project
from stridewatch_service.runs.queries import get_run
from stridewatch_service.tokens.access import Access
from stridewatch_service.tokens.models import Token
from stridewatch_service.verdicts.actions import JUDGE
from tests.builders import result, run, sha

_TASKS = {JUDGE: judging.TASK, alerting.RECONCILE: alerting.TASK}
WRONG = {"status": "incorrect", "cause": "wrong"}


def outcome(change, op="op", **fields):
    """A result that takes this many microseconds, or that has these fields in place of a time."""
    timed = result(100 if isinstance(change, dict) else change, op=op, **fields)
    return {"case": timed["case"]} | change if isinstance(change, dict) else timed


def on_main(number, *results, **fields):
    """A run of the commit of that number, which knows its ancestors."""
    posted = run(list(results), number, [number - 1] if number else [], **{"hour": number} | fields)
    posted["commit"]["ancestry"] = {sha(each): [sha(each - 1)] for each in range(1, number)}
    return posted


class Pipeline:
    def __init__(self, session):
        self.session, self.commits = session, 0
        self.project = create_project(session, NewProject(name=uuid.uuid4().hex))
        self.access = self.access_as("admin")

    def access_as(self, role):
        return Access(self.project, Token(id=1, name=role, role=role))

    def work(self, tasks=_TASKS):
        """Do the jobs that are queued, due or not."""
        of_project = select(Job).where(Job.project_id == self.project.id, Job.kind.in_(tasks)).order_by(Job.id)
        while job := self.session.scalar(of_project.limit(1)):
            tasks[job.kind].do(self.session, job)
            self.session.delete(job)

    def examine(self):
        self.work({examining.EXAMINE: examining.TASK})

    def post(self, posted, role="admin"):
        row, _ = judging.accept_run(self.session, self.access_as(role), PostedRun.model_validate(posted))
        self.work()
        return row

    def commit(self, *changes, **fields):
        """The next commit of the default branch, in which `op0`, `op1` and so on have these outcomes."""
        results = [outcome(change, f"op{n}") for n, change in enumerate(changes) if change is not None]
        self.commits += 1
        return self.post(on_main(self.commits - 1, *results, **fields))

    def add_rule(self, **fields):
        stored = decisions.add_rule(self.session, self.access, Rule(**fields))
        self.work()
        return stored.id

    def remove_rule(self, rule_id):
        decisions.remove_rule(self.session, self.access, rule_id)
        self.work()

    def retract(self, run_id):
        decisions.retract(self.session, self.access, get_run(self.session, self.project, run_id), "A test.")
        self.work()

    def triage(self, alert, state):
        decisions.triage(self.session, self.access, [self.session.get_one(Alert, alert.id)], Triage(state=state))

    def alerts(self, *states):
        """Oldest first."""
        rows = self.session.scalars(select(Alert).where(Alert.project_id == self.project.id).order_by(Alert.id))
        return [alert_detail(self.session, row) for row in rows.all() if row.state in (states or [row.state])]

    def states(self):
        return [alert.state for alert in self.alerts()]


@pytest.fixture(scope="session")
def new_pipeline(new_database):
    database = Database(make_url(new_database()))
    migrate(database.engine)

    @contextlib.contextmanager
    def make():
        with database.sessions() as session:
            yield Pipeline(session)

    yield make
    database.engine.dispose()


@pytest.fixture
def pipeline(new_pipeline):
    with new_pipeline() as made:
        yield made
