"""What the generated OpenAPI document lacks."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel


def body_of(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that parses its body for itself."""
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def complete_openapi(app: FastAPI, *bodies: type[BaseModel]) -> None:
    """Describe those bodies, and drop FastAPI's error shape, which is never sent."""
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        for model in bodies:
            body = model.model_json_schema(ref_template="#/components/schemas/{model}")
            for name, schema in {**body.pop("$defs", {}), model.__name__: body}.items():
                schemas.setdefault(name, schema)
        for name in ("HTTPValidationError", "ValidationError"):
            schemas.pop(name, None)
        for path in document["paths"].values():
            for operation in path.values():
                operation["responses"].pop("422", None)
        return document

    app.openapi = openapi  # type: ignore[method-assign]
