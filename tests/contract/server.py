"""The bank as an MCP server, made with the SDK. `python -m tests.contract.server DATABASE [PORT]`"""

import base64
import contextlib
import json
import logging
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import BlobResourceContents, EmbeddedResource, TextContent, TextResourceContents
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.contract.bank import TURNED_AWAY, Bank


def dress(shape, text):
    blob = base64.b64encode(text.encode()).decode()
    resources = {
        "beside": TextResourceContents(uri="bank://statement", text=text),
        "file": BlobResourceContents(uri="bank://statement", blob=blob, mime_type="text/plain"),
    }
    if shape == "blocks":
        return [TextContent(text="Here it is."), TextContent(text=text)]
    return shape in resources and [TextContent(text="Attached."), EmbeddedResource(resource=resources[shape])]


def behind_a_gateway(app, bank):
    """Some mishaps are HTTP's own: a request is turned away, or its answer is lost and becomes a 502."""

    async def gateway(scope, receive, send):
        if scope.get("method") != "POST":
            return await app(scope, receive, send)
        body = await Request(scope, receive).body()
        ref, ending = bank.mishap_in(body.decode())
        if ending in TURNED_AWAY:
            bank.take_mishap(ref)
            return await Response(status_code=TURNED_AWAY[ending])(scope, receive, send)
        if ending == "lost":
            call = json.loads(body)["params"]
            with contextlib.suppress(ConnectionResetError):
                bank.pay(call["name"], **call["arguments"])
            return await Response(status_code=502)(scope, receive, send)
        if ending in ("bad_params", "error_passed_on"):
            message, words = json.loads(body), "Invalid arguments for tool tip: ref is too long"
            if ending == "bad_params":
                bank.take_mishap(ref)
            else:
                bank.pay(message["params"]["name"], **message["params"]["arguments"])
                words = "The mail server has no such template"
            error = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32602, "message": words}}
            return await JSONResponse(error)(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def receive_again():
            return unread.pop() if unread else await receive()

        return await app(scope, receive_again, send)

    return gateway


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)  # Tools fail on purpose.
    server, bank = MCPServer("bank"), Bank(sys.argv[1])
    bank.may_die = True
    for function in bank.tools(dress, ToolError):
        server.tool()(function)
    if sys.argv[2:]:
        uvicorn.run(
            behind_a_gateway(server.streamable_http_app(), bank), host="127.0.0.1", port=int(sys.argv[2])
        )
    else:
        server.run()
