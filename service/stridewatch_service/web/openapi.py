"""What the generated OpenAPI document lacks."""

from functools import cache
from typing import Any

from fastapi import FastAPI

from stridewatch.schema.run import PostedRun


def complete_openapi(app: FastAPI) -> None:
    """Describe the run that a route parses for itself, and drop FastAPI's error shape, which is never sent."""
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        run = PostedRun.model_json_schema(ref_template="#/components/schemas/{model}")
        for name, schema in {**run.pop("$defs"), "PostedRun": run}.items():
            schemas.setdefault(name, schema)
        for name in ("HTTPValidationError", "ValidationError"):
            schemas.pop(name, None)
        for path in document["paths"].values():
            for operation in path.values():
                operation["responses"].pop("422", None)
        return document

    app.openapi = openapi  # type: ignore[method-assign]
