"""Limits on what a request may send, applied as it arrives."""

import zlib
from http import HTTPStatus
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stridewatch.errors import describe_invalid
from stridewatch_service.errors import Invalid, Problem, TooLarge
from stridewatch_service.web.problems import problem_response

ModelT = TypeVar("ModelT", bound=BaseModel)

MIB = 2**20
SMALL_BODY = 2 * MIB
LARGE_BODY = 64 * MIB
MAX_JSON_VALUES = 4_000_000

_LIMIT = "stridewatch.body_limit"


class BodyLimits:
    """Unpacks gzipped bodies, and refuses one that passes its limit, packed or unpacked.

    FastAPI reads a declared body before it checks the token, so the limit is small until a route raises it.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            refusal = problem_response(HTTPStatus.BAD_REQUEST, "the address holds a NUL character")
            return await refusal(scope, receive, send)
        scope[_LIMIT] = limit = _Body(Headers(scope=scope), receive)
        return await self.app(scope, limit.receive, send)


class _Body:
    def __init__(self, headers: Headers, receive: Receive) -> None:
        self.limit = SMALL_BODY
        self._receive = receive
        self._encoding = headers.get("content-encoding", "identity").lower()
        self._declared = int(length) if (length := headers.get("content-length", "")).isdecimal() else 0
        self._inflater = zlib.decompressobj(wbits=31)
        self._packed = self._unpacked = 0

    async def receive(self) -> Message:
        # HTTPException is the one error that FastAPI lets out of its body parsing unchanged.
        if self._encoding not in ("identity", "gzip"):
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding must be gzip or identity")
        self._refuse_past_limit(self._declared)
        message = await self._receive()
        if message["type"] == "http.request":
            self._packed += len(message.get("body", b""))
            self._refuse_past_limit(self._packed)
            if self._encoding == "gzip":
                message["body"] = self._inflate(message.get("body", b""), last=not message.get("more_body"))
        return message

    def _inflate(self, chunk: bytes, *, last: bool) -> bytes:
        try:
            data = self._inflater.decompress(chunk, self.limit - self._unpacked + 1)
        except zlib.error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "the body is not valid gzip") from None
        self._unpacked += len(data)
        self._refuse_past_limit(self._unpacked)
        if last and not self._inflater.eof:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "the gzipped body is cut short")
        return data

    def _refuse_past_limit(self, size: int) -> None:
        if size > self.limit:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body is over {self.limit // MIB} MiB")


async def read_large_body(request: Request) -> bytes:
    """The body, under the larger limit. Call this only once the sender is known."""
    request.scope[_LIMIT].limit = LARGE_BODY
    try:
        return await request.body()
    except ClientDisconnect:
        raise Problem("the body was cut short") from None


def parse_body(model: type[ModelT], body: bytes) -> ModelT:
    # Parsing costs memory by the value, not by the byte, and separators bound the number of values.
    if len(body) > MAX_JSON_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MAX_JSON_VALUES:
        raise TooLarge(f"the body holds over {MAX_JSON_VALUES:,} JSON values")
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise Invalid(describe_invalid(error)) from None
