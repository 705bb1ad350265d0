import os
import subprocess

import pytest

from tests.runners.fleet.slurm_node import PROGRAMS, one_node
from tests.service.fleet.stand_in import queue
from tests.service_fixtures import ADMIN_TOKEN, STRIDEWATCH, eventually, stridewatch


@pytest.fixture
def slurm(open_folder):
    if absent := [name for name, path in PROGRAMS.items() if path is None]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Slurm and munge: {', '.join(absent)} not found")
    with one_node(open_folder) as running:
        yield running


def test_runners_on_slurm_follow_the_queue(project, repo, daemons, slurm):
    client, gate, env = project.client, daemons.gate, project.env | slurm.env
    options = ["fleet", "slurm", f"--allow-repo={repo.path}", "--device=cpu", "--cpus=1", f"--work-dir={daemons.home}"]
    gate.close()
    jobs = [queue(client, repo=str(repo.path), commit=repo.commit(gate.files)) for _ in range(4)]
    unfit = queue(client, repo=str(repo.path), labels=["elsewhere"])
    refused = stridewatch(*options, "--partition=absent", env=env)
    assert (refused.returncode, "invalid partition" in refused.stderr.lower()) == (2, True), refused.stderr

    more = ["--max-runners=3", "--interval=0.3", "--idle-exit=1", "--until-idle"]
    with subprocess.Popen([*STRIDEWATCH, *options, *more], env=os.environ | env) as scaler:
        try:
            eventually(lambda: len(gate.started()) == 2, 120)
            assert slurm.states() == ["PENDING", "RUNNING", "RUNNING"]
            for job in list(client.jobs(["queued"]))[1:]:
                client.cancel_job(job.id)
            eventually(lambda: slurm.states() == ["RUNNING", "RUNNING"])
            gate.open()
            assert scaler.wait(120) == 0
        finally:
            scaler.kill()
    ended = [client.job(job.id) for job in (*jobs, unfit)]
    assert [job.state for job in ended] == ["done", "done", "cancelled", "cancelled", "queued"]
    assert len({job.runner for job in ended[:2] if job.runner.startswith("slurm-")}) == len(list(client.runs())) == 2
    assert not any(ADMIN_TOKEN.encode() in path.read_bytes() for path in (daemons.home / "slurm").iterdir())


def test_the_warning_lets_a_job_finish_and_cancelling_hands_it_back(project, repo, daemons, slurm):
    client, gate = project.client, daemons.gate
    gate.close()
    job = queue(client, repo=str(repo.path), commit=repo.commit(gate.files))
    options = [f"--allow-repo={repo.path}", "--device=cpu", "--cpus=1", f"--work-dir={daemons.home}", "--interval=0.3"]
    command = [*STRIDEWATCH, "fleet", "slurm", *options, "--sbatch=exclusive", "--max-runners=1", "--until-idle"]

    def running():
        return slurm("squeue", "--noheader", "--states=RUNNING", "--format=%A").strip()

    def output(number):
        return (daemons.home / f"slurm/{number}_0_log.out").read_text()

    with subprocess.Popen(command, env=os.environ | project.env | slurm.env) as scaler:
        try:
            eventually(gate.started, 120)
            assert slurm("squeue", "--noheader", "--format=%C").strip() == "2"
            slurm("scancel", number := running())
            eventually(lambda: len(gate.started()) == 2, 120)
            assert f"Job {job.id} is queued" in output(number)
            slurm("scancel", "--signal=USR2", number := running())
            eventually(lambda: "Finishing the job" in output(number))
            gate.open()
            assert scaler.wait(120) == 0
        finally:
            scaler.kill()
    assert (client.job(job.id).state, client.job(job.id).attempts) == ("done", 2)
