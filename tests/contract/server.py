"""The bank as an MCP server, made with the SDK. `python -m tests.contract.server DATABASE [PORT]`"""

import base64
import logging
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import BlobResourceContents, EmbeddedResource, TextContent, TextResourceContents

from tests.contract.bank import Bank


def dress(shape, text):
    blob = base64.b64encode(text.encode()).decode()
    resources = {
        "beside": TextResourceContents(uri="bank://statement", text=text),
        "file": BlobResourceContents(uri="bank://statement", blob=blob, mime_type="text/plain"),
    }
    if shape == "blocks":
        return [TextContent(text="Here it is."), TextContent(text=text)]
    return shape in resources and [TextContent(text="Attached."), EmbeddedResource(resource=resources[shape])]


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)  # Tools fail on purpose.
    server = MCPServer("bank")
    for function in Bank(sys.argv[1]).tools(dress, ToolError):
        server.tool()(function)
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2])) if sys.argv[2:] else server.run()
