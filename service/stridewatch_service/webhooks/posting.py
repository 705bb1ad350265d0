"""One POST to a webhook: to a permitted address, within a time limit, following no redirect."""

import asyncio
import re
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from stridewatch_service.config import Network
from stridewatch_service.webhooks import addresses

_tls_context = cache(httpx.create_ssl_context)


class Undelivered(Exception):
    """The message is logged and shown, so it holds nothing of the URL's path, nor anything that the receiver sent."""


@dataclass(frozen=True)
class Answer:
    status: int
    retry_after: float


def post(url: str, headers: Mapping[str, str], body: bytes, allowed: Sequence[Network], timeout: float) -> Answer:
    """The answer's body is never read."""
    # A limit on each read would let a receiver that trickles bytes hold the thread for ever. A task can be cancelled.
    try:
        return asyncio.run(asyncio.wait_for(_post(httpx.URL(url), headers, body, allowed, timeout), timeout))
    except TimeoutError:
        raise Undelivered(f"no answer within {timeout:g} s") from None


async def _post(
    url: httpx.URL, headers: Mapping[str, str], body: bytes, allowed: Sequence[Network], timeout: float
) -> Answer:
    host = url.raw_host.decode()
    permitted = [address for address in await _resolve(host) if addresses.is_permitted(address, allowed)]
    if not permitted:
        raise Undelivered(f"{host} {addresses.NOT_PUBLIC}")
    headers = {**headers, "Host": url.netloc.decode()}
    extensions = {"sni_hostname": host, "timeout": {"connect": timeout / min(len(permitted), 3)}}
    problem = "cannot connect"
    # The bare transport uses no proxy and logs no URL. It is given the address, so the name is resolved only once.
    async with httpx.AsyncHTTPTransport(verify=_tls_context()) as transport:
        for address in permitted:
            pinned = url.copy_with(host=str(address))
            request = httpx.Request("POST", pinned, headers=headers, content=body, extensions=extensions)
            try:
                response = await transport.handle_async_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                problem = _certificate_problem(error) or problem
            except (httpx.TransportError, OSError):
                raise Undelivered("the connection broke before an answer came") from None
            else:
                await response.aclose()
                return Answer(response.status_code, _seconds(response.headers.get("Retry-After", "")))
    raise Undelivered(problem)


def _seconds(retry_after: str) -> float:
    """The header holds seconds or a date. What cannot be read asks for no wait."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
        return max((date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)
    except (ValueError, OverflowError):
        return 0


async def _resolve(host: str) -> list[addresses.Address]:
    # In the loop's own executor, a look-up that hangs would outlast the time limit.
    executor = ThreadPoolExecutor(1, "resolve")
    try:
        return await asyncio.wrap_future(executor.submit(addresses.resolve, host))
    except (OSError, UnicodeError):
        raise Undelivered(f"cannot resolve {host}") from None
    finally:
        executor.shutdown(wait=False)


def _certificate_problem(error: BaseException | None) -> str | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return None if error is None else f"its certificate is not trusted ({error.verify_message})"
