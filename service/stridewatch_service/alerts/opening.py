"""Alerts for the findings of a verdict that have none."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from stridewatch.analysis.findings.evidence import PEERS
from stridewatch.analysis.findings.grouping import group
from stridewatch.schema.verdict import Finding
from stridewatch_service.alerts.actions import SERVICE, add_event, open_alert
from stridewatch_service.alerts.levels import is_same_step
from stridewatch_service.alerts.models import Alert, AlertCaseRow
from stridewatch_service.alerts.tracking import LONGEST_RANGE, Judged, Tracked
from stridewatch_service.commits.queries import descendants
from stridewatch_service.database.bulk import is_among
from stridewatch_service.runs.models import RunRow

# One slow change often shows as all three. The first that an impl has leads its alert, and the others join it.
_SLOW_KINDS = ("regression", "slower_than_reference", "layout_cliff")


def find_unreported(session: Session, judged: Judged, tracked: list[Tracked], newest: bool) -> list[Finding]:
    """The findings that deserve an alert and have none."""
    live = defaultdict(list)
    for one in tracked:
        if not one.case.fixed or one.alert.run_id == judged.row.id:
            live[one.case.series_id, one.case.kind].append(one)
    unreported, harmless = {}, PEERS | {judged.run.reference}
    for key, finding in judged.shown.items():
        if finding.fails or (finding.known and not finding.muted and finding.case.impl not in harmless):
            same = [one for one in live[key] if _is_same(judged, finding, one)]
            if all(judged.row.commit_time < one.alert.run.commit_time for one in same):
                for one in same:
                    _move_earlier(session, judged, one.alert, finding)
            if not same:
                unreported[key] = finding
    if unreported:
        # A known finding raises an alert only if it never had one, as when its mute has just expired.
        had = select(AlertCaseRow.series_id, AlertCaseRow.kind, Alert.id).join(Alert)
        of_these = is_among(AlertCaseRow.series_id, {series_id for series_id, _ in unreported})
        covers = cache(lambda alert_id: _covers(session, session.get_one(Alert, alert_id), judged.row, newest))
        for series_id, kind, alert_id in session.execute(had.where(of_these)).all():
            if (series_id, kind) in unreported and (unreported[series_id, kind].known or covers(alert_id)):
                del unreported[series_id, kind]
    return list(unreported.values())


def _covers(session: Session, alert: Alert, row: RunRow, newest: bool) -> bool:
    """Whether a run is a rerun of the alert's commit, or a late one from the range of an alert that is over."""
    if alert.run.sha == row.sha:
        return not (newest and alert.state == "fixed")  # at the head of the branch, that is a relapse
    if newest or alert.state != "fixed" or alert.good_sha is None or row.commit_time > alert.run.commit_time:
        return False
    return row.sha in descendants(session, alert.project_id, alert.good_sha, LONGEST_RANGE)


def _is_same(judged: Judged, finding: Finding, tracked: Tracked) -> bool:
    if finding.kind != "regression" or tracked.alert.run.sha == judged.row.sha:
        return True
    case = _case_row(judged, finding)
    return is_same_step(case.before, case.after, tracked.case.after)


def _move_earlier(session: Session, judged: Judged, alert: Alert, finding: Finding) -> None:
    """A run that arrives late can show that the trouble began before the alert says."""
    row = judged.row
    if row.commit_time < alert.run.commit_time and not finding.known and alert.bad_sha == alert.run.sha:
        alert.run, alert.run_id, alert.bad_sha, alert.good_sha = row, row.id, row.sha, judged.baseline_sha
        add_event(session, alert, SERVICE, None, f"An earlier commit, {row.sha[:8]}, has it too.")


def open_new(session: Session, judged: Judged, findings: list[Finding]) -> Iterator[Alert]:
    if not findings:
        return
    leading: dict[tuple[str, str], str] = {}
    for kind in reversed(_SLOW_KINDS):
        leading |= {_impl(finding): kind for finding in findings if finding.kind == kind}
    leaders, followers = [], defaultdict(list)
    for finding in findings:
        if finding.kind in _SLOW_KINDS and finding.kind != leading[_impl(finding)]:
            followers[_impl(finding)].append(finding)
        else:
            leaders.append(finding)
    for cause in group(leaders, [result.case for result in judged.run.results]):
        members = list(cause.findings)
        if cause.kind in _SLOW_KINDS:
            for impl in dict.fromkeys(map(_impl, cause.findings)):
                members += followers.pop(impl, [])
        good_sha = None if all(finding.known for finding in cause.findings) else judged.baseline_sha
        cases = [_case_row(judged, finding) for finding in members]
        yield open_alert(session, judged.row, cause.title, cases, good_sha)


def _impl(finding: Finding) -> tuple[str, str]:
    return finding.case.op, finding.case.impl


def _case_row(judged: Judged, finding: Finding) -> AlertCaseRow:
    assert finding.position is not None
    series_id = int(judged.own.series_ids[finding.position])
    row = AlertCaseRow(series_id=series_id, kind=finding.kind, message=finding.message, ratio=finding.ratio)
    if finding.kind == "regression" and finding.ratio:
        higher = judged.run.results[finding.position].direction == "higher"
        row.after = float(judged.own.points["value"][finding.position])
        row.before = row.after * finding.ratio if higher else row.after / finding.ratio
    return row
