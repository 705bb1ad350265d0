"""Why a queued job is taken by no runner."""

from collections.abc import Sequence

from stridewatch.repositories import key_allows
from stridewatch.schema.fleet import Card, JobInfo, Needs


def why_unclaimed(job: JobInfo, online: Sequence[Card]) -> str | None:
    """The first of its needs that leaves no runner. None unless it is queued and none could take it."""
    needs = job.needs
    if job.state != "queued":
        return None
    if not online:
        return "No runner is online."
    cards = [card for card in online if any(key_allows(entry, needs.repo) for entry in card.repos)]
    if not cards:
        return f"No online runner allows {needs.repo}. Start one with --allow-repo for it."
    hardware = Needs(repo=needs.repo, device=needs.device, model=needs.model, exact_model=needs.exact_model)
    if not any(map(hardware.fit, cards)):
        wanted, offered = filter(None, (needs.device, needs.model)), sorted({card.model for card in cards})
        return f"It needs {' '.join(wanted)}, and the runners that allow its repository have {', '.join(offered)}."
    if not any(map(needs.fit, cards)):
        return f"No runner that could take it has all of its labels: {', '.join(needs.labels)}."
    return None
