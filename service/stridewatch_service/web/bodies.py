"""Limits on what a request may send, applied as it arrives."""

import tempfile
import zlib
from contextlib import AsyncExitStack
from http import HTTPStatus
from typing import TypeVar

import anyio
from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stridewatch.errors import describe_invalid
from stridewatch_service.database.turns import Turns
from stridewatch_service.errors import Invalid, Problem, TooLarge, Unavailable
from stridewatch_service.memory import room_for_large_body
from stridewatch_service.web.problems import problem_response

ModelT = TypeVar("ModelT", bound=BaseModel)

MIB = 2**20
SMALL_BODY = 2 * MIB
LARGE_BODY = 64 * MIB
MAX_JSON_VALUES = 4_000_000
MAX_JSON_OBJECTS = 500_000

_BODY = "stridewatch.body"
_LONGEST_SILENCE = 60
_LARGE_RUN = 8 * MIB
_IN_MEMORY = MIB // 2


class BodyLimits:
    """Unpacks gzipped bodies, and refuses one that passes its limit, packed or unpacked.

    FastAPI reads a declared body before it checks the token, so the limit is small until a route raises it.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._large_turns = Turns(1, patience=45)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            refusal = problem_response(HTTPStatus.BAD_REQUEST, "the address holds a NUL character")
            return await refusal(scope, receive, send)
        scope[_BODY] = body = _Body(Headers(scope=scope), receive, self._large_turns)
        async with body.held:
            # What a streamed answer to a GET receives is the news that its reader has left, not a body.
            await self.app(scope, receive if scope["method"] in ("GET", "HEAD") else body.receive, send)
        return None


class _Body:
    def __init__(self, headers: Headers, receive: Receive, large_turns: Turns) -> None:
        self.limit = SMALL_BODY
        self.large_turns = large_turns
        self.held = AsyncExitStack()  # closed when the request ends
        self._receive = receive
        self._encoding = headers.get("content-encoding", "identity").lower()
        self._declared = int(length) if (length := headers.get("content-length", "")).isdecimal() else 0
        self._inflater = zlib.decompressobj(wbits=31)
        self._packed = self._unpacked = 0
        self._arriving = True

    async def receive(self) -> Message:
        # HTTPException is the one error that FastAPI lets out of its body parsing unchanged.
        if self._encoding not in ("identity", "gzip"):
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding must be gzip or identity")
        self._refuse_past_limit(self._declared)
        if self._inflater.unconsumed_tail:
            return self._inflate(self._inflater.unconsumed_tail)
        if not self._arriving:
            return await self._receive()
        message = await self._next_part()
        if message["type"] != "http.request":
            return message
        part, self._arriving = message.get("body", b""), message.get("more_body", False)
        self._packed += len(part)
        self._refuse_past_limit(self._packed)
        return self._inflate(part) if self._encoding == "gzip" else message

    async def _next_part(self) -> Message:
        with anyio.move_on_after(_LONGEST_SILENCE):
            return await self._receive()
        raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, f"no more of the body came for {_LONGEST_SILENCE} s")

    def _inflate(self, part: bytes) -> Message:
        """A little at a time, since one part can unpack to a thousand times its size."""
        try:
            data = self._inflater.decompress(part, _IN_MEMORY)
        except zlib.error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "the body is not valid gzip") from None
        self._unpacked += len(data)
        self._refuse_past_limit(self._unpacked)
        more = self._arriving or bool(self._inflater.unconsumed_tail)
        if self._inflater.unused_data:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "the body goes on after the end of its gzip stream")
        if not more and not self._inflater.eof:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "the gzipped body is cut short")
        return {"type": "http.request", "body": data, "more_body": more}

    def _refuse_past_limit(self, size: int) -> None:
        if size > self.limit:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body is over {self.limit // MIB} MiB")


async def read_small_body(request: Request) -> bytes:
    """For a body that is read before its sender is known."""
    try:
        return await request.body()
    except ClientDisconnect:
        raise Problem("the body was cut short") from None


async def read_large_body(request: Request) -> bytes:
    """The body, under the larger limit. Call this only once the sender is known, and holding no connection.

    A large body waits in a file, and only one request at a time has one in memory.
    """
    body: _Body = request.scope[_BODY]
    body.limit = LARGE_BODY
    try:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
            async for part in request.stream():
                spool.write(part)
            if spool.tell() > SMALL_BODY:
                await body.held.enter_async_context(body.large_turns.take())
            if spool.tell() > _LARGE_RUN:
                await body.held.enter_async_context(room_for_large_body(spool.tell()))
            spool.seek(0)
            return spool.read()
    except ClientDisconnect:
        raise Problem("the body was cut short") from None
    except OSError as error:
        raise Unavailable(f"the service cannot write to its temporary folder: {error.strerror}") from None


def refuse_dense_json(body: bytes) -> None:
    """Parsing costs memory by the value, not by the byte, and separators bound the number of values."""
    if len(body) > MAX_JSON_OBJECTS and (objects := body.count(b"{")) > MAX_JSON_OBJECTS:
        raise TooLarge(f"the body holds {objects:,} JSON objects, over the limit of {MAX_JSON_OBJECTS:,}")
    if len(body) > MAX_JSON_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MAX_JSON_VALUES:
        raise TooLarge(f"the body holds over {MAX_JSON_VALUES:,} JSON values")


def parse_body(model: type[ModelT], body: bytes) -> ModelT:
    refuse_dense_json(body)
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise Invalid(describe_invalid(error)) from None
