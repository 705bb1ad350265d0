"""Where a slow call's time goes, from its launches."""

from stridewatch.schema.run import Result
from stridewatch.schema.sentences import describe_profile
from stridewatch.schema.verdict import Profile

_LONGEST_NAME = 60


def explain(result: Result, rival: Result | None = None) -> list[str]:
    profile = profile_of(result, rival)
    return list(describe_profile(profile)) if profile else []


def profile_of(result: Result, rival: Result | None = None) -> Profile | None:
    """`rival` is the faster result, where there is one."""
    if not result.launches:
        return Profile(host_syncs=result.host_syncs) if result.host_syncs else None
    copies = [launch.time_us for launch in result.launches if launch.layout_copy]
    longest = max(result.launches, key=lambda launch: launch.time_us)
    return Profile(
        launches=len(result.launches),
        rival_launches=len(rival.launches) if rival else 0,
        device_us=sum(launch.time_us for launch in result.launches),
        copies=len(copies),
        copies_us=sum(copies),
        longest=longest.name if len(longest.name) <= _LONGEST_NAME else f"{longest.name[:_LONGEST_NAME]}...",
        longest_kind=longest.kind,
        longest_us=longest.time_us,
        host_us=result.host_us,
        host_syncs=result.host_syncs or 0,
    )
