import pytest

from stridewatch.errors import InputError
from stridewatch.schema.case import Case
from stridewatch.schema.run import Result
from stridewatch_runners.process.journal import Journal

RESULT = Result(case=Case(op="sqrt", impl="mine"), status="checked")


@pytest.fixture
def path(tmp_path):
    journal = Journal(tmp_path / "journal")
    journal.begin({"the software": "1.0"})
    journal.add(RESULT)
    return journal.path


def test_results_of_other_software_are_not_resumed_and_not_lost(path):
    with pytest.raises(InputError, match="the software"):
        Journal(path, resume=True).begin({"the software": "1.1"})
    assert list(Journal(path, resume=True).begin({"the software": "1.0"})) == [RESULT.case.id]


def test_a_run_that_does_not_resume_starts_afresh(path):
    assert Journal(path).begin({"the software": "1.0"}) == {}
    assert Journal(path, resume=True).begin({"the software": "1.0"}) == {}
