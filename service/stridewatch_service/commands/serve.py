import logging
import os
import signal
import socket
import sys
from typing import Annotated

import typer
import uvicorn

from stridewatch.errors import InputError
from stridewatch.settings import DEFAULT_PORT
from stridewatch_service.app import create_app
from stridewatch_service.commands.opening import DataDirOption, open_database
from stridewatch_service.config import ServiceSettings
from stridewatch_service.database.migrate import migrate
from stridewatch_service.database.signals import Signals
from stridewatch_service.tokens.actions import ensure_admin_token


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


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    data_dir: DataDirOption = None,
) -> None:
    """Run the service, migrating its database first."""
    logging.basicConfig(level=logging.WARNING)
    # Leaving by an exception lets the private cluster be stopped on the way out.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    with _listen(host, port) as listener, open_database(data_dir) as database:
        migrate(database.engine)
        given = ServiceSettings().admin_token
        with database.sessions.begin() as session:
            generated = ensure_admin_token(session, given.get_secret_value().strip() if given else None)
        if generated:
            print(f"The admin token, shown this once: {generated}")
        app = create_app(database)
        print(
            f"Stridewatch is at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", flush=True
        )
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=10)
        _Server(config, app.state.signals).run([listener])
