"""Each job's run is stored once, whichever real process dies or races."""

import socket
import threading
from contextlib import suppress

from tests.runners.fleet.daemons import is_running, start_held
from tests.service.fleet.stand_in import queue
from tests.service_fixtures import Project, Service, eventually


def assert_each_stored_once(client, jobs):
    ended = [client.job(job.id) for job in jobs]
    assert [job.state for job in ended] == ["done"] * len(jobs)
    assert sorted(run.id for run in client.runs()) == sorted({job.run_id for job in ended})
    assert len({job.run_id for job in ended}) == len(jobs)


def test_a_runner_killed_in_mid_job(project, quick, daemons):
    job, runner, pid = start_held(project, quick, daemons, "--lease=3")
    runner.kill()
    eventually(lambda: not is_running(pid))
    daemons.gate.open()
    daemons.until_idle(project, quick)
    assert_each_stored_once(project.client, [job])
    assert project.client.job(job.id).attempts == 2


def test_eight_runners_racing(project, quick, daemons):
    daemons.gate.close()
    runners = [daemons.start(project, quick, f"--name=runner-{number}") for number in range(8)]
    eventually(lambda: len(list(project.client.runners())) == 8, 120)
    jobs = [queue(project.client, repo=str(quick.path), commit=quick.commit()) for _ in range(12)]
    eventually(lambda: len(daemons.gate.started()) == 8, 120)
    daemons.gate.open()
    eventually(lambda: not list(project.client.jobs(["queued", "running"])), 120)
    for runner in runners:
        runner.terminate()
    assert [runner.wait(60) for runner in runners] == [0] * 8
    assert_each_stored_once(project.client, jobs)
    assert len(daemons.gate.started()) == len(jobs)
    assert {runner.state for runner in project.client.runners()} == {"offline"}


class Tripwire:
    """Stands before a service, and kills it as a job's outcome goes in, or once it has answered."""

    def __init__(self, service, moment):
        self._service, self._moment, self.tripped = service, moment, threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                try:
                    far = socket.create_connection(("127.0.0.1", self._service.port))
                except OSError:
                    near.close()
                    continue
                for ends in ((near, far, "request", b'"ending"'), (far, near, "answer", b'"state":"done"')):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target, moment, sign):
        with suppress(OSError), target:
            while data := source.recv(2**16):
                if moment == self._moment and sign in data and not self.tripped.is_set():
                    target.sendall(data[: len(data) // 2])
                    self._service.kill()
                    self.tripped.set()
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


def test_a_service_restarted_in_mid_post(tmp_path, new_database, quick, daemons):
    with Service(tmp_path, env={"STRIDEWATCH_DATABASE_URL": new_database()}) as service:
        project, jobs = Project(service), []
        for moment in ("request", "answer"):
            wire = Tripwire(service, moment)
            jobs.append(queue(project.client, repo=str(quick.path), commit=quick.commit()))
            runner = daemons.start(project, quick, "--until-idle", "--lease=2", f"--url={wire.url}")
            assert wire.tripped.wait(60)
            assert len(list(daemons.home.glob("spool/*/*.json"))) == 1
            if moment == "request":
                # The outcome outlives its runner too.
                runner.kill()
            service.start()
            if moment == "request":
                runner = daemons.start(project, quick, "--until-idle", f"--url={wire.url}")
            assert runner.wait(120) == 0, runner.log.read_text()
            wire.listener.close()
        assert_each_stored_once(project.client, jobs)
        assert len(daemons.gate.started()) == 2
        assert not list(daemons.home.glob("spool/*/*.json"))
