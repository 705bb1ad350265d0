"""Outcomes on disk, from the end of a job until the service has them."""

import hashlib
import logging
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from pydantic import ValidationError

from stridewatch.client import Client
from stridewatch.errors import InputError, ServiceRefused
from stridewatch.runfiles import write_run, write_whole
from stridewatch.schema.fleet import Outcome

log = logging.getLogger(__name__)

_UNUSABLE = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_NOT_OURS = (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)


class Spool:
    """Runners that share a folder may deliver each other's outcomes, which does no harm."""

    def __init__(self, home: Path, client: Client) -> None:
        self._client = client
        self._folder = home / "spool" / hashlib.sha256(f"{client.url} {client.project}".encode()).hexdigest()[:16]
        self._refused = home / "refused"
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._unwritten: dict[int, Outcome] = {}

    def add(self, job_id: int, outcome: Outcome) -> None:
        try:
            data = outcome.model_dump_json(exclude_unset=True).encode()
            write_whole(self._folder / f"{job_id}-{outcome.token}.json", data)
        except InputError as error:
            log.warning("The outcome of job %d waits in memory: %s", job_id, error)
            self._unwritten[job_id] = outcome

    def deliver(self) -> None:
        """Send all that waits. Where the service is away it raises, with the rest still in place."""
        for job_id, outcome in list(self._unwritten.items()):
            self._send(job_id, outcome)
            del self._unwritten[job_id]
        for path in sorted(self._folder.glob("[0-9]*.json")):
            try:
                job_id, outcome = int(path.name.partition("-")[0]), Outcome.model_validate_json(path.read_bytes())
            except FileNotFoundError:
                continue
            except (ValidationError, ValueError):
                log.warning("%s is damaged, and is set aside", path)
                path.replace(path.with_suffix(".damaged"))
                continue
            self._send(job_id, outcome)
            path.unlink(missing_ok=True)

    def _send(self, job_id: int, outcome: Outcome) -> None:
        try:
            job = self._client.finish_job(job_id, outcome)
            log.info("Job %d is %s%s", job_id, job.state, f": {job.message}" if job.message else ".")
        except ServiceRefused as error:
            if error.status not in (*_UNUSABLE, *_NOT_OURS):
                raise
            log.warning("The outcome of job %d was refused: %s", job_id, error.detail)
            if outcome.run:
                self._refused.mkdir(exist_ok=True)
                write_run(outcome.run, path := self._refused / f"{outcome.run.id}.json")
                log.warning("Its run is kept in %s", path)
            if outcome.ending == "done":
                # This ends the job where the lease still holds, and is refused in its turn where it does not.
                message = f"The service refused its result: {error.detail}"
                failed = Outcome(token=outcome.token, ending="code_fault", message=message, log=outcome.log)
                with suppress(ServiceRefused):
                    self._client.finish_job(job_id, failed)
