"""An MCP server for the shop, made with the SDK. `python -m tests.proxy.server LEDGER [PORT]`"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

from tests.gate.shop import Shop

server, shop, ledger = MCPServer("shop", instructions="Be kind."), Shop(), Path(sys.argv[1])


def note(line):
    with ledger.open("a", encoding="utf-8") as file:
        print(line, file=file)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_order(order_id: str) -> dict[str, Any]:
    """Look an order up."""
    if order_id not in shop.orders:
        raise ToolError("no such order")
    return shop.orders[order_id]


@server.tool()
def search(text: str):
    return shop.search(text)


@server.tool()
async def refund(order_id: str, card_id: str, amount: float, context: Context) -> dict:
    """Pay money back. Some amounts go wrong."""
    if amount == 13:
        raise ToolError("the bank refuses 13")
    note(f"refund {order_id} {amount:g}")
    await context.report_progress(1, 2, "Paying.")
    if amount == 66:
        os._exit(1)
    try:
        await asyncio.sleep(600 if amount == 77 else 0)
    except asyncio.CancelledError:
        note("cancelled")
        raise
    return shop.orders[order_id] | {"refunded": amount}


@server.resource("shop://hours")
def hours() -> str:
    return os.environ.get("SHOP_HOURS", "closed")


@server.prompt()
def greet(name: str) -> str:
    return f"Hello, {name}."


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2])) if sys.argv[2:] else server.run()
