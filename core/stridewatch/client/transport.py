"""HTTP to the service: settings, authentication, retries, paging and errors."""

import gzip
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeVar

import httpx
import tenacity
from pydantic import BaseModel, TypeAdapter, ValidationError

from stridewatch.errors import InputError, ServiceRefused, ServiceUnreachable, describe_invalid
from stridewatch.schema.base import Page
from stridewatch.schema.project import ProjectName
from stridewatch.settings import Settings

ModelT = TypeVar("ModelT", bound=BaseModel)
Query = Mapping[str, Any]

_COMPRESS_FROM = 64 * 1024
_TRY_LATER = {502, 503, 504}


class Transport:
    """Arguments that are left out come from the `STRIDEWATCH_*` variables."""

    def __init__(
        self, url: str | None = None, token: str | None = None, project: str | None = None, *, attempts: int = 4
    ) -> None:
        settings = Settings()
        self.url = (url or settings.url).rstrip("/")
        self._project = project or settings.project
        self._attempts = attempts
        token = (token or (settings.token.get_secret_value() if settings.token else "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token holds a character that no token has; check STRIDEWATCH_TOKEN")
        if not self.url.startswith(("http://", "https://")):
            raise InputError(f"the service's URL must start with http:// or https://, not {self.url!r}")
        try:
            self._http = httpx.Client(
                base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {token}"} if token else {}
            )
        except httpx.InvalidURL as error:
            raise InputError(f"cannot use {self.url!r} as the service's URL: {error}") from None

    @property
    def project(self) -> str:
        if self._project is None:
            raise InputError("no project is named: set STRIDEWATCH_PROJECT or pass --project")
        try:
            return TypeAdapter(ProjectName).validate_python(self._project)
        except ValidationError:
            raise InputError(f"{self._project!r} is no project name: use letters, digits, `.`, `_` and `-`") from None

    def default_to_project(self, name: str) -> None:
        """Use this project, unless one is named already."""
        self._project = self._project or name

    def in_project(self, path: str = "") -> str:
        return f"/projects/{self.project}{path}"

    def send(
        self,
        method: str,
        path: str,
        body: BaseModel | bytes | None = None,
        query: Query | None = None,
        *,
        timeout: float = 60,
        repeatable: bool | None = None,
    ) -> httpx.Response:
        """Make one request. It is tried again while the service is away if `repeatable`, which a POST is not."""
        headers = {} if body is None else {"Content-Type": "application/json"}
        content = body.model_dump_json(exclude_unset=True).encode() if isinstance(body, BaseModel) else body
        if content and len(content) >= _COMPRESS_FROM:
            content, headers["Content-Encoding"] = gzip.compress(content, 1), "gzip"
        params = {name: value for name, value in (query or {}).items() if value is not None}
        request = self._http.build_request(
            method, path, content=content, params=params, headers=headers, timeout=timeout
        )
        repeat = method != "POST" if repeatable is None else repeatable
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(ServiceUnreachable),
            stop=tenacity.stop_after_attempt(self._attempts if repeat else 1),
            wait=tenacity.wait_random_exponential(multiplier=0.25, max=5),
            reraise=True,
        )(self._send_once, request)

    def parse(self, model: type[ModelT], response: httpx.Response) -> ModelT:
        try:
            return model.model_validate_json(response.content)
        except ValidationError as error:
            raise InputError(f"{self.url} did not answer as Stridewatch does: {describe_invalid(error)}") from None

    def pages(self, model: type[ModelT], path: str, query: Query | None = None) -> Iterator[ModelT]:
        """Every item of a list, fetching a page at a time."""
        page_of: type[Page[ModelT]] = Page[model]  # type: ignore[valid-type]
        cursor = None
        while True:
            page = self.parse(page_of, self.send("GET", path, query={**(query or {}), "cursor": cursor}))
            yield from page.items
            if (cursor := page.next) is None:
                return

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _send_once(self, request: httpx.Request) -> httpx.Response:
        try:
            response = self._http.send(request)
        except httpx.RequestError as error:
            raise ServiceUnreachable(
                f"cannot reach the service at {self.url} ({error or type(error).__name__}); check STRIDEWATCH_URL"
            ) from None
        if response.status_code in _TRY_LATER:
            raise ServiceUnreachable(f"the service at {self.url} is unavailable: {_detail(response)}")
        if not response.is_success:
            raise ServiceRefused(response.status_code, _detail(response))
        return response


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
