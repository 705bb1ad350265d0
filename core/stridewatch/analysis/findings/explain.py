"""Where a slow call's time goes, from its launches."""

from stridewatch.schema.run import Result
from stridewatch.units import TIME, format_value
from stridewatch.wording import counted

_WORTH_NAMING = 0.1  # of the call's time
_SHORT_LAUNCH_US = 5.0
_LONGEST_NAME = 60


def explain(result: Result, against: Result | None = None) -> list[str]:
    """Clauses such as `84% of it is three layout copies`. `against` is the faster result, where there is one."""
    clauses = [_syncs(result)]
    if result.launches:
        clauses = [_copies(result) or _launches(result, against), *clauses, _launch_bound(result)]
    return [clause for clause in clauses if clause]


def _device_time(result: Result) -> float:
    return sum(launch.time_us for launch in result.launches)


def _copies(result: Result) -> str | None:
    copies = [launch.time_us for launch in result.launches if launch.layout_copy]
    total = _device_time(result)
    # Where every launch is a copy, as in a transpose, copying is the job and not an overhead.
    if len(copies) == len(result.launches) or sum(copies) <= _WORTH_NAMING * total:
        return None
    return f"{sum(copies) / total:.0%} of it is {counted(len(copies), 'layout copy', 'layout copies')}"


def _launches(result: Result, against: Result | None) -> str | None:
    total, count = _device_time(result), len(result.launches)
    if not total:
        return None
    longest = max(result.launches, key=lambda launch: launch.time_us)
    name = longest.name if len(longest.name) <= _LONGEST_NAME else f"{longest.name[:_LONGEST_NAME]}..."
    if count == 1:
        return f"all of it is one {longest.kind}, {name}"
    if longest.time_us > total / 2:
        return f"{longest.time_us / total:.0%} of it is {name}, one of {counted(count, 'launch', 'launches')}"
    fewer = f" against {len(against.launches)}" if against and 0 < len(against.launches) < count else ""
    return f"it takes {count} launches{fewer}"


def _syncs(result: Result) -> str | None:
    return f"each call waits on {counted(result.host_syncs, 'host sync')}" if result.host_syncs else None


def _launch_bound(result: Result) -> str | None:
    total, count = _device_time(result), len(result.launches)
    if result.host_syncs:  # a sync puts the device's time into the host's
        return None
    if result.host_us is not None and result.host_us > total:
        return f"it is launch-bound, with {format_value(result.host_us, TIME)} of host time a call"
    if count > 2 and total < _SHORT_LAUNCH_US * count:
        return f"it is launch-bound, at {format_value(total / count, TIME)} a launch"
    return None
