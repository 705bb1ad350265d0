"""The assets, compressed and cached."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response

from stridewatch_dashboards.assets import ASSETS
from stridewatch_dashboards.web.responses import HEADERS
from stridewatch_service.errors import NotFound

router = APIRouter()


@router.get("/static/{name}")
def asset(request: Request, name: str, v: str = "") -> Response:
    if name not in ASSETS:
        raise NotFound("there is no such file")
    found = ASSETS[name]
    caching = "public, max-age=31536000, immutable" if v == found.version else "no-cache"
    headers = HEADERS | {"Cache-Control": caching, "ETag": f'W/"{found.version}"', "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(found.packed, headers=headers | {"Content-Encoding": "gzip"}, media_type=found.media_type)
    return Response(found.read(), headers=headers, media_type=found.media_type)
