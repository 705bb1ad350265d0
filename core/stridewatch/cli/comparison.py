"""Judging run files as the service judges a commit: which are the baseline, and which run goes with which."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from stridewatch.analysis.findings.accepting import accepting
from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.ci.selection import comparable, confirmed, measured_again
from stridewatch.errors import InputError
from stridewatch.importers.comparing import read_together, reading_notes, unit_notes
from stridewatch.importers.reading import Reading
from stridewatch.reports.outcome import JudgedRun, Outcome, lacking_suites, together, warnings_of, with_shards_counted
from stridewatch.schema.rules import Acceptance
from stridewatch.schema.run import Result, Run
from stridewatch.schema.verdict import Lack
from stridewatch.scope import contains, is_merged, is_renamed
from stridewatch.shards import absent_shards, join_shards, set_of


def judge_files(files: Sequence[Path], base_files: Sequence[Path], accepted: Sequence[Acceptance]) -> Outcome:
    """Without `base_files`, the first of two sides in `files` is the baseline."""
    base_paths, before, after = _sides(files, base_files)
    bases, heads = _runs(before), _runs(after)
    flags = [word for path in base_paths for word in ("--base", str(path))]
    pairs = [(_base_of(head, bases, heads), head) for head in heads]
    if bases and not any(base for base, _ in pairs):  # the verdict will say why they cannot be compared
        pairs = [(bases[-1], head) for head in heads]

    def against(base: Run | None, head: Run) -> JudgedRun:
        verdict = judge(head, baseline_from(base, head) if base else None, flags=flags)
        return JudgedRun(head, accepting(verdict, accepted))

    every = [against(base, head) for base, head in pairs]
    judged = [one for at, one in enumerate(every) if not _is_replaced(one, every[at + 1 :])]
    judged = comparable(judged[::-1], {suite for suite, _, _ in lacking_suites(bases, judged)})[::-1]
    for reruns in _reruns(after, heads):
        tries = [against(_base_of(run, bases, heads), run) for run in reruns]
        failed = [(one, tries[at + 1 :]) for at, one in enumerate(tries[:-1]) if one.verdict.status == "fail"]
        judged = [confirmed(one, tries[:-1]) if one.run.id == reruns[-1].id else one for one in judged]
        judged += [one for one, later in failed if not measured_again(one, later)]
        every += tries
    # An earlier run of the same code may have measured what the latest did not reach.
    incomplete = any(doubt.kind == "missing" for one in judged for doubt in one.verdict.doubts)
    runs = together(with_shards_counted(judged, flags), every if incomplete else ())
    notes = [note for base, head in pairs if base for note in unit_notes(base, head)]
    notes += reading_notes([*before, *after])
    notes += [
        f"{reading.path.name} holds {len(reading.runs):,} runs; the last of each suite and device was used."
        for reading in (*before, *after)
        if len(reading.runs) > 1 and not all(run.shard for run in reading.runs)
    ]
    commit = heads[0].commit
    warnings = warnings_of(lacking_suites(bases, runs))
    return Outcome(
        commit.sha if commit else None, runs, None, list(dict.fromkeys(notes)), list(_base_lacks(bases)), warnings
    )


def _sides(files: Sequence[Path], base_files: Sequence[Path]) -> tuple[Sequence[Path], list[Reading], list[Reading]]:
    """The arguments that are the baseline, what those hold, and what the others do."""
    arguments = [*base_files, *files]
    given = [_files_in(path) for path in arguments]
    readings = iter(read_together([path for paths in given for path in paths]))
    parts = [[next(readings) for _ in paths] for paths in given]
    starts = [0]
    for at in () if base_files else range(1, len(parts)):
        if not _are_other_shards(list(chain(*parts[starts[-1] : at])), parts[at]):
            starts.append(at)
    if len(starts) > 2:
        raise InputError(
            f"compare takes one or two files, folders or sets of shards, not {len(starts)}; "
            "for more, name each of the baseline's with --base"
        )
    split = len(base_files) or starts[-1]
    return arguments[:split], list(chain(*parts[:split])), list(chain(*parts[split:]))


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(each for pattern in ("*.json", "*.json.gz") for each in path.rglob(pattern)):
        return found
    raise InputError(f"the folder {path} holds no .json or .json.gz file")


def _are_other_shards(side: Sequence[Reading], more: Sequence[Reading]) -> bool:
    runs = [run for reading in (*side, *more) for run in reading.runs]
    return len({run.shard for run in runs} - {None}) == len(runs) and len(set(map(set_of, runs))) == 1


def _runs(readings: Sequence[Reading]) -> list[Run]:
    """The last run of each stream and scope, in order. Shards are joined where all are there."""
    given = [run for reading in readings for run in reading.runs]
    sets: dict[Hashable, dict[str, Run]] = {}
    for run in given:
        if run.shard:
            sets.setdefault(set_of(run), {})[run.shard] = run
    ends = {set_of(run): at for at, run in enumerate(given)}
    runs: list[Run] = []
    for at, run in enumerate(given):
        if not run.shard:
            runs.append(run)
        elif at == ends[set_of(run)]:
            shards = sets[set_of(run)]
            runs += shards.values() if absent_shards(list(shards)) else [join_shards(list(shards.values()))]
    last = {(_place(run), run.suite, frozenset(run.filters), repr(run.narrowed), run.shard): run for run in runs}
    kept = set(map(id, last.values()))
    return [run for run in runs if id(run) in kept]


def _is_replaced(old: JudgedRun, later: Sequence[JudgedRun]) -> bool:
    """By a wider run, as a filtered one or a stray shard is by the whole suite."""
    stream = _place(old.run), old.run.suite
    wider = [new for new in later if (_place(new.run), new.run.suite) == stream and contains(new.run, old.run)]
    return bool(wider) and measured_again(old, wider)


def _reruns(readings: Sequence[Reading], heads: Sequence[Run]) -> list[list[Run]]:
    """The runs or shards of the same code as `heads` that were made more than once, oldest first."""
    shas = {head.commit.sha for head in heads if head.commit and not head.commit.dirty}
    alike: dict[Hashable, list[Run]] = {}
    for run in (run for reading in readings for run in reading.runs):
        if run.commit and run.commit.sha in shas and not run.commit.dirty:
            alike.setdefault((set_of(run), run.shard), []).append(run)
    return [runs for runs in alike.values() if len(runs) > 1]


def _place(run: Run) -> tuple[str, str, str]:
    return run.timer, run.device.model, run.environment


def _base_of(head: Run, bases: Sequence[Run], heads: Sequence[Run]) -> Run | None:
    """One of its own stream; else one that has its cases, under any suite's name; else one that had them elsewhere."""
    ids = {result.case.id for result in head.results}

    def fitness(base: Run) -> tuple[bool, bool, int, bool]:
        shared, comparable = len(ids.intersection(r.case.id for r in base.results)), _place(base) == _place(head)
        return comparable and base.suite == head.suite, comparable and shared > 0, shared, contains(base, head)

    best = max(reversed(bases), key=fitness, default=None)
    if best is None or not any(fitness(best)[:3]):
        return None
    # The rest of its cases may have been in other suites or shards. One that was merged into it is expected whole.
    had, suites = {result.case.id for result in best.results}, {run.suite for run in (*heads, best)}
    moved: dict[tuple[str, str], Result] = {}
    for base in (base for base in bases if _place(base) == _place(best)):
        own = {result.case.id for result in base.results}
        if best.suite == head.suite:
            is_taken_in = is_merged(len(own & ids - had), len(own - ids))
        else:
            is_taken_in = is_renamed(len(own & ids), len(own), len(ids))
        wanted = (own if is_taken_in and base.suite not in suites and contains(base, best) else own & ids) - had
        moved |= {(one.case.id, one.canonical_unit): one for one in base.results if one.case.id in wanted}
    return best.model_copy(update={"results": [*best.results, *moved.values()]})


def _base_lacks(bases: Sequence[Run]) -> Iterator[Lack]:
    for key in dict.fromkeys(set_of(base) for base in bases if base.shard):
        absent = absent_shards([base.shard for base in bases if base.shard and set_of(base) == key])
        yield Lack(cause="shard", message=f"The baseline lacks its shard {absent[0]}; give that file too.")
