"""A message as Slack's incoming webhooks take it. Users' text goes only where Slack reads no markup."""

import html
import json
from typing import Any
from urllib.parse import quote

from stridewatch.reports.plain import one_line
from stridewatch.schema.alerts import AlertInfo
from stridewatch.schema.webhooks import WebhookMessage
from stridewatch.wording import counted

_LONGEST_TEXT = 600  # a block holds 3,000 characters, and escaping makes at most five of one


def slack_body(message: WebhookMessage) -> str:
    heading, alert = _heading(message), message.alert
    blocks: list[dict[str, Any]] = [{"type": "section", "text": _plain(heading)}]
    if alert:
        found = alert.message if message.type == "alert.opened" else f"It was: {alert.message}"
        blocks += [{"type": "section", "text": _plain(found)}, {"type": "context", "elements": [_plain(_where(alert))]}]
    if message.url:
        link = f"<{quote(message.url, safe='%/:[]')}|Open in Stridewatch>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    return json.dumps({"text": _escape(heading), "mrkdwn": False, "unfurl_links": False, "blocks": blocks})


def _heading(message: WebhookMessage) -> str:
    if (alert := message.alert) is None:
        return f"Stridewatch will send the alerts of {message.project} here."
    event = "New alert" if message.type == "alert.opened" else "Fixed: alert"
    return f"{event} {alert.id} in {message.project} ({alert.kind.replace('_', ' ')}): {alert.title}"


def _where(alert: AlertInfo) -> str:
    last_good = f", last good at {alert.good_sha[:8]}" if alert.good_sha else ""
    cases = counted(alert.case_count, "case").capitalize()
    return f"{cases} on {alert.stream.device_model}, first seen at {alert.bad_sha[:8]}{last_good}"


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escape(text), "emoji": False}


def _escape(text: str) -> str:
    return html.escape(one_line(text, _LONGEST_TEXT), quote=False)
