"""Putting a run together from its shards."""

import hashlib
import uuid
from collections.abc import Hashable, Sequence
from typing import TypeVar

from stridewatch.errors import InputError
from stridewatch.schema.run import MAX_RESULTS, Result, Run, parse_shard

RunT = TypeVar("RunT", bound=Run)

_MOST_WARNINGS = 100


def set_of(shard: Run) -> Hashable:
    """What the shards of one run share."""
    commit = shard.commit and (shard.commit.sha, shard.commit.branch, shard.commit.dirty, shard.commit.pull_request)
    scope = frozenset(shard.filters), frozenset(shard.layouts), repr(sorted(shard.narrowed.items()))
    count = shard.shard and parse_shard(shard.shard)[1]
    return commit, shard.suite, shard.device.model, shard.timer, shard.environment, scope, count


def absent_shards(present: Sequence[str]) -> list[str]:
    count = parse_shard(present[0])[1]
    return [name for index in range(1, count + 1) if (name := f"{index}/{count}") not in present]


def joined_id(shard_ids: Sequence[uuid.UUID]) -> uuid.UUID:
    return uuid.uuid5(uuid.NAMESPACE_OID, " ".join(sorted(map(str, shard_ids))))


def join_shards(shards: Sequence[RunT]) -> RunT:
    """The run that one of each shard make. The same shards always make the same run."""
    shards = sorted(shards, key=lambda shard: parse_shard(shard.shard or ""))
    results: dict[tuple[str, str], Result] = {}
    processes: dict[tuple[int, int], int] = {}
    for number, shard in enumerate(shards):
        for result in shard.results:
            process = processes.setdefault((number, result.process), len(processes)) % 2**16
            key = result.case.id, result.canonical_unit
            if key not in results or results[key].status == "skipped" or result.status in ("incorrect", "crashed"):
                results[key] = result.model_copy(update={"process": process})
    if len(results) > MAX_RESULTS:
        raise InputError(f"the shards hold {len(results):,} results, and a run holds at most {MAX_RESULTS:,}")
    first, cards = shards[0], [shard.device.uuid for shard in shards]
    # Only where every shard ran on the same card as before did every case.
    mix = "cards-" + hashlib.blake2b(repr(cards).encode(), digest_size=8).hexdigest()
    whole = {
        "id": joined_id([shard.id for shard in shards]),
        "shard": None,
        "device": first.device if len(set(cards)) == 1 else first.device.model_copy(update={"uuid": mix}),
        "warnings": list(dict.fromkeys(text for shard in shards for text in shard.warnings))[:_MOST_WARNINGS],
        "results": list(results.values()),
    }
    return first.model_copy(update=whole)
