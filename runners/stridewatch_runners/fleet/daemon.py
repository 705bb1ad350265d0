"""The daemon: a thread for each card claims a job, sees it done and delivers it."""

import logging
import math
import signal
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Literal

from stridewatch.client import Client
from stridewatch.errors import InputError, ServiceRefused, ServiceUnreachable, StridewatchError
from stridewatch.repositories import repository_key
from stridewatch.schema.fleet import Card, Claim, Lease, Presence
from stridewatch_runners.fleet.attempt import Attempt, LeaseLost, RunnerOptions
from stridewatch_runners.fleet.cards import LocalCard
from stridewatch_runners.fleet.environment import hide_memory
from stridewatch_runners.fleet.spool import Spool

log = logging.getLogger(__name__)

_LONG_POLL_S, _SHORT_POLL_S = 25.0, 0.5
_LONGEST_RETRY_S = 5.0
_CARD_POLL_S = 2.0
_LONGEST_REST_S = 300.0
_MAY_PASS = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}
WARNED_DRAIN_S = 60.0
# How long a runner that is meant to exit waits for a service that is away.
_PATIENCE_S, _DRAIN_PATIENCE_S = 300.0, 20.0


class Shutdown:
    """The first signal lets each job finish. A second, or the drain's time-out, hands the jobs back."""

    def __init__(self, drain_timeout: float | None) -> None:
        self._patience = math.inf if drain_timeout is None else drain_timeout
        self._deadline = math.inf
        self.asked = False

    def ask(self, *details: object) -> None:
        self._deadline = time.monotonic() + (0 if self.asked else self._patience)
        self.asked = True

    def warn(self, *details: object) -> None:
        """A scheduler's notice that the time is nearly up."""
        self._deadline = min(self._deadline, time.monotonic() + WARNED_DRAIN_S)
        self.asked = True

    def is_due(self) -> bool:
        return time.monotonic() >= self._deadline

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.asked and time.monotonic() < until:
            time.sleep(0.1)


class Runner(threading.Thread):
    """One card. `working` is held from a job's claim until it is delivered, so that the daemon does not leave then."""

    def __init__(self, client: Client, card: LocalCard, options: RunnerOptions, shutdown: Shutdown) -> None:
        super().__init__(daemon=True)
        self.working = threading.Lock()
        self.error: BaseException | None = None
        self._client, self._card, self._options, self._shutdown = client, card, options, shutdown
        self._id, self._spool = uuid.uuid4(), Spool(options.home, client)
        self._offer = Card(
            name=options.name,
            device=card.device,
            model=card.model,
            uuid=card.uuid,
            labels=list(options.labels),
            repos=[repository_key(url) for url in options.allowed],
        )
        self._born = self._idle_since = time.monotonic()
        self._faults, self._drained, self._waiting = 0, False, False

    def announce(self, state: Literal["idle", "waiting", "gone"]) -> None:
        self._client.announce_runner(self._id, Presence(card=self._offer, state=state))

    def run(self) -> None:
        try:
            while not self._shutdown.asked and not self._drained and not self._is_old():
                self._persist(self._take_turn, give_up=lambda away: self._shutdown.asked)
        except BaseException as error:
            self.error = error

    def _is_old(self) -> bool:
        options, now = self._options, time.monotonic()
        too_idle = options.idle_exit is not None and now - self._idle_since > options.idle_exit
        return too_idle or (options.lifetime is not None and now - self._born > options.lifetime)

    def _take_turn(self) -> None:
        self._spool.deliver()
        if not self._card.is_free():
            if not self._waiting:
                log.info("Waiting: another process has a context, or memory, on %s", self._card.uuid)
            self._waiting = True
            self.announce("waiting")
            self._shutdown.sleep(_CARD_POLL_S)
            return
        self._waiting = False
        options, idle_for = self._options, time.monotonic() - self._idle_since
        wait = _SHORT_POLL_S if options.until_idle else min(_LONG_POLL_S, options.idle_exit or math.inf)
        claim = Claim(
            card=self._offer, wait=wait, lease=options.lease, idle_for=idle_for if options.until_idle else None
        )
        offer = self._client.claim_job(self._id, claim)
        if offer.lease is None:
            self._drained = options.until_idle and not offer.pending
            return
        if self._shutdown.asked:
            # This hands the job back, while other cards may drain for a long time yet.
            self.announce("gone")
            return
        with self.working:
            self._work(offer.lease)
        if self._faults:
            # Let a healthy machine have the retry, and keep this one from failing the whole queue.
            self._shutdown.sleep(min(2.0 * 2**self._faults, _LONGEST_REST_S, 4 if options.until_idle else math.inf))
        self._idle_since = time.monotonic()

    def _work(self, lease: Lease) -> None:
        work = lease.work
        log.info("Job %d: %s %s at %s of %s", lease.job_id, lease.kind, work.suite, work.commit or "the tip", work.repo)
        try:
            outcome = Attempt(self._client, lease, self._card, self._options, self._shutdown.is_due).run()
        except LeaseLost as lost:
            log.warning("Stopped: %s", lost)
            return
        self._faults = min(self._faults + 1, 10) if outcome.ending == "machine_fault" else 0
        self._spool.add(lease.job_id, outcome)
        self._persist(self._spool.deliver, give_up=lambda away: self._shutdown.asked and away > _DRAIN_PATIENCE_S)

    def _persist(self, step: Callable[[], None], give_up: Callable[[float], bool]) -> None:
        """Try a step again for as long as the service is away. `give_up` is told for how long that has been."""
        since, mortal = None, self._options.until_idle or self._options.idle_exit is not None
        while True:
            try:
                return step()
            except (ServiceUnreachable, ServiceRefused) as error:
                if isinstance(error, ServiceRefused) and error.status not in _MAY_PASS:
                    raise
                if since is None:
                    since = time.monotonic()
                    log.warning("Waiting for the service: %s", error)
                away = time.monotonic() - since
                if mortal and away > _PATIENCE_S:
                    raise
                if give_up(away):
                    return None
                time.sleep(min(0.2 + away / 4, _LONGEST_RETRY_S))


def serve(client: Client, cards: Sequence[LocalCard], options: RunnerOptions) -> None:
    """Run jobs until told to stop, or until the options say that it is time."""
    hide_memory()
    shutdown = Shutdown(options.drain_timeout)
    try:
        runners = [Runner(client, card, options, shutdown) for card in cards]
    except OSError as error:
        raise InputError(f"cannot use {options.home} as the work folder: {error.strerror}") from None
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, shutdown.ask)
    signal.signal(signal.SIGUSR2, shutdown.warn)
    for runner, card in zip(runners, cards, strict=True):
        # A daemon may come up before its service. A command that is to end should say at once what is wrong.
        with suppress(*(() if options.until_idle else (ServiceUnreachable,))):
            runner.announce("idle")
        log.info("Offering %s to project %s at %s", card.model, client.project, client.url)
        runner.start()
    while any(runner.is_alive() for runner in runners) and not shutdown.asked:
        if any(runner.error for runner in runners):
            shutdown.ask()
        time.sleep(0.1)
    _leave(runners)
    if failure := next((runner.error for runner in runners if runner.error), None):
        raise failure


def _leave(runners: Sequence[Runner]) -> None:
    if any(runner.working.locked() for runner in runners):
        log.info("Finishing the job in hand. A second signal hands it back.")
    # Idle cards first, so that the service sends no job to one that will not take it up.
    for runner in sorted(runners, key=lambda runner: runner.working.locked()):
        runner.working.acquire()
        with suppress(StridewatchError):
            runner.announce("gone")
