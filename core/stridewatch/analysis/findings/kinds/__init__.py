"""The kinds of finding, a file each. A kind is a function from the evidence to its findings."""

from collections.abc import Callable, Iterable

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.kinds import broken, layout_cliff, missing, regression, slower_than_reference
from stridewatch.schema.verdict import Finding

Finder = Callable[[Evidence], Iterable[Finding]]

FINDERS: tuple[Finder, ...] = (
    broken.find,
    regression.find,
    slower_than_reference.find,
    layout_cliff.find,
    missing.find,
)
DOUBTERS: tuple[Finder, ...] = (regression.doubt, missing.doubt)
