"""`stridewatch ab`"""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from stridewatch.analysis.paired import LOOKS, default_threshold
from stridewatch.cases import describe_case
from stridewatch.cli.options import JsonOption, StrictOption
from stridewatch.cli.output import plain
from stridewatch.errors import InputError
from stridewatch.git import git, resolve
from stridewatch.patterns import parse_pattern
from stridewatch.schema.fleet import Comparison
from stridewatch.schema.sentences import describe_paired
from stridewatch.wording import quote, sentence
from stridewatch_runners.checkouts.trees import Workshop, default_home
from stridewatch_runners.commands.runner_options import WorkDirOption
from stridewatch_runners.commands.suite_options import DeviceOption, FilterOption, SuiteArgument
from stridewatch_runners.fleet.cards import find_cards
from stridewatch_runners.fleet.environment import without_own_settings
from stridewatch_runners.paired.comparing import compare
from stridewatch_runners.paired.sides import Sides, useful_lanes
from stridewatch_runners.sources.registry import is_file

_WORSE = ("incorrect", "crashed", "slower")
_SHOWN = (*_WORSE, "undecided", "faster")
_FAIL, _COULD_NOT_TELL, _INCONCLUSIVE = 1, 2, 3


def command(
    base: Annotated[str, typer.Argument(help="A commit, branch or tag.")],
    head: Annotated[str, typer.Argument(help="Another, or `.` for the tracked files as they are now.")],
    suite: SuiteArgument,
    device: DeviceOption = None,
    filters: FilterOption = None,
    threshold: Annotated[
        float | None, typer.Option(min=1.001, max=1e6, help="The ratio that counts. Default: 1.01, or 1.1 on a CPU.")
    ] = None,
    pairs: Annotated[int, typer.Option(min=LOOKS[0], max=LOOKS[-1], help="The most pairs of processes.")] = LOOKS[-1],
    repo: Annotated[Path, typer.Option(help="The git checkout.", exists=True, file_okay=False)] = Path(),
    work_dir: WorkDirOption = None,
    as_json: JsonOption = False,
    strict: StrictOption = False,
) -> None:
    """Measure two commits against each other on one card. Exits 1 if HEAD is slower, wrong or crashes."""
    for pattern in filters or ():
        parse_pattern(pattern)
    root = Path(git(repo, "rev-parse", "--show-toplevel"))
    shas = _commit(repo, base), _commit(repo, head)
    if shas[0] == shas[1]:
        _say(f"Both are the commit {shas[0][:8]}, so this shows only the machine's noise.")
    card = find_cards(device and device.value)[0]
    variables = without_own_settings() | {"CUDA_VISIBLE_DEVICES": card.uuid or ""}
    if not card.is_free():
        _say("Another process is using the card, which will make the times noisy.")
    workshop = Workshop((work_dir or default_home()).absolute(), root, str(root), variables, _say)
    name = _within_repository(root, repo, suite)
    with Sides(workshop, name, card.device, filters or [], useful_lanes(card.device)) as sides:
        before, after = sides.get(*shas)
        thresholds = dict.fromkeys(before.cases | after.cases, threshold or default_threshold(card.device))
        comparison = compare(before, after, thresholds, _say, pairs)
    print(comparison.model_dump_json() if as_json else _report(comparison))
    raise typer.Exit(_status(comparison, strict))


def _say(line: str) -> None:
    print(plain(line), file=sys.stderr)


def _commit(repo: Path, revision: str) -> str:
    if revision == ".":
        # This makes a commit that nothing points to, and leaves the checkout as it is.
        return git(repo, "-c", "user.name=-", "-c", "user.email=-", "stash", "create") or resolve(repo, "HEAD")
    try:
        return resolve(repo, revision)
    except InputError:
        raise InputError(f"the repository has no commit, branch or tag {revision!r}") from None


def _within_repository(root: Path, repo: Path, suite: str) -> str:
    if not is_file(suite):
        return suite
    if not (path := (repo / suite).resolve()).is_relative_to(root):
        raise InputError(f"{suite} is not in the repository {root}")
    return f"./{path.relative_to(root)}" if path.name.startswith("-") else str(path.relative_to(root))


def _report(comparison: Comparison) -> str:
    shown = [paired for paired in comparison.cases if paired.change in _SHOWN] or comparison.cases[:10]
    shown.sort(key=lambda paired: (paired.change not in _WORSE, -(paired.ratio or float("inf"))))
    lines = [sentence(f"{describe_case(p.case)} is {describe_paired(p)}", quote(p.detail)) for p in shown]
    counts = ", ".join(f"{n} {change}" for change, n in Counter(p.change for p in comparison.cases).most_common())
    return "\n".join(map(plain, [*lines, f"{comparison.head[:8]} against {comparison.base[:8]}: {counts}."]))


def _status(comparison: Comparison, strict: bool) -> int:
    changes = {paired.change for paired in comparison.cases}
    if changes & set(_WORSE):
        return _FAIL
    if changes <= {"untimed"}:
        return _COULD_NOT_TELL
    return _INCONCLUSIVE if strict and "undecided" in changes else 0
