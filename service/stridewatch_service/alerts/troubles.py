"""Troubles: the stretches of history over which a case has a finding.

They follow from the runs in the order of their commits, and from nothing else. Rules and triage come in later.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from stridewatch.analysis.findings.evidence import PEERS
from stridewatch_service.alerts.levels import is_back, is_same_step
from stridewatch_service.alerts.observations import Key, Observation, Place, Sign, place_of
from stridewatch_service.runs.models import RunRow

WRONG_KINDS = ("incorrect", "crashed", "fragile")
# How many runs in a row must be free of it. A slowdown near its threshold would otherwise come and go.
_CLEAR_RUNS = dict.fromkeys(WRONG_KINDS, 1) | {"regression": 2}
_CLEAR_RUNS_OTHERWISE = 3
_ONLY_AS_A_CHANGE = ("fragile", "overhead")


@dataclass(slots=True, eq=False)
class Trouble:
    key: Key
    start: RunRow
    ratio: float | None
    faults: tuple[str, ...] = ()
    before: float | None = None  # a regression's old level
    after: float | None = None
    previous: RunRow | None = None  # the last run before `start` that was free of it
    good_sha: str | None = None
    worth_alert: bool = True
    may_be_older: bool = False  # than the runs that were looked at
    last_shown: RunRow | None = None
    clear_runs: int = 0
    end: RunRow | None = None
    left_suite: bool = False

    def spans(self, place: Place) -> bool:
        """Whether a run at this place would belong to it."""
        return (not self.previous or place_of(self.previous) < place) and (not self.end or place < place_of(self.end))

    def is_shown_by(self, faults: Iterable[str]) -> bool:
        return not self.faults or not faults or not set(self.faults).isdisjoint(faults)


class _Earlier:
    """For each series, the last run that judged it, or that had all of the suite and so shows that it was not there."""

    def __init__(self) -> None:
        self.judged: set[int] = set()
        self._last: dict[int, RunRow | None] = {}
        self._last_whole: RunRow | None = None

    def last(self, series_id: int) -> RunRow | None:
        return self._last.get(series_id, self._last_whole)

    def add(self, seen: Observation) -> None:
        judged, skipped = seen.judged_and_skipped()
        self.judged.update(judged)
        as_before = {key: self.last(key) for key in skipped}
        if seen.row.filters or seen.row.narrowed:
            self._last |= dict.fromkeys(judged, seen.row) | as_before
        else:
            self._last, self._last_whole = as_before, seen.row


def find_troubles(observations: Iterable[Observation], given: Iterable[Trouble]) -> list[Trouble]:
    """The troubles that begin in these runs. Those `given`, which no verdict here begins, are followed too."""
    waiting = defaultdict(list)
    for trouble in given:
        waiting[trouble.start].append(trouble)
    starts = sorted(waiting, key=place_of, reverse=True)
    lasting: defaultdict[Key, list[Trouble]] = defaultdict(list)
    earlier = _Earlier()
    found: list[Trouble] = []
    for seen in observations:
        while starts and place_of(starts[-1]) <= place_of(seen.row):
            for trouble in waiting.pop(starts.pop()):
                lasting[trouble.key].append(trouble)
        levels = seen.levels({key for keys in (lasting, seen.signs) for key in keys if key[1] == "regression"})
        _follow(seen, lasting, levels)
        for key, sign in seen.signs.items():
            if key in lasting and not sign.faults and sign.kind != "regression":
                continue  # as most do, it only goes on
            if sign.kind != "improvement" and (new := _begin(seen, key, sign, lasting.get(key, ()), levels.get(key))):
                _trace_back(new, seen, sign, earlier)
                lasting[key].append(new)
                found.append(new)
        earlier.add(seen)
    return found


def _follow(seen: Observation, lasting: dict[Key, list[Trouble]], levels: dict[Key, float]) -> None:
    absent = {key[0]: own[0].last_shown or own[0].start for key, own in lasting.items() if key[0] not in seen.statuses}
    dropped = seen.dropped(absent) if absent else {}
    for key, troubles in list(lasting.items()):
        for trouble in tuple(troubles):
            if key[0] not in dropped:
                _count(seen, trouble, levels.get(key))
            elif dropped[key[0]] or key[1] in WRONG_KINDS:
                trouble.end, trouble.left_suite = seen.row, dropped[key[0]]
            if trouble.end:
                troubles.remove(trouble)
        if not troubles:
            del lasting[key]


def _count(seen: Observation, trouble: Trouble, level: float | None) -> None:
    series_id, kind, metric = trouble.key
    sign, improved = seen.signs.get(trouble.key), (series_id, "improvement", metric) in seen.signs
    if sign:
        shown = trouble.is_shown_by(sign.faults)
        trouble.faults = trouble.faults or sign.faults
        trouble.ratio = trouble.ratio if kind == "regression" else sign.ratio
    elif kind == "regression" and level is not None:
        shown = not (is_back(trouble.before, trouble.after, level) if trouble.before else improved)
    elif kind != "regression" and seen.statuses.get(series_id) in ("ok", "checked" if kind in WRONG_KINDS else "ok"):
        shown = False
    else:
        return  # the run says nothing of it
    if shown:
        trouble.last_shown, trouble.clear_runs = seen.row, 0
        return
    trouble.clear_runs += 1
    if improved or trouble.clear_runs >= _CLEAR_RUNS.get(kind, _CLEAR_RUNS_OTHERWISE):
        trouble.end = seen.row


def _begin(seen: Observation, key: Key, sign: Sign, lasting: Iterable[Trouble], level: float | None) -> Trouble | None:
    """None where the finding only goes on with a trouble that lasts. A further step or fault is a new one."""
    if sign.kind != "regression":
        faults = tuple(fault for fault in sign.faults if not any(fault in one.faults for one in lasting))
        return Trouble(key, seen.row, sign.ratio, faults, last_shown=seen.row) if faults or not lasting else None
    before = None
    if level is not None and sign.ratio:
        before = level * sign.ratio if seen.has_fallen(key) else level / sign.ratio
    if any(one.start.sha == seen.row.sha or is_same_step(before, level, one.after) for one in lasting):
        return None
    return Trouble(key, seen.row, sign.ratio, before=before, after=level, last_shown=seen.row)


def _trace_back(new: Trouble, seen: Observation, sign: Sign, earlier: _Earlier) -> None:
    previous, is_change = earlier.last(new.key[0]), new.key[0] in earlier.judged
    new.previous, new.may_be_older = previous, previous is None or (sign.known and not is_change)
    if previous and (previous.sha == seen.baseline_sha or previous.sha in seen.ancestors):
        new.good_sha = previous.sha
    elif previous and not sign.known:  # it is a run of the same commit, or of one that a force push dropped
        new.good_sha = seen.baseline_sha
    own = sign.case.impl not in PEERS and sign.case.impl != seen.row.reference
    if sign.kind in _ONLY_AS_A_CHANGE:
        new.worth_alert = own and is_change
    elif sign.kind != "regression":
        new.worth_alert = own or (sign.kind in WRONG_KINDS and is_change)
    if seen.verdict.confirming and sign.kind not in WRONG_KINDS:
        new.worth_alert = False  # until the answer comes
