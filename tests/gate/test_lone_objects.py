"""Rules over a result that may be one object or a list of one, as an MCP server without output schemas sends it."""

import asyncio
import json

import pytest

from htsm.gate.mcp_results import from_texts

ANN, JOE = {"by": "ann", "ok": True}, {"by": "joe", "ok": True}


def rules(test):
    rule = {"if": f"calls.exists(c, c.tool == 'signoffs' && ({test}))", "else": "Not signed off."}
    return {"tools": {"signoffs": {"reads": True}, "pay": {"rules": {"signed": rule}}}}


def pays(desk_with, test, result):
    gate = desk_with(rules(test)).gate({"signoffs": lambda: result, "pay": lambda: "Paid."})
    gate.call("signoffs")
    return gate.call("pay").ok


@pytest.mark.parametrize(
    ("test", "with_one", "with_two"),
    [
        ("size(c.result) >= 2", False, True),
        ("2 == c.result.size()", False, True),
        ("1 < size(c.result)", False, True),
        ("size(c.result) + 1 > 2", False, True),
        ("size(c.result.filter(x, x != null)) >= 2", False, True),
        ("size(c.result.map(x, x.by)) == 1", True, False),
        ("size(c.result) > 0 && size(c.result) != 0", True, True),
        ("c.result.all(x, x.ok && 'by' in x)", True, True),
        ("c.result[0].by == 'ann'", True, True),
        ("c.result.last().value().by == 'ann'", True, False),
    ],
)
def test_a_list_of_one_is_not_taken_for_its_fields(desk_with, test, with_one, with_two):
    sent = [from_texts([json.dumps(row) for row in rows]) for rows in ([ANN], [ANN, JOE])]
    gate = desk_with(rules(test)).gate
    for n, (result, expected) in enumerate(zip(sent, (with_one, with_two), strict=True)):
        own = gate({"signoffs": lambda result=result: result, "pay": lambda: "Paid."}, thread=f"t{n}")
        own.call("signoffs")
        assert own.call("pay").ok is expected


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("c.result.ok && has(c.result.by) && 'by' in c.result", True),
        ("c.result == {'by': 'ann', 'ok': true}", True),
        ("size(c.result.map(k, string(k))) == 2", True),
        ("!c.result.exists(k, k == 'by')", False),
        ("size(c.result) < 2", False),
    ],
)
def test_an_object_is_not_taken_for_a_list_of_one(desk_with, test, expected):
    assert pays(desk_with, test, json.dumps(ANN)) is expected


def test_a_functions_own_dict_has_the_size_of_its_fields(desk_with):
    assert pays(desk_with, "size(c.result) == 2", ANN)


def test_pydantic_ai_keeps_the_doubt_though_it_parses_the_servers_text(desk_with):
    from fastmcp import FastMCP
    from mcp_types import TextContent
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from htsm.integrations.pydantic_ai import GatedToolset

    server, paid = FastMCP("shop"), []
    server.tool(lambda: TextContent(type="text", text=json.dumps(ANN)), name="signoffs")
    server.tool(lambda: paid.append(1) or "Paid.", name="pay")
    turns = iter([ToolCallPart("signoffs", {}), ToolCallPart("pay", {}), TextPart("Done.")])
    toolset = GatedToolset(MCPToolset(server), desk_with(rules("size(c.result) >= 2")))
    agent = Agent(FunctionModel(lambda *_: ModelResponse([next(turns)])), toolsets=[toolset])
    heard = str(asyncio.run(agent.run("Pay.")).all_messages())
    assert not paid and "'by': 'ann'" in heard and "Refused" in heard
