"""The service's background work."""

from stridewatch_service.config import service_settings
from stridewatch_service.database.connection import Database
from stridewatch_service.database.signals import Signals
from stridewatch_service.fleet import bisection
from stridewatch_service.jobs.background import Background
from stridewatch_service.pipeline import alerting, examining, judging
from stridewatch_service.pipeline.decisions import end_expired_rules
from stridewatch_service.pipeline.upkeep import Upkeep
from stridewatch_service.verdicts.actions import JUDGE
from stridewatch_service.webhooks.delivery import DELIVER, delivery_task


def background_work(database: Database, signals: Signals) -> Background:
    tasks = {
        JUDGE: judging.TASK,
        alerting.RECONCILE: alerting.TASK,
        examining.EXAMINE: examining.TASK,
        bisection.REVIEW: bisection.TASK,
        DELIVER: delivery_task(service_settings()),
    }
    return Background(database, signals, tasks, chores={"fleet": Upkeep(), "rules": end_expired_rules})
