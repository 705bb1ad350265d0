"""The kinds of finding, a file each. A kind is a function from the evidence to its findings.

It sets `fails` where the finding counts. The judge clears that on those that are known or muted.
"""

from collections.abc import Callable, Iterable

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.kinds import (
    broken,
    cost_growth,
    fragile,
    layout_cliff,
    missing,
    overhead,
    regression,
    slower_than_reference,
)
from stridewatch.schema.verdict import Finding

Finder = Callable[[Evidence], Iterable[Finding]]

FINDERS: tuple[Finder, ...] = (
    broken.find,
    fragile.find,
    regression.find,
    cost_growth.find,
    overhead.find,
    slower_than_reference.find,
    layout_cliff.find,
    missing.find,
)
DOUBTERS: tuple[Finder, ...] = (regression.doubt, missing.doubt)
