"""Why a run as a whole is not evidence enough, and the commands that would make it so."""

from collections.abc import Iterator, Sequence

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.measurements.history import Elsewhere
from stridewatch.analysis.measurements.points import JUDGED, has_status
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Lack
from stridewatch.scope import bench_command
from stridewatch.wording import counted, quote, sentence

_MOST_NAMED = 5


def find_lacks(evidence: Evidence, flags: Sequence[str]) -> Iterator[Lack]:
    """`flags` end each command."""
    run, baseline = evidence.run, evidence.baseline
    if run.shard:
        yield Lack(
            cause="shard", message=f"Shard {run.shard} is judged with the others, as one run, once all are there."
        )
    if baseline and baseline.elsewhere:
        yield from (_elsewhere(run, other, flags) for other in baseline.elsewhere)
    elif message := _nothing_judged(evidence):
        yield Lack(cause="nothing", message=message, command=bench_command(run, *flags))


def shards_lack(run: Run, absent: Sequence[str], flags: Sequence[str]) -> Lack:
    names = ", ".join([*absent[:_MOST_NAMED], *["..."] * (len(absent) > _MOST_NAMED)])
    which = f"Shard {names} is missing" if len(absent) == 1 else f"Shards {names} are missing"
    return Lack(cause="shard", message=f"{which}.", command=bench_command(run, *flags, shard=absent[0]))


def _elsewhere(run: Run, other: Elsewhere, flags: Sequence[str]) -> Lack:
    pairs = {
        "device": (other.device_model, run.device.model),
        "timer": (other.timer, other.own_timer),
        "environment": (other.environment, run.environment),
    }
    differences = [f"the {name} {then!r}, not {now!r}" for name, (then, now) in pairs.items() if then != now]
    have = counted(len(other.cases), "case has", "cases have")
    message = f"{have[0].upper()}{have[1:]} history only with {' and '.join(differences) or 'another unit'}."
    command = bench_command(run, *flags, device=other.device_kind, environment=other.environment)
    return Lack(cause="elsewhere", message=message, command=command)


def _nothing_judged(evidence: Evidence) -> str | None:
    results, baseline = evidence.run.results, evidence.baseline
    if evidence.run.shard:
        return None
    # The reference runs whatever becomes of the kernels, so it counts only where there is nothing else.
    if not any(result.status != "skipped" and not evidence.is_peer(result.case) for result in results):
        own = [result for result in results if not evidence.is_peer(result.case)] or results
        if all(result.status == "skipped" for result in own):
            return sentence("Nothing was judged, as every case was skipped", quote(own[0].message or own[0].cause))
    if baseline and baseline.ref.relation == "chosen" and not has_status(evidence.earlier, *JUDGED).any():
        return "No result of this run matches one of the baseline, so nothing was compared."
    return None
