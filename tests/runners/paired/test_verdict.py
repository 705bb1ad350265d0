"""`ab` exits by the gate's rules."""

import pytest

from stridewatch.schema.fleet import Comparison, PairedCase
from stridewatch.schema.run import Result
from stridewatch_runners.paired.verdict import verdict_on
from tests.builders import result, sha
from tests.core.ci.stories import CHECKED, CRASHED, WRONG, skipped, wrong


def results(second):
    """The first case is always timed. None leaves the second out."""
    others = [] if second is None else [({"case": result(n=2)["case"]} | second) if second else result(n=2)]
    return [Result.model_validate(each) for each in (result(n=1), *others)]


def comparison(change="unchanged", ratio=1.0, pairs=4):
    paired = PairedCase(case=result(n=1)["case"], change=change, pairs=pairs, ratio=ratio)
    return Comparison(base=sha("a"), head=sha("b"), cases=[paired])


@pytest.mark.parametrize(
    ("base", "head", "code"),
    [
        ({}, {}, 0),
        (None, {}, 0),
        (WRONG, WRONG, 0),
        ({}, None, 1),
        (None, WRONG, 1),
        (WRONG, CRASHED, 1),
        (wrong("stale"), wrong("stale", "wrong_output"), 1),
        ({}, skipped("refused"), 1),
        ({}, skipped("reference"), 2),
        ({}, CHECKED, 2),
    ],
)
def test_what_is_not_a_time_is_judged_as_in_any_run(base, head, code):
    assert verdict_on(comparison(), results(base), results(head), "cuda").exit_code() == code


@pytest.mark.parametrize(
    ("paired", "device", "code"),
    [
        (("slower", 1.02), "cuda", 1),
        (("undecided", 1.2), "cuda", 0),
        (("undecided", 1.5), "cuda", 2),
        (("undecided", 1.5), "cpu", 0),
        (("untimed", None, 0), "cpu", 2),
    ],
)
def test_the_pairs_alone_judge_a_time(paired, device, code):
    unlucky = [Result.model_validate(result(900, n=1))]
    assert verdict_on(comparison(*paired), results(None), unlucky, device).exit_code() == code
