"""Pages and downloads, with their headers."""

import re
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from stridewatch_dashboards.assets import EMPTY_STYLE
from stridewatch_dashboards.rendering import render
from stridewatch_dashboards.views.address import Address
from stridewatch_dashboards.views.tables import Table
from stridewatch_dashboards.web import cookies

_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {EMPTY_STYLE}; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# Browsers read `//host`, `/\host` and `/<tab>/host` as another site.
_OWN_PATH = re.compile(r"/(?!/)[^\x00-\x1f\x7f\\]*")
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def address_of(request: Request) -> Address:
    return Address(quote(request.scope["path"]), dict(request.query_params))


def html_page(request: Request, template: str, /, status: int = HTTPStatus.OK, **context: Any) -> Response:
    frame = {"here": address_of(request), "project": None, "viewer": None, "csrf": "", "repository": None}
    page = render(template, **frame | context)
    response = HTMLResponse(page.encode(errors="replace"), status, HEADERS)
    if getattr(request.state, "stale_cookie", False):  # kept, it would count as a failed sign-in on every page
        cookies.sign_out(request, response)
    return response


def csv_file(table: Table[Any]) -> Response:
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{table.name}.csv"'}
    return Response(table.as_csv().encode(errors="replace"), headers=headers, media_type="text/csv")


def see_other(path: str) -> Response:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER, HEADERS)


def own_path(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


def sign_in_form(request: Request, back: str, status: int = HTTPStatus.OK, refusal: str | None = None) -> Response:
    key = cookies.visitor_key(request)
    response = html_page(
        request, "signin.html", status, next=own_path(back), refusal=refusal, form_csrf=cookies.csrf_token(key)
    )
    cookies.remember_visitor(request, response, key)
    return response
