"""Judging what a request for a resource, a prompt or a completion names, before the upstream hears of it.

The answer need not say whose it is: orders://W7/address may give only a street.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from htsm.proxy.catalogue import pages_of
from htsm.proxy.client import Client
from htsm.proxy.connection import Connection
from htsm.proxy.messages import Message, object_in, protocol_meta

_ABOUT_A_RESOURCE = ("name", "title", "description")


async def may_pass(request: Message, client: Client, connection: Connection) -> bool:
    """Raises NotSent or ConnectionError."""
    if not client.conversation.link.environment.read_guards:
        return True
    params = object_in(request, "params")
    subscribed = object_in(params, "notifications").get("resourceSubscriptions")
    uris = [uri for uri in (params.get("uri"), *_list(subscribed)) if isinstance(uri, str)]
    given = [object_in(params, "arguments"), object_in(object_in(params, "context"), "arguments")]
    if not client.may_name([*given, {"uri": uris}]):
        return False
    templates = await _templates(connection, protocol_meta(params)) if uris else []
    return client.may_name([variables for uri in uris for variables in _variables(uri, templates)])


def _entry_of(request: Message) -> tuple[str, Message]:
    """The name under which a resource or a prompt is declared, and what the request has said."""
    params = object_in(request, "params")
    about = object_in(params, "ref") or params
    name = about.get("uri") or (f"prompts/{about['name']}" if "name" in about else request["method"])
    return str(name), params


def is_accounted_for(request: Message, result: Message, client: Client) -> bool:
    if request["method"] == "prompts/get":
        contents = [each.get("content") for each in _list(result.get("messages")) if isinstance(each, dict)]
    elif request["method"] == "resources/read":
        contents = _list(result.get("contents"))
    else:
        return True
    return client.is_accounted_for(contents, *_entry_of(request), is_content=True)


def error_shown(request: Message, error: Message, client: Client) -> Message:
    words = f"{error.get('message')} {error.get('data') or ''}"
    if client.is_accounted_for(words, *_entry_of(request)):
        return error
    return {
        "code": error.get("code"),
        "message": "It failed, and its reason is not available in this conversation.",
    }


def prompt_shown(request: Message, result: Message, client: Client) -> Message:
    is_shown = client.is_accounted_for(result.get("description"), *_entry_of(request))
    return {name: item for name, item in result.items() if is_shown or name != "description"}


def resources_shown(result: Message, client: Client) -> Message:
    """Without those whose names tell of someone, unless they may be read."""

    def is_shown(resource: Message) -> bool:
        uri, words = (
            str(resource.get("uri")),
            " ".join(str(resource.get(each, "")) for each in _ABOUT_A_RESOURCE),
        )
        as_a_row = {"uri": uri, "about": words}
        return any(client.is_accounted_for(each, uri, {}) for each in (as_a_row, words))

    return result | {
        "resources": [it for it in _list(result.get("resources")) if isinstance(it, dict) and is_shown(it)]
    }


def completion_shown(request: Message, result: Message, client: Client) -> Message:
    """Without the values that the conversation could not ask for, and without a count that would include them."""
    completion, params = object_in(result, "completion"), object_in(request, "params")
    if not (completion and client.conversation.link.environment.read_guards):
        return result
    name = str(object_in(params, "argument").get("name"))
    values = [
        each
        for each in _list(completion.get("values"))
        if client.may_name([{name: each}])
        and client.is_accounted_for([each], *_entry_of(request), is_content=True)
    ]
    return result | {"completion": {"values": values}}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


async def _templates(connection: Connection, meta: Message) -> list[Message]:
    pages = await pages_of(connection, "resources/templates/list", meta, is_optional=True)
    return [each for page in pages for each in _list(page.get("resourceTemplates")) if isinstance(each, dict)]


def _variables(uri: str, templates: list[Message]) -> Iterator[Message]:
    for template in templates:
        with contextlib.suppress(InvalidUriTemplate):
            yield UriTemplate.parse(str(template.get("uriTemplate"))).match(uri) or {}
