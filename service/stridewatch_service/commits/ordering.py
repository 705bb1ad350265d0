"""Putting ancestors in order."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping


def nearest_first(edges: Iterable[tuple[str, str]], times: Mapping[str, float]) -> list[str]:
    """The commits that have a time, each before all its ancestors. Time decides only where the graph does not."""
    parents_of: defaultdict[str, list[str]] = defaultdict(list)
    unseen_children: Counter[str] = Counter()
    for child, parent in edges:
        parents_of[child].append(parent)
        unseen_children[parent] += 1

    def entry(sha: str) -> tuple[float, str]:
        return -times.get(sha, math.inf), sha

    ready = sorted(entry(sha) for sha in {*parents_of, *times} if not unseen_children[sha])
    order = []
    while ready:
        _, sha = heapq.heappop(ready)
        order.append(sha)
        for parent in parents_of[sha]:
            unseen_children[parent] -= 1
            if not unseen_children[parent]:
                heapq.heappush(ready, entry(parent))
    # Git has no cycles, but a sender can claim one. What lies on or above it goes by time.
    order += sorted(times.keys() - set(order), key=entry)
    return [sha for sha in order if sha in times]
