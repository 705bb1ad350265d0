"""GitHub's REST API: paging, rate limits and errors. The token goes to GITHUB_API_URL and nowhere else."""

import os
import re
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from stridewatch.errors import StridewatchError

T = TypeVar("T")

_ATTEMPTS = 4
_LONGEST_WAIT = 130  # seconds, over all of one request's attempts
_SECONDARY_WAIT = 60
_MOST_PAGES = 100
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "stridewatch"}


class GitHubError(StridewatchError):
    """`status` is that of a plain refusal. It is None where GitHub was away, or limited the rate."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class GitHub:
    """One repository, as GITHUB_TOKEN, GITHUB_REPOSITORY and GITHUB_API_URL name it."""

    def __init__(self) -> None:
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")).strip()
        repository = os.environ.get("GITHUB_REPOSITORY", "")
        if not re.fullmatch(r"[!-~]+", token):
            raise GitHubError("GITHUB_TOKEN holds no token")
        if not re.fullmatch(r"[\w-]+/[\w.-]+", repository, re.ASCII):
            raise GitHubError("GITHUB_REPOSITORY must be set to OWNER/NAME")
        self.repository = f"/repos/{repository}"
        try:
            self._http = httpx.Client(
                base_url=os.environ.get("GITHUB_API_URL") or "https://api.github.com",
                headers=_HEADERS | {"Authorization": f"Bearer {token}"},
                timeout=30,
                follow_redirects=True,  # as for a renamed repository
                event_hooks={"request": [self._stay_on_host]},
            )
        except httpx.InvalidURL as error:
            raise GitHubError(f"cannot use GITHUB_API_URL: {error}") from None

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, body: Any = None, *, repeatable: bool = True) -> httpx.Response:
        """Rate limits are waited out. Outages are too, unless the request might then take effect twice."""
        patience = float(_LONGEST_WAIT)
        for attempt in range(_ATTEMPTS):
            wait: float | None = 2**attempt if repeatable else None
            try:
                response = self._http.request(method, path, json=body)
            except httpx.RequestError as error:
                problem = f"cannot reach {self._http.base_url.host} ({error or type(error).__name__})"
            else:
                if response.is_success:
                    return response
                problem = f"GitHub answered {response.status_code}: {_message(response)}"
                if (limited := _rate_limit_wait(response, attempt)) is not None:
                    wait, problem = limited, f"GitHub's rate limit lasts another {limited:.0f} s"
                elif not response.is_server_error:
                    raise GitHubError(problem, response.status_code)
            if wait is None or wait > patience or attempt == _ATTEMPTS - 1:
                break
            patience -= wait
            time.sleep(wait)
        raise GitHubError(problem)

    def pages(self, item: type[T], path: str) -> Iterator[T]:
        """Of the link to the next page only the query is used, so that it cannot lead to another host."""
        query = "per_page=100"
        for _ in range(_MOST_PAGES):
            response = self.send("GET", f"{path}?{query}")
            yield from parse(list[item], response)  # type: ignore[valid-type]
            if "next" not in response.links:
                return
            query = response.links["next"]["url"].partition("?")[2]
        raise GitHubError(f"{path} has more than {_MOST_PAGES} pages")

    def _stay_on_host(self, request: httpx.Request) -> None:
        if (request.url.scheme, request.url.netloc) != (self._http.base_url.scheme, self._http.base_url.netloc):
            raise GitHubError(f"GitHub redirected to {request.url.netloc.decode()}, where the token is not sent")


def parse(shape: type[T], response: httpx.Response) -> T:
    try:
        return TypeAdapter(shape).validate_json(response.content)
    except ValidationError:
        raise GitHubError(f"{response.url.host} did not answer as GitHub does; check GITHUB_API_URL") from None


def _message(response: httpx.Response) -> str:
    try:
        document = response.json()
        details = [error.get("message") if isinstance(error, dict) else error for error in document.get("errors", ())]
        return "; ".join(str(part) for part in (document["message"], *details) if part)[:300]
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _rate_limit_wait(response: httpx.Response, attempt: int) -> float | None:
    """The seconds that GitHub asks for, or None where the refusal is not about the rate."""
    headers = response.headers
    if response.status_code not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in _message(response).lower():
        return float(_SECONDARY_WAIT << attempt)
    return None
