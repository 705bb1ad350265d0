from collections.abc import Callable
from typing import Annotated

import typer

from stridewatch.cli.options import JsonOption, ProjectOption, UrlOption
from stridewatch.cli.output import from_flags, plain, print_list
from stridewatch.client import Client
from stridewatch.schema.alerts import AlertInfo, Decision, TriageMany

command = typer.Typer()

_MOST_CASES = 20
_MOVES: dict[str, tuple[Decision, str]] = {
    "acknowledge": ("acknowledged", "Say that someone is on it."),
    "accept": ("accepted", "Make the new level the baseline."),
    "false-alarm": ("false_alarm", "Say that nothing was wrong."),
    "fixed": ("fixed", "Close it as fixed. It returns if a later run still shows it."),
    "reopen": ("open", "Open it again."),
}


def _commits(alert: AlertInfo) -> str:
    return f"{alert.good_sha[:8]}..{alert.bad_sha[:8]}" if alert.good_sha else f"seen at {alert.bad_sha[:8]}"


@command.command("list")
def list_alerts(
    everything: Annotated[bool, typer.Option("--all", help="Closed ones too.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """List the open and acknowledged alerts."""
    with Client(url, project=project) as client:
        print_list(
            client.alerts(() if everything else ("open", "acknowledged")),
            ("id", "state", "kind", "ratio", "cases", "commits", "what"),
            lambda a: (a.id, a.state, a.kind, a.ratio and f"{a.ratio:.2f}x", a.case_count, _commits(a), a.title),
            as_json=as_json,
            empty="No alerts.",
        )


@command.command()
def show(
    alert_id: int,
    everything: Annotated[
        bool, typer.Option("--all", help=f"Every case, and not only the worst {_MOST_CASES}.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Show an alert's cases and its audit trail."""
    with Client(url, project=project) as client:
        alert = client.alert(alert_id, cases=None if everything or as_json else _MOST_CASES)
    if as_json:
        print(alert.model_dump_json())
        return
    lines = [f"Alert {alert.id}, {alert.state}: {alert.title}", f"{alert.stream.device_model}, {_commits(alert)}", ""]
    lines += [f"  {'(fixed) ' * case.fixed}{case.message}" for case in alert.cases]
    if more := alert.case_count - len({case.series_id for case in alert.cases}):
        lines.append(f"  and {more:,} more, which --all shows")
    lines += ["", *(f"{e.time:%Y-%m-%d %H:%M} {e.actor}: {e.state or 'note'}. {e.note or ''}" for e in alert.events)]
    print("\n".join(map(plain, lines)))


@command.command()
def note(alert_id: int, text: str, project: ProjectOption = None, url: UrlOption = None) -> None:
    """Add a note."""
    _mover(None)([alert_id], text, project, url)


def _mover(state: Decision | None) -> Callable[[list[int], str | None, str | None, str | None], None]:
    def move(
        alert_ids: Annotated[list[int], typer.Argument(metavar="ALERT...", help="One id or several.")],
        note: Annotated[str | None, typer.Option(help="Why.")] = None,
        project: ProjectOption = None,
        url: UrlOption = None,
    ) -> None:
        with Client(url, project=project) as client:
            for alert in client.triage_many(from_flags(TriageMany, alerts=alert_ids, state=state, note=note)):
                print(f"Alert {alert.id} is {alert.state}.")

    return move


for _name, (_state, _help) in _MOVES.items():
    command.command(_name, help=_help)(_mover(_state))
