"""A runner that speaks the protocol and measures nothing."""

import uuid

from stridewatch.repositories import repository_key
from stridewatch.schema.fleet import Card, Claim, Heartbeat, NewJob, Outcome
from tests.builders import H100

REPO = "https://git.example/acme/kernels.git"


def queue(client, **fields):
    return client.queue_job(NewJob(**{"suite": "suite.py", "repo": REPO} | fields))[0]


class StandIn:
    def __init__(self, client, model=H100, repos=(REPO,), **card):
        self.client, self.id = client, uuid.uuid4()
        fields = {"name": "stand-in", "device": "cuda", "model": model, "repos": list(map(repository_key, repos))}
        self.card = Card(**fields | card)

    def offer(self, **claim):
        return self.client.claim_job(self.id, Claim(card=self.card, **claim))

    def claim(self, **claim):
        return self.offer(**claim).lease

    def beat(self, lease, **fields):
        self.client.send_heartbeat(lease.job_id, Heartbeat(token=lease.token, **fields))

    def finish(self, lease, ending="done", **fields):
        return self.client.finish_job(lease.job_id, Outcome(token=lease.token, ending=ending, **fields))
