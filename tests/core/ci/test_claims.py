"""What a run says of its directions and its reference excuses nothing that its baseline would hold against it."""

import pytest

from tests.core.ci.stories import skipped


def scoring(value, better, spread=0.0):
    return {0: {"unit": "points", "better": better, "samples": [value * (1 + spread * n) for n in range(-10, 11)]}}


@pytest.mark.parametrize(
    ("was", "now", "value", "expected"),
    [
        ("lower", "higher", 1000, 1),
        ("lower", "higher", 10, 1),
        ("higher", "lower", 10, 1),
        ("lower", "neither", 1000, 1),
        ("lower", "neither", 10, 0),
        ("neither", "higher", 10, 1),
        ("neither", "higher", 1000, 0),
    ],
)
def test_a_move_that_either_direction_calls_worse_fails(story, was, now, value, expected):
    assert story.main(scoring(100, was)).propose(scoring(value, now)).check().code == expected


@pytest.mark.parametrize(("was", "now"), [("lower", "higher"), ("higher", "lower")])
def test_correcting_a_direction_passes_and_is_noted(story, was, now):
    done = story.main(scoring(100, was, 0.03), count=2).propose(scoring(100, now, 0.03)).check("--strict", "--all")
    assert (done.code, "another direction than the baseline's" in " ".join(done.out.split())) == (0, True)


def test_a_direction_cannot_turn_with_a_rename(story):
    assert story.main().propose({0: {"better": "higher", "samples": [1000] * 9}}, suite="new.py").check().code == 1


@pytest.mark.parametrize("change", [{"ops": range(3)}, {"changes": {3: skipped("refused")}}], ids=["gone", "refused"])
def test_an_impl_that_is_made_the_reference_still_answers_for_its_cases(story, change):
    assert story.main().propose(reference="mine", **change).check().code == 1


@pytest.mark.parametrize("reference", ["mine", "nobody"])
def test_a_new_case_is_still_set_against_the_baselines_reference(story, reference):
    slow = [story.result("new", 10), story.result("new", 1, "torch")]
    assert story.main().propose(extra=slow, reference=reference).check().code == 1


@pytest.mark.parametrize(("own", "expected"), [(0.1, 0), (1, 1)])
def test_a_new_reference_may_take_the_old_ones_place(story, own, expected):
    story.main(extra=[story.result("op0", 1, "naive")], reference="naive")
    new = [story.result(op, 0.1, "vendor") for op in ("op0", "new")]
    cliff = story.result("op0", 5, "vendor", layout="input=transposed")
    assert story.propose(extra=[*new, cliff, story.result("new", own)], reference="vendor").check().code == expected
