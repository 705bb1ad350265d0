"""Bodies that are read before their sender is known, and so stay under the small limit."""

from fastapi import Request
from starlette.requests import ClientDisconnect

from stridewatch_service.errors import Problem


async def read_small_body(request: Request) -> bytes:
    try:
        return await request.body()
    except ClientDisconnect:
        raise Problem("the body was cut short") from None
