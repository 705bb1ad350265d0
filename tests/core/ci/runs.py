"""Runs whose verdicts are known, and outcomes made of them with no service."""

from stridewatch.analysis.findings.judge import judge
from stridewatch.reports.outcome import JudgedRun, Outcome
from stridewatch.schema.run import Run
from tests.builders import result, run


def fast(op="index_add"):
    return [result(100, op, "torch"), result(90, op)]


def slow(op="index_add"):
    return [result(100, op, "torch"), result(900, op)]


def at(commit, results, **fields):
    """A run as JSON, filed under a commit as `bench` files it."""
    return run(results, **fields) | {"commit": commit.model_dump(mode="json")}


def judged(results, verdict=None, **fields):
    whole = Run.model_validate(run(results, **fields))
    verdict = verdict or judge(whole)
    return JudgedRun(whole, verdict, f"https://stridewatch.example/projects/p/runs/{whole.id}")


def outcome_of(*runs, **fields):
    return Outcome(runs[0].run.commit.sha, sorted(runs, key=lambda each: each.rank), **fields)
