"""An alert's state, from its troubles, the rules and what was last decided about it."""

from collections.abc import Collection, Sequence

from sqlalchemy.orm import Session

from stridewatch.schema.alerts import State
from stridewatch_service.alerts.actions import SERVICE, add_event, is_after_decision
from stridewatch_service.alerts.models import ACTIVE, Alert
from stridewatch_service.alerts.observations import place_of
from stridewatch_service.alerts.troubles import Trouble
from stridewatch_service.runs.models import RunRow


def update_state(
    session: Session, alert: Alert, troubles: Sequence[Trouble | None], hidden: Collection[Trouble], head: RunRow
) -> list[Alert]:
    """Returns the alert if its new state is news. A trouble is None where no run shows it any more."""
    lasting = [trouble for trouble in troubles if trouble and not trouble.end]
    if alert.decided_after is not None:
        # Only a later run can overrule "it is fixed", or "it is not".
        speaking = [trouble.last_shown for trouble in lasting] if alert.decision == "fixed" else [head]
        last = max(filter(None, speaking), key=place_of, default=None)
        if last and is_after_decision(session, alert, alert.decided_after, last):
            alert.decided_after, alert.decision = None, None if alert.decision == "fixed" else alert.decision
        elif alert.decision == "fixed" or not lasting:
            return []
    was = alert.state
    state, note = _lasting(alert, lasting, hidden) if lasting else _over(alert, troubles)
    if state == was or alert.decision == "false_alarm":
        return []
    alert.state = state
    add_event(session, alert, SERVICE, state, note)
    is_news = (was in ACTIVE and state == "fixed") or (was not in ACTIVE and state == "open")
    return [alert] if is_news and head.source == "measured" else []


def _lasting(alert: Alert, lasting: Sequence[Trouble], hidden: Collection[Trouble]) -> tuple[State, str]:
    shown = max({trouble.last_shown or trouble.start for trouble in lasting}, key=place_of)
    if alert.decision == "accepted":
        return "accepted", f"It still shows at {shown.sha[:8]}."
    if all(trouble in hidden for trouble in lasting):
        return "muted", "Rules cover all that is left of it."
    note = "No rule covers it any more." if alert.state == "muted" else f"It still shows at {shown.sha[:8]}."
    return "acknowledged" if alert.decision == "acknowledged" else "open", note


def _over(alert: Alert, troubles: Sequence[Trouble | None]) -> tuple[State | str, str]:
    ended = [(trouble.end, trouble.left_suite) for trouble in troubles if trouble and trouble.end]
    if ended:
        sha = max((end for end, _ in ended), key=place_of).sha[:8]
        return "fixed", f"Its cases left the suite at {sha}." if all(
            left for _, left in ended
        ) else f"No longer shown at {sha}."
    if not troubles:
        return "fixed", "The runs still show it to be over."
    if alert.state in ("fixed", "accepted"):
        return alert.state, ""
    if alert.run.retraction:
        return "false_alarm", "Its run was retracted."
    return "false_alarm", "Its run no longer shows it, or another alert has it."
