import random

import pytest

from stridewatch_service.series import movers
from stridewatch_service.series.since import resolve_since
from tests.builders import result, run, sha
from tests.service.in_process import on_main


def moved(pipeline, since):
    found = movers.movers(pipeline.session, pipeline.project, resolve_since(pipeline.session, pipeline.project, since))
    return {one.series.case.op: (round(one.ratio, 1), one.good_sha, one.bad_sha, one.newest_only) for one in found}


def test_levels_move_and_neither_spikes_nor_a_case_s_own_noise_do(pipeline, monkeypatch):
    rng = random.Random(0)
    for n in range(21):
        times = {
            "step": 110 if n >= 12 else 100,
            "creep": 100 + 2 * n,
            "spikes": 300 if n in (3, 20) else 100,
            "noisy": 100 + 10 * (n % 2),
        }
        pipeline.post(on_main(n, *(result(time, op, rng=rng) for op, time in times.items())))
    step = (1.1, sha(11), sha(12), False)
    found = moved(pipeline, sha(3))
    assert (list(found), found["step"]) == (["creep", "step", "spikes"], step)
    assert found["spikes"] == (3.0, sha(19), sha(20), True)
    assert found["creep"][1:3] in [(sha(left), sha(arrived)) for left in (6, 7) for arrived in (15, 16)]
    assert moved(pipeline, sha(11))["step"] == step
    assert "noisy" not in moved(pipeline, sha(4))
    assert "step" not in moved(pipeline, sha(12))

    monkeypatch.setattr(movers, "_MOST_RUNS", 8)
    assert moved(pipeline, "2025-01-01")["step"] == (1.1, sha(11), sha(14), False)
    pipeline.examine()
    assert moved(pipeline, "2025-01-01")["step"] == step


@pytest.mark.parametrize("since", [sha(2), sha("topic")])
def test_a_commit_goes_by_ancestry_though_it_is_unmeasured_or_on_a_later_branch(pipeline, since):
    for n in (0, 1, 3, 4, 5):
        pipeline.post(on_main(n, result(150 if n >= 4 else 100, "op")))
    pipeline.post(run([result(100, "op")], "topic", [2], branch="topic", hour=99))
    assert moved(pipeline, since) == {"op": (1.5, sha(3), sha(4), False)}
