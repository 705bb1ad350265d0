"""A long table's first rows show which columns name a case, so its cases are counted before it is in memory."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from stridewatch.errors import InputError
from stridewatch.importers.decoding.delimited import lines_of, scan_columns
from stridewatch.importers.decoding.tables import Column
from stridewatch.importers.drafts import check_cases
from stridewatch.importers.source import Source
from stridewatch.schema.run import MAX_RESULTS

_HEAD_LINES = 500
_OTHER_ROWS = 10  # of units, rules, titles and totals, which a scan takes for cases


class Naming(NamedTuple):
    of_run: list[Column]
    of_case: list[Column]
    results_a_case: int


def refuse_large_run(source: Source, naming_of: Callable[[Source], Naming]) -> None:
    """`naming_of` is given the file's first lines, as a file whose notes are not reported."""
    if source.objects or not source.layout or source.text.count("\n") * len(source.layout.titles) <= MAX_RESULTS:
        return
    head = Source(source.path, source.options)
    head.text = "".join(islice(lines_of(source.text), _HEAD_LINES))
    try:
        of_run, of_case, results_a_case = naming_of(head)
    except InputError:  # the whole table may settle it
        return
    rows = scan_columns(source.text, source.layout, [*of_run, *of_case])
    check_cases(((hash(row[: len(of_run)]), hash(row)) for row in rows), results_a_case, spare=_OTHER_ROWS)
