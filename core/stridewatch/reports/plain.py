"""Users' text, made fit to stand on one line of any report."""

import re

# What moves a cursor, starts a line, reorders one, or cannot be written in XML.
_UNFIT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def one_line(text: str, most: int | None = None) -> str:
    """Control characters are spelled out, as `\\n`. Text longer than `most` characters is cut."""
    text = _UNFIT.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return text if most is None or len(text) <= most else f"{text[: most - 1]}…"
