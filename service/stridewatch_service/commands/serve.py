import os
import signal
import socket
import sys
from typing import Annotated, Literal

import typer
import uvicorn

from stridewatch.errors import InputError
from stridewatch.settings import DEFAULT_PORT
from stridewatch_service.app import create_app
from stridewatch_service.commands.database import DataDirOption, open_database
from stridewatch_service.config import service_settings
from stridewatch_service.database.migrate import migrate, one_line_errors
from stridewatch_service.database.signals import Signals
from stridewatch_service.operations.logs import start_logging
from stridewatch_service.operations.tuning import tune_process
from stridewatch_service.tokens.actions import ensure_admin_token

# Longer than clients and proxies keep an idle connection, so that none sends a request on one that is closing.
_KEEP_ALIVE = 75


class _Server(uvicorn.Server):
    """Ends the long polls first, since uvicorn waits for every request before it stops."""

    def __init__(self, config: uvicorn.Config, signals: Signals) -> None:
        super().__init__(config)
        self._signals = signals

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._signals.stop()
        await super().shutdown(sockets)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"cannot listen on {host} port {port}: {reason}; choose another --port or --host") from None
    # asyncio sets this only on sockets that it made. Without it, each small answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _leave_on_signals() -> None:
    """Leaving by an exception lets the private cluster be stopped on the way out."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # which it is under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    data_dir: DataDirOption = None,
    jobs: Annotated[
        bool, typer.Option(help="With --no-jobs, another process must judge runs and send webhooks.")
    ] = True,
    log_level: Annotated[
        Literal["info", "warning", "error"],
        typer.Option(envvar="STRIDEWATCH_LOG_LEVEL", help="`info` adds a line for each request."),
    ] = "warning",
) -> None:
    """Run the service, migrating its database first."""
    given = service_settings().admin_token
    admin_token = given.get_secret_value().strip() if given else ""
    start_logging(log_level, secrets=[admin_token])
    _leave_on_signals()
    tune_process()
    with _listen(host, port) as listener, open_database(data_dir) as database:
        migrate(database.engine)
        with one_line_errors(), database.sessions.begin() as session:
            generated = ensure_admin_token(session, admin_token or None)
        if generated:
            print(f"The admin token, shown this once: {generated}", flush=True)
        app = create_app(database, jobs=jobs)
        print(
            f"Stridewatch is at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", flush=True
        )
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=10,
            timeout_keep_alive=_KEEP_ALIVE,
        )
        _Server(config, app.state.signals).run([listener])
