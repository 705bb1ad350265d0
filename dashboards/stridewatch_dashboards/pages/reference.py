"""The API's reference, drawn from its OpenAPI document."""

from collections import defaultdict

from fastapi import APIRouter, Request, Response

from stridewatch_dashboards.web.responses import html_page

router = APIRouter()


@router.get("/docs")
def reference(request: Request) -> Response:
    document = request.app.openapi()
    by_tag = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            by_tag[operation.get("tags", ["other"])[0]].append((method.upper(), path, operation))
    return html_page(request, "reference.html", by_tag=by_tag, schemas=document["components"]["schemas"])
