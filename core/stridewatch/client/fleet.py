"""Jobs and runners."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from uuid import UUID

from stridewatch.client.transport import Transport
from stridewatch.schema.fleet import (
    Claim,
    GithubHook,
    Heartbeat,
    JobInfo,
    JobLog,
    JobState,
    NewJob,
    NewTrigger,
    Offer,
    Outcome,
    Presence,
    RunnerInfo,
    TriggerInfo,
)


class FleetCalls(Transport):
    def queue_job(self, job: NewJob) -> tuple[JobInfo, bool]:
        """Returns the job, and False where the same one was already in the queue."""
        response = self.send("POST", self.in_project("/jobs"), job, repeatable=True)
        return self.parse(JobInfo, response), response.status_code == HTTPStatus.CREATED

    def jobs(self, states: Sequence[JobState] = (), *, commit: str | None = None) -> Iterator[JobInfo]:
        """Newest first. With no states, all."""
        return self.pages(JobInfo, self.in_project("/jobs"), {"state": list(states), "commit": commit, "limit": 200})

    def job(self, job_id: int) -> JobInfo:
        return self.parse(JobInfo, self.send("GET", self.in_project(f"/jobs/{job_id}")))

    def job_log(self, job_id: int, after: int = 0) -> JobLog:
        return self.parse(JobLog, self.send("GET", self.in_project(f"/jobs/{job_id}/log"), query={"after": after}))

    def cancel_job(self, job_id: int) -> JobInfo:
        return self._job_from(f"/jobs/{job_id}/cancel")

    def approve_job(self, job_id: int) -> JobInfo:
        return self._job_from(f"/jobs/{job_id}/approve")

    def confirm_alert(self, alert_id: int) -> JobInfo:
        return self._job_from(f"/alerts/{alert_id}/confirm")

    def bisect_alert(self, alert_id: int) -> JobInfo:
        return self._job_from(f"/alerts/{alert_id}/bisect")

    def triggers(self) -> Iterator[TriggerInfo]:
        return self.pages(TriggerInfo, self.in_project("/triggers"))

    def add_trigger(self, trigger: NewTrigger) -> TriggerInfo:
        return self.parse(TriggerInfo, self.send("POST", self.in_project("/triggers"), trigger))

    def remove_trigger(self, trigger_id: int) -> None:
        self.send("DELETE", self.in_project(f"/triggers/{trigger_id}"))

    def renew_github_secret(self) -> GithubHook:
        return self.parse(GithubHook, self.send("POST", self.in_project("/github/secret")))

    def runners(self) -> Iterator[RunnerInfo]:
        return self.pages(RunnerInfo, self.in_project("/runners"), {"limit": 1000})

    def announce_runner(self, runner_id: UUID, presence: Presence) -> None:
        self.send("PUT", self.in_project(f"/runners/{runner_id}"), presence, timeout=10)

    def claim_job(self, runner_id: UUID, claim: Claim) -> Offer:
        path = self.in_project(f"/runners/{runner_id}/claim")
        return self.parse(Offer, self.send("POST", path, claim, timeout=claim.wait + 30))

    def send_heartbeat(self, job_id: int, heartbeat: Heartbeat) -> None:
        """Refused with 409 once the job is cancelled or the lease has lapsed."""
        self.send("POST", self.in_project(f"/jobs/{job_id}/heartbeat"), heartbeat, timeout=10)

    def finish_job(self, job_id: int, outcome: Outcome) -> JobInfo:
        path = self.in_project(f"/jobs/{job_id}/finish")
        return self.parse(JobInfo, self.send("POST", path, outcome, timeout=120, repeatable=True))

    def _job_from(self, path: str) -> JobInfo:
        return self.parse(JobInfo, self.send("POST", self.in_project(path)))
