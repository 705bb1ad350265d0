"""Users' text in GitHub's Markdown, shown as written and acting on nothing."""

import re
from urllib.parse import quote

from stridewatch.reports.plain import one_line

# GitHub looks for mentions, issues, links, emoji and mathematics after it has read backslashes. Only code is spared.
_ACTIVE = re.compile(r"[@#$]|:.|www\.|gh-\d", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|]")
_STARTS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def escape(text: str, most: int = 600) -> str:
    """For a paragraph, a heading, a list item or a table's cell."""
    words = re.split(r"([ |])", one_line(text, most).strip())
    escaped = "".join(_code(word) if _ACTIVE.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in words)
    return _STARTS_A_BLOCK.sub(r"\1\\", escaped)


def code_block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}sh\n{one_line(text)}\n{fence}"


def link(label: str, url: str | None) -> str:
    """The label is Markdown already."""
    return f"[{label}]({quote(url, safe='%/:?=&#[]')})" if url else label


def _code(word: str) -> str:
    code = word.rstrip(".,;")
    fence, pad = _fence(code, 1), " " if "`" in code else ""
    return f"{fence}{pad}{code}{pad}{fence}{word[len(code) :]}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
