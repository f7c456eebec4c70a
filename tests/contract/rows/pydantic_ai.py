"""Pydantic AI, with a scripted model."""

import json

from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelRetry,
    RunContext,
    ToolApproved,
    ToolDenied,
    ToolReturn,
)
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.toolsets import CombinedToolset

from htsm.integrations.pydantic_ai import GatedToolset
from tests.contract.bank import CONTEXT
from tests.contract.rows.row import Row, delegation, prompt_for


def dress(shape, text):
    shapes = {
        "blocks": ToolReturn("Here it is.", content=[text]),
        "beside": ToolReturn("Attached.", metadata=json.loads(text)),
        "file": ["Attached.", BinaryContent(text.encode(), media_type="text/plain")],
    }
    return shapes.get(shape)


def scripted(row):
    async def stream(messages, _):
        row.seen.append(list(messages))
        parts = [part for message in messages for part in message.parts]
        results = [part for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
        row.told |= {part.tool_call_id: str(part.content) for part in results}
        script = [] if results else json.loads(parts[0].content)
        calls = [DeltaToolCall(name, json.dumps(args), tool_call_id=id) for id, name, args in script]
        yield dict(enumerate(calls)) or "Bye."

    return FunctionModel(stream_function=stream)


class PydanticAI(Row):
    pauses, answers_singly = True, False
    names_responses = edits = True

    def __init__(self, world, desk):
        super().__init__(world, desk)
        tools = self.toolset()
        clerk = self.agent(tools)

        async def delegate(ctx: RunContext, input: str) -> str:
            """Have a sub-agent do it. Its pause becomes this tool's own."""
            inner = ctx.tool_call_metadata
            result = await self.run(clerk, **inner) if inner else await self.run(clerk, input)
            if isinstance(result.output, DeferredToolRequests):
                self.paused_inside[ctx.tool_call_id] = result
                raise ApprovalRequired
            return result.output

        self.top = self.agent(CombinedToolset([tools, FunctionToolset([delegate])]))

    def toolset(self):
        return FunctionToolset(self.bank.tools(dress, ModelRetry))

    def agent(self, tools):
        gated = GatedToolset(
            tools,
            self.machine,
            thread=lambda _: self.thread,
            principal=lambda _: self.principal,
            context=lambda _: CONTEXT,
        )
        return Agent(scripted(self), toolsets=[gated], output_type=[str, DeferredToolRequests], retries=9)

    async def run(self, agent, *prompt, **options):
        async def listen(_, events):
            self.seen += [event async for event in events]

        return await agent.run(*prompt, event_stream_handler=listen, **options)

    def run_top(self, *prompt, **options):
        self.paused_inside = {}
        self.result = self.world.portal.call(lambda: self.run(self.top, *prompt, **options))
        self.seen.append(self.result.all_messages())
        runs = self.paused_inside.values() or [self.result]
        self.asked = [call.tool_call_id for run in runs for call in getattr(run.output, "approvals", [])]
        asked = (pair for run in runs for pair in getattr(run.output, "metadata", {}).items())
        self.questions = {id: it["description"] for id, it in asked if it.get("asks") == "confirm"}

    def start(self, calls, delegated):
        self.run_top(prompt_for([delegation([call]) for call in calls] if delegated else calls))

    def resumer(self, verdicts, is_first=True):
        def answer(verdict):
            if isinstance(verdict, dict):
                return ToolApproved(override_args=verdict)
            return verdict or ToolDenied("A person rejected it.")

        def resuming(result, inside):
            ids = [call.tool_call_id for call in result.output.approvals]
            approvals = {id: answer(verdicts.get(id, True)) for id in ids}
            metadata = {id: resuming(inner, {}) for id, inner in inside.items()}
            results = DeferredToolResults(approvals=approvals, metadata=metadata)
            return {"message_history": result.all_messages(), "deferred_tool_results": results}

        options = resuming(self.result, self.paused_inside)
        return lambda: self.run_top(**options)


class PydanticAIMcp(PydanticAI):
    uses_http = True

    def toolset(self):
        from pydantic_ai.mcp import MCPToolset

        return self.world.keep_open(MCPToolset(self.world.url))
