"""The program that fills the shelf: it takes overloads' names, and writes the samples of each."""

import difflib
import gc
import multiprocessing
import os
import pickle
import sys
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

import torch
from torch.testing._internal.common_methods_invocations import op_db

from stridewatch.runfiles import write_whole
from stridewatch_runners.measure.processor import usable_cores
from stridewatch_runners.sources.audit import opinfo
from stridewatch_runners.sources.audit.adapting import adapted, coarsened, reshaped, with_gradients
from stridewatch_runners.sources.audit.aten import family_name, find_overload
from stridewatch_runners.sources.audit.choosing import choose, deepest, distinct
from stridewatch_runners.sources.audit.growing import grown
from stridewatch_runners.sources.audit.samples import Sample, Samples
from stridewatch_runners.sources.audit.shelf import place_of

_FORK = multiprocessing.get_context("fork")
_MOST_HOSTS = 4
_MOST_RESHAPED = 8
_MOST_JOBS = 16
_FAMILY_TIMEOUT_S = 300


def gather(names: Sequence[str]) -> None:
    """Most families have an OpInfo of their name, or of one like it. Only for the others is all of OpInfo searched."""
    place_of(names[0]).parent.mkdir(parents=True, exist_ok=True)
    jobs = min(usable_cores(), _MOST_JOBS)

    def missing() -> dict[str, list[str]]:
        families: dict[str, list[str]] = {}
        for name in names:
            if not place_of(name).exists():
                families.setdefault(family_name(name), []).append(name)
        return families

    def from_hosts(hosts: dict[str, list[int]], last: bool) -> None:
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda item: _apart(item[1], hosts[item[0]], last), missing().items()))

    from_hosts({family: opinfo.namesakes(family) for family in missing()}, last=False)
    from_hosts({family: _most_alike(family, range(len(op_db))) for family in missing()}, last=False)
    if families := list(missing()):
        from_hosts(_hosts(families, jobs), last=True)


def _hosts(families: list[str], jobs: int) -> dict[str, list[int]]:
    """For each family, the OpInfos that reach it and are most like it in name."""
    shares = [range(start, len(op_db), 4 * jobs) for start in range(4 * jobs)]
    with ProcessPoolExecutor(jobs, _FORK) as pool:
        reached = sorted(pair for part in pool.map(partial(opinfo.families_reached, families), shares) for pair in part)

    return {family: _most_alike(family, [at for name, at in reached if name == family]) for family in families}


def _most_alike(family: str, positions: Iterable[int]) -> list[int]:
    stem = family.partition("_backward")[0]

    def likeness(position: int) -> float:
        return difflib.SequenceMatcher(None, stem, op_db[position].name.rpartition(".")[2]).ratio()

    return sorted(positions, key=likeness, reverse=True)[:_MOST_HOSTS]


def _apart(names: list[str], hosts: list[int], last: bool) -> None:
    """In a process of its own, since torch does not check every argument, and some of these are guesses."""
    lack = "no sample of OpInfo's reaches it on the CPU"
    if hosts:
        process = _FORK.Process(target=_shelve, args=(names, hosts, last))
        process.start()
        process.join(_FAMILY_TIMEOUT_S)
        process.kill()
        lack = "torch crashed or hung on its samples"
    for name in names if last else ():
        if not place_of(name).exists():
            write_whole(place_of(name), pickle.dumps(Samples(lack=lack)))


def _shelve(names: list[str], hosts: list[int], last: bool) -> None:
    calls = [call for host in hosts for call in opinfo.calls_in(host, family_name(names[0]))]
    torch.manual_seed(0)
    calls += [
        replace(call, sample=sample)
        for call in calls
        for sample in coarsened(find_overload(call.name), call.sample, call.dtypes)
    ]
    for name in names:
        samples = _samples(name, calls)
        if samples.chosen or last:
            write_whole(place_of(name), pickle.dumps(samples))


def _samples(name: str, calls: list[opinfo.Seen]) -> Samples:
    overload = find_overload(name)
    torch.manual_seed(0)
    if not (ranked := _fitted(name, calls)):
        return Samples(lack="no sample of OpInfo's fits this overload")
    others = [other for sample in ranked if sample.telling for other in reshaped(overload, sample)][:_MOST_RESHAPED]
    ranked = distinct([*ranked, *filter(None, (adapted(overload, overload, other, ()) for other in others))])
    chosen = [with_gradients(overload, sample) for sample in choose(ranked)]
    larger = grown(overload, ranked)
    if max(sample.rank for sample in chosen) == opinfo.BATCHED_RANK:
        chosen += deepest(_fitted(name, _batched_calls(family_name(name))), opinfo.BATCHED_RANK)
    return Samples(chosen + larger)


def _fitted(name: str, calls: list[opinfo.Seen]) -> list[Sample]:
    own_first = sorted(calls, key=lambda call: call.name != name)
    fitted = (adapted(find_overload(name), find_overload(call.name), call.sample, call.dtypes) for call in own_first)
    return distinct([sample for sample in fitted if sample is not None])


@cache
def _batched_calls(family: str) -> list[opinfo.Seen]:
    """Only torch.nn.functional can be trusted to refuse arguments that no longer fit together."""
    checking = [position for position, info in enumerate(op_db) if info.name.startswith("nn.functional.")]
    return opinfo.calls_in(_most_alike(family, checking)[0], family, batched=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    gc.freeze()
    gather(sys.argv[1:])
    os._exit(0)
