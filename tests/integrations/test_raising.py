"""Whose request an MCP client's error is about."""

import httpx2
import pytest

from htsm.integrations.raising import from_mcp_client


def call_of(name, amount):
    return {"method": "tools/call", "params": {"name": name, "arguments": {"amount": amount}}}


@pytest.mark.parametrize(
    ("refused", "ending"),
    [
        (call_of("tip", 5), "not_begun"),
        ({"method": "initialize"}, "not_begun"),
        (call_of("tip", 6), "crashed"),
        (call_of("refund", 5), "crashed"),
        ({"method": "tools/list"}, "crashed"),
        (None, "crashed"),
    ],
)
def test_a_refused_connection_clears_only_the_call_that_it_was_for(refused, ending):
    error = RuntimeError("The session has ended.")
    request = httpx2.Request("POST", "http://127.0.0.1/mcp", json=refused)
    error.__cause__ = httpx2.ConnectError("Refused.", request=request)
    assert from_mcp_client(error, "tip", {"amount": 5}).ending == ending
