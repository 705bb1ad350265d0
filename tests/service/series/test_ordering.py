"""Runs are ordered by ancestry, whatever their dates and the order of their arrival."""

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from stridewatch_service.series import mainline
from stridewatch_service.series.latest import latest_runs
from tests.builders import run, sha
from tests.service.in_process import on_main, outcome

FUTURE = 900_000  # hours


def history(pipeline, row):
    return [one.sha for one in mainline.newest(pipeline.session, row.stream_id, 100)][::-1]


@settings(max_examples=6, phases=[Phase.generate])
@given(st.lists(st.sampled_from([0, 1, 2, -500, 500, FUTURE]), min_size=6, max_size=6), st.permutations([*range(6), 2]))
def test_a_commit_follows_its_ancestors(new_pipeline, hours, order):
    with new_pipeline() as pipeline:
        for number in order:
            row = pipeline.post(on_main(number, outcome(100), hour=hours[number]))
        assert history(pipeline, row) == [sha(number) for number in sorted(order)]
        assert [one.sha for one in latest_runs(pipeline.session, pipeline.project)] == [sha(5)]


@settings(max_examples=6, phases=[Phase.generate])
@given(st.lists(st.sampled_from([0, 1, -500, 500, FUTURE]), min_size=5, max_size=5), st.permutations(range(5)))
def test_a_commit_follows_its_ancestors_in_other_suites(new_pipeline, hours, order):
    with new_pipeline() as pipeline:
        rows = {n: pipeline.post(on_main(n, outcome(100), hour=hours[n], suite="aabbc"[n])) for n in order}
        pipeline.session.expire_all()
        assert all(rows[n].ordered_at < rows[n + 1].ordered_at for n in range(4))


def test_a_commit_from_the_future_that_a_force_push_drops_is_not_the_latest(pipeline):
    pipeline.post(run(commit="root"))
    pipeline.post(run(commit="dropped", parents=["root"], hour=FUTURE))
    row = pipeline.post(run(commit="instead", parents=["root"], hour=1))
    assert history(pipeline, row) == [sha("root"), sha("dropped"), sha("instead")]


def test_a_branch_has_no_say_in_the_order_of_history(pipeline):
    pipeline.post(run(commit="a"))
    pipeline.post(run(commit="b", hour=1))
    row = pipeline.post(run(commit="c", parents=["topic"], hour=2))
    pipeline.post(run(commit="topic", branch="topic", hour=50))
    pipeline.post(run(commit="d", hour=3))
    assert history(pipeline, row) == [sha(name) for name in "abcd"]
