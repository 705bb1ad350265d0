"""Errors on pages are pages. The API's stay problem documents."""

from http import HTTPStatus

from fastapi import Request, Response

from stridewatch_dashboards.web.responses import address_of, html_page, sign_in_form
from stridewatch_service.web.problems import explain, problem_response


def _is_page(request: Request) -> bool:
    if endpoint := request.scope.get("endpoint"):
        return str(getattr(endpoint, "__module__", "")).startswith("stridewatch_dashboards.")
    return str(request.scope["path"]).strip("/").partition("/")[0] != "api"


async def answer_error(request: Request, error: Exception) -> Response:
    status, detail, headers = explain(error)
    if not _is_page(request):
        return problem_response(status, detail, headers)
    if status == HTTPStatus.UNAUTHORIZED:
        back = address_of(request).but() if request.method == "GET" else "/"
        response = sign_in_form(request, back, status, detail if "authorization" in request.headers else None)
    else:
        response = html_page(request, "error.html", status, code=HTTPStatus(status), detail=detail)
    response.headers.update(headers or {})
    return response
