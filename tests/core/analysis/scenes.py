"""Runs and histories for the tests of analysis."""

import random

import numpy as np

from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.analysis.measurements.history import Baseline, EarlierRun, History
from stridewatch.analysis.measurements.points import STATUSES, absent_points, summarize
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import BaselineRef
from tests import builders

CPU = {"kind": "cpu", "model": "a CPU"}


def make_run(*results, **fields):
    return Run.model_validate(builders.run(list(results), **fields))


def untimed(status, impl="triton", cause=None, message=None, **params):
    case = {"op": "index_add", "impl": impl, "params": params}
    return {"case": case, "status": status, "cause": cause, "message": message}


def against(base, run, rules=()):
    return judge(run, baseline_from(base, run, rules), rules)


def kinds(verdict):
    return [finding.kind for finding in verdict.findings]


def history_of(levels, cards=None, since=0, commits=None):
    """`levels` has a row a run, or is one series. NaN is a gap."""
    levels = np.array(levels, float).reshape(len(levels), -1)
    points = absent_points(levels.shape)
    points["value"] = points["level"] = levels
    points["error"] = 0.001
    points["status"][~np.isnan(levels)] = STATUSES.index("ok")
    rows = zip(commits or range(len(levels)), cards or ["GPU-1"] * len(levels), strict=True)
    runs = [EarlierRun(builders.sha(commit), card) for commit, card in rows]
    return History(runs, points, np.full(levels.shape[1], since))


def noisy(levels, noise=0.002, seed=0):
    levels = np.array(levels, float)
    return levels * np.random.default_rng(seed).lognormal(0, noise, levels.shape)


def gate(levels, now, cards=None, since=0, relation="parent", rules=(), process=0, commits=None, retimes=(), **fields):
    """The verdict on a run whose cases read `now`, after a history of `levels`. `retimes` are its first case's."""
    now = np.atleast_1d(now)
    run = make_run(*(builders.result(time, rng=random.Random(n), n=n) for n, time in enumerate(now.tolist())), **fields)
    run.results[0].retimes = [[time] * 5 for time in retimes]
    points = summarize(run.results)
    points["value"] = points["level"] = now
    points["process"] = process
    history = history_of(levels, cards, since, commits)
    baseline = BaselineRef(run_id=run.id, sha=history.runs[-1].sha, relation=relation, runs=len(levels))
    return judge(run, Baseline(baseline, history), rules, points=points)
