"""Points in time, as people type them."""

import re
from datetime import UTC, datetime, timedelta

from stridewatch.errors import InputError

_SPAN = re.compile(r"([0-9]{1,4})([hdwy])")
_HOURS = {"h": 1, "d": 24, "w": 24 * 7, "y": 24 * 365}


def parse_moment(text: str, *, ahead: bool = False) -> datetime | None:
    """An ISO date or time (UTC unless it says), or a span such as `12h`, `30d`, `2w` or `1y`, ago or ahead of now."""
    try:
        if span := _SPAN.fullmatch(text):
            return datetime.now(UTC) + timedelta(hours=int(span[1]) * _HOURS[span[2]] * (1 if ahead else -1))
        # With no hyphen, eight digits are more likely the start of a sha.
        if "-" in text:
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        pass
    return None


def typed_moment(text: str | None, field: str, *, ahead: bool = False) -> datetime | None:
    """None where the field was left out."""
    moment = parse_moment(text, ahead=ahead) if text else None
    if text and moment is None:
        raise InputError(f"{field}: {text[:100]!r} is neither a span such as `90d` nor a date such as 2027-01-31T02:00")
    return moment
