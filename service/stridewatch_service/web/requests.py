"""Counting and logging each request."""

import logging
import secrets
import time
from http import HTTPMethod, HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stridewatch_service.metrics import REQUEST_SECONDS, REQUESTS

log = logging.getLogger(__name__)


class RequestLog:
    """A request is known by its route's pattern. Its path, query and headers may hold a secret, and are never kept."""

    def __init__(self, app: ASGIApp, api_prefix: str) -> None:
        self.app, self._api_prefix = app, api_prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request_id, started = secrets.token_hex(8), time.perf_counter()
        status = int(HTTPStatus.INTERNAL_SERVER_ERROR)
        scope.setdefault("state", {})

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = int(message["status"])
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            return await self.app(scope, receive, send_with_id)
        finally:
            self._record(scope, request_id, status, time.perf_counter() - started)

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = self._route(scope)
        REQUESTS.labels(method, route, status).inc()
        REQUEST_SECONDS.labels(method, route).observe(seconds)
        fields = {
            "request_id": request_id,
            "method": method,
            "route": route,
            "status": status,
            "ms": round(seconds * 1e3, 1),
            "client": scope["client"][0] if scope.get("client") else None,
            "token_id": scope["state"].get("token_id"),
        }
        failed = status == HTTPStatus.INTERNAL_SERVER_ERROR
        log.log(logging.ERROR if failed else logging.INFO, "request", extra={"fields": fields})

    def _route(self, scope: Scope) -> str:
        pattern: str | None = getattr(scope.get("route"), "path", None)
        if pattern is None:
            return "other"
        # A route does not know the prefix under which its router was included.
        if scope["path"].startswith(self._api_prefix):
            return self._api_prefix + pattern.removeprefix(self._api_prefix)
        return pattern
