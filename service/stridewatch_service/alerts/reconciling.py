"""Bringing a stream's alerts in line with its troubles and the rules.

Nothing here asks what has just happened. It looks at history again from the earliest run that changed, so the alerts
that are active come out the same in whatever order runs, rules and retractions arrived.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session

from stridewatch_service.alerts.actions import SERVICE, add_event
from stridewatch_service.alerts.levels import is_same_step
from stridewatch_service.alerts.lines import Line, is_superseded, line_of
from stridewatch_service.alerts.models import ACTIVE, Alert, AlertCaseRow
from stridewatch_service.alerts.observations import (
    Key,
    Place,
    longest_window,
    observe,
    place_of,
    runs_before,
    runs_from,
    runs_of_line,
)
from stridewatch_service.alerts.opening import AtHand, lead_with_worst, open_alerts, retitle
from stridewatch_service.alerts.renaming import adopt_alerts
from stridewatch_service.alerts.states import update_state
from stridewatch_service.alerts.troubles import Trouble, find_troubles
from stridewatch_service.database.bulk import fetch_binary, is_among
from stridewatch_service.rules.queries import rules_in_force, silences
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.queries import load_series


@dataclass(slots=True)
class _StoredCase:
    """Thousands of these load far quicker than their rows."""

    alert_id: int
    series_id: int
    kind: str
    metric: str
    ratio: float | None
    before: float | None
    after: float | None
    faults: list[str]
    from_history: bool
    fixed: bool
    ended_in: int | None

    @property
    def key(self) -> Key:
        return self.series_id, self.kind, self.metric


# Those that last, that ended in a run that is looked at again, or that began in the window or at a retracted run.
_CASES = f"""
    SELECT {", ".join(f"c.{each.name}" for each in fields(_StoredCase))}
    FROM alerts a JOIN runs began ON began.id = a.run_id JOIN alert_cases c ON c.alert_id = a.id
    WHERE a.stream_id = %s AND (
        NOT c.fixed OR c.ended_in = ANY(%s) OR (NOT c.from_history AND (began.ordered_at, began.id) >= (%s, %s))
    )
"""
_DAWN: Place = datetime(1970, 1, 1, tzinfo=UTC), 0
_OF_STREAM = select(Alert).where(Alert.stream_id == bindparam("stream")).order_by(Alert.id)


@dataclass
class _Review:
    """`troubles` has, for each stored case, the trouble that it is about. None where no run shows it any more."""

    alerts: dict[int, Alert]
    troubles: defaultdict[int, list[tuple[_StoredCase, Trouble | None]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    followed: set[Trouble] = field(default_factory=set)  # from where their alerts say that they began
    unclaimed: list[Trouble] = field(default_factory=list)


def reconcile(session: Session, changed: RunRow, *, deeply: bool = False, at_hand: AtHand | None = None) -> list[Alert]:
    """Returns the alerts that are news. Hold the stream's lock.

    `deeply` looks at all of recent history, under the suite's former names too.
    """
    line, most = line_of(session, changed) if deeply else Line(changed.stream_id), longest_window(changed)
    if deeply:
        adopt_alerts(session, line)
    later = runs_of_line(session, line, most) if deeply else runs_from(session, changed.stream_id, changed, most)
    if len(later) == most:
        window, first = later, place_of(later[0])
    elif deeply:
        window, first = later, _DAWN
    else:
        window = [*runs_before(session, changed, later), *later]
        first = min(map(place_of, [changed, *window]))
    review = _review(session, line, window, first, [changed, *later])
    claimed = [trouble for own in review.troubles.values() for _, trouble in own if trouble and not trouble.end]
    hidden = _hidden(session, changed.project_id, [*claimed, *review.unclaimed])
    wanted = [trouble for trouble in review.unclaimed if trouble not in hidden]
    if wanted and is_superseded(session, changed.project_id, changed.stream_id):
        wanted = []  # its alerts have gone on with the suite
    if not deeply and (
        any(trouble.may_be_older for trouble in (*claimed, *wanted))
        or (wanted and adopt_alerts(session, line_of(session, changed)))
    ):
        return reconcile(session, changed, deeply=True, at_hand=at_hand)

    news, head = [], window[-1] if window else changed
    for alert in review.alerts.values():
        own = review.troubles[alert.id]
        if _store_cases(session, own):
            lead_with_worst(session, alert)
        # A window that does not reach back to the first run cannot tell where those at its edge began.
        placed = [one for _, one in own if one and one not in review.followed and (first == _DAWN or one.previous)]
        strays = _move_to_start(session, alert, placed)
        if strays:
            _split_off(session, line, alert, strays, at_hand)
        news += update_state(session, alert, [one for _, one in own if one not in strays], hidden, head)
    return list(dict.fromkeys(news + open_alerts(session, line, wanted, at_hand)))


def _review(session: Session, line: Line, window: list[RunRow], first: Place, again: list[RunRow]) -> _Review:
    """What began from `first` on is sought in the window. An end is in question only if it lies among `again`."""
    stream_id = line.stream_id
    cases = [_StoredCase(*row) for row in fetch_binary(session, _CASES, stream_id, [row.id for row in again], *first)]
    bearing = _OF_STREAM.where(is_among(Alert.id, {case.alert_id for case in cases}) | Alert.state.in_(ACTIVE))
    review = _Review({alert.id: alert for alert in session.scalars(bearing, {"stream": stream_id})})

    starts, sought = {key: alert.run for key, alert in review.alerts.items()}, []
    older = {key for key, start in starts.items() if place_of(start) < first or start.stream_id not in line.streams}
    for case in cases:
        start = starts[case.alert_id]
        if case.from_history or case.alert_id in older:
            trouble = Trouble(case.key, start, case.ratio, tuple(case.faults), case.before, case.after)
            taken_back = case.from_history and start.retraction is not None
            review.troubles[case.alert_id].append((case, None if taken_back else trouble))
            review.followed.update(() if taken_back else [trouble])
        else:
            sought.append(case)
    unclaimed = defaultdict(list)
    for trouble in find_troubles(observe(session, line, window), review.followed):
        unclaimed[trouble.key].append(trouble)
    # Where two troubles turn out to be one, it goes to the first alert that is not over.
    for case in sorted(sought, key=lambda case: (case.fixed, place_of(starts[case.alert_id]))):
        start, candidates = starts[case.alert_id], unclaimed[case.key]
        own = next((trouble for trouble in reversed(candidates) if _is_about(case, start, trouble)), None)
        review.troubles[case.alert_id].append((case, own))
        if own:
            candidates.remove(own)
    review.unclaimed = [one for own in unclaimed.values() for one in own if one.worth_alert and not one.end]
    return review


def _is_about(case: _StoredCase, start: RunRow, trouble: Trouble) -> bool:
    if not trouble.spans(place_of(start)) or not trouble.is_shown_by(case.faults):
        return False
    return (
        case.kind != "regression"
        or trouble.start.sha == start.sha
        or is_same_step(trouble.before, trouble.after, case.after)
    )


def _hidden(session: Session, project_id: int, troubles: Sequence[Trouble]) -> set[Trouble]:
    if not troubles or not (rules := rules_in_force(session, project_id)):
        return set()
    series = load_series(session, [trouble.key[0] for trouble in troubles])
    return {one for one, of in zip(troubles, series, strict=True) if silences(rules, of.case, one.key[1], one.ratio)}


def _store_cases(session: Session, own: list[tuple[_StoredCase, Trouble | None]]) -> bool:
    """Returns whether any changed."""
    changes = defaultdict(list)
    for case, trouble in own:
        if trouble:
            now = (trouble.end is not None, trouble.end and trouble.end.id, trouble.faults)
        else:
            now = (True, case.ended_in, tuple(case.faults))
        if now != (case.fixed, case.ended_in, tuple(case.faults)):
            changes[case.alert_id, case.kind, case.metric, now].append(case.series_id)
    for (alert_id, kind, metric, (fixed, ended_in, faults)), series_ids in changes.items():
        these = update(AlertCaseRow).filter_by(alert_id=alert_id, kind=kind, metric=metric)
        these = these.where(is_among(AlertCaseRow.series_id, series_ids))
        session.execute(
            these.values(fixed=fixed, ended_in=ended_in, faults=list(faults)),
            execution_options={"synchronize_session": False},
        )
    return bool(changes)


def _move_to_start(session: Session, alert: Alert, derived: list[Trouble]) -> set[Trouble]:
    """A late or retracted run can show that an alert began elsewhere. Returns the lasting troubles that differ."""
    if not derived:
        return set()
    starts = Counter(trouble.start for trouble in derived if not trouble.end) or Counter(one.start for one in derived)
    if alert.run not in starts:
        alert.run = starts.most_common(1)[0][0]
        alert.run_id = alert.run.id
        add_event(session, alert, SERVICE, None, f"The runs now show it first at {alert.run.sha[:8]}.")
    if not alert.bisected:
        good = Counter(trouble.good_sha for trouble in derived if trouble.start is alert.run)
        alert.good_sha, alert.bad_sha = good.most_common(1)[0][0], alert.run.sha
    return {trouble for trouble in derived if trouble.start is not alert.run and not trouble.end}


def _split_off(session: Session, line: Line, alert: Alert, strays: set[Trouble], at_hand: AtHand | None) -> None:
    for kind, metric in {trouble.key[1:] for trouble in strays}:
        these = delete(AlertCaseRow).filter_by(alert_id=alert.id, kind=kind, metric=metric)
        series_ids = [trouble.key[0] for trouble in strays if trouble.key[1:] == (kind, metric)]
        session.execute(
            these.where(is_among(AlertCaseRow.series_id, series_ids)), execution_options={"synchronize_session": False}
        )
    retitle(session, alert)
    open_alerts(session, line, sorted(strays, key=lambda trouble: trouble.key), at_hand, split_from=alert)
    add_event(
        session, alert, SERVICE, None, f"{len(strays):,} of its cases began at another commit, and were split off."
    )
