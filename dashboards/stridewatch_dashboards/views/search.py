"""What the search box over cases takes: a case pattern, in which a plain word matches any part of a case."""

import re
import shlex
from dataclasses import dataclass

from stridewatch.cases import describe_case
from stridewatch.patterns import Pattern, parse_pattern
from stridewatch.schema.case import Case


@dataclass(frozen=True)
class Search:
    words: list[str]
    pattern: Pattern | None

    @classmethod
    def parse(cls, text: str) -> "Search":
        if not text.strip():
            return cls([], None)
        parse_pattern(text)  # for its errors
        terms = shlex.split(text)
        globs = [term for term in terms if re.search(r"[=*?]", term)]
        words = [term.casefold() for term in terms if term not in globs]
        return cls(words, parse_pattern(shlex.join(globs)) if globs else None)

    def has_words(self, description: str) -> bool:
        folded = description.casefold()
        return all(word in folded for word in self.words)

    def matches(self, case: Case) -> bool:
        if self.pattern and not self.pattern.matches(case):
            return False
        return not self.words or self.has_words(describe_case(case))
