"""The OpenAPI description, made from the table of routes and the types in it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from htsm import __version__
from htsm.api.connection import Problem
from htsm.service.problems import STATUSES
from htsm.service.routes import MAIL_PATH, Route
from htsm.text import listed


def describe(routes: Sequence[Route]) -> dict[str, Any]:
    routes = [route for route in routes if route.summary]
    types = [Problem, *(kind for route in routes for kind in (route.body, route.answer))]
    found, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(types, found, strict=True))

    def content(kind: Any, media_type: str = "application/json") -> dict[str, Any]:
        return {media_type: {"schema": schemas[kind]}}

    paths = {}
    for route in routes:
        answers = {"200": {"description": "The answer.", "content": content(route.answer, route.media_type)}}
        operation: dict[str, Any] = {
            "operationId": route.path.removeprefix("/v1").strip("/").replace("/", "_").replace("-", "_"),
            "summary": route.summary,
            "description": f"For the role {listed(route.roles, 'or')}."
            if route.roles
            else "It needs no token.",
            "security": [{"token": []}] if route.roles else [],
            "responses": answers
            | {str(status): {"$ref": f"#/components/responses/{status}"} for status in STATUSES},
        }
        if route.body:
            bare = {"text/markdown": {"schema": {"type": "string"}}} if route.path == MAIL_PATH else {}
            operation["requestBody"] = {"required": True, "content": content(route.body) | bare}
        paths[route.path] = {route.method.lower(): operation}
    problems = {
        str(status): {"description": text, "content": content(Problem)} for status, text in STATUSES.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "htsm", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": components,
            "responses": problems,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
