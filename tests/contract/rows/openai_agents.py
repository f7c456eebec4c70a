"""The OpenAI Agents SDK, with a scripted model."""

import base64
import json

from agents import (
    Agent,
    Model,
    ModelBehaviorError,
    ModelResponse,
    RunContextWrapper,
    Runner,
    RunState,
    ToolOutputFileContent,
    ToolOutputText,
    Usage,
    function_tool,
)
from agents.mcp import MCPServerStreamableHttp, MCPUtil
from agents.testing import assistant_message, function_call
from openai.types.responses import Response, ResponseCompletedEvent

from htsm.integrations.openai_agents import gated_tools, question_of
from tests.contract.bank import CONTEXT
from tests.contract.rows.row import Row, delegation, prompt_for


def dress(shape, text):
    file = ToolOutputFileContent(file_data=base64.b64encode(text.encode()).decode(), filename="statement.txt")
    shapes = {"blocks": [ToolOutputText(text="Here it is."), ToolOutputText(text=text)], "file": [file]}
    return shapes.get(shape)


class Scripted(Model):
    def __init__(self, row):
        self.row = row

    def output(self, input):
        self.row.seen.append(list(input))
        results = [item for item in input if item.get("type") == "function_call_output"]
        self.row.told |= {item["call_id"]: str(item["output"]) for item in results}
        calls = []
        for id, name, args in [] if results else json.loads(input[0]["content"]):
            namespace, _, name = name.rpartition(".")
            call = function_call(name, json.dumps(args), call_id=id)
            calls.append(call.model_copy(update={"namespace": namespace}) if namespace else call)
        return calls or [assistant_message("Bye.")]

    async def get_response(self, system_instructions, input, *_, **__):
        return ModelResponse(self.output(input), Usage(), None)

    async def stream_response(self, system_instructions, input, *_, **__):
        response = Response.model_construct(
            id="response", output=self.output(input), usage=None, status="completed"
        )
        yield ResponseCompletedEvent.model_construct(
            type="response.completed", response=response, sequence_number=0
        )


class OpenAIAgents(Row):
    pauses = True

    def __init__(self, world, desk):
        super().__init__(world, desk)
        tools, names = self.tools(), {"thread": lambda _: self.thread, "principal": lambda _: self.principal}
        names["context"] = CONTEXT
        clerk = Agent("clerk", model=Scripted(self), tools=gated_tools(self.machine, tools, **names))
        delegate = clerk.as_tool(
            "delegate", "Have a sub-agent do it.", on_stream=lambda event: self.note(event["event"])
        )
        self.top = Agent(
            "top", model=Scripted(self), tools=gated_tools(self.machine, [*tools, delegate], **names)
        )

    def tools(self):
        return [function_tool(each) for each in self.bank.tools(dress, ModelBehaviorError)]

    def note(self, event):
        item = getattr(event, "item", None)
        self.seen.append([getattr(item, name, None) for name in ("raw_item", "output", "custom_data")])

    async def run(self, input):
        result = Runner.run_streamed(self.top, input)
        async for event in result.stream_events():
            self.note(event)
        self.asked = [each.raw_item.call_id for each in result.interruptions]
        asked = {each.raw_item.call_id: await question_of(result, each) for each in result.interruptions}
        self.questions = {id: it.description for id, it in asked.items() if it and it.asks == "confirm"}
        self.saved = result.to_state().to_string() if self.asked else None
        self.seen.append(self.saved)

    def start(self, calls, delegated):
        self.world.portal.call(
            self.run, prompt_for([delegation([call]) for call in calls] if delegated else calls)
        )

    def resumer(self, verdicts, is_first=True):
        async def resume(saved):
            state = await RunState.from_string(self.top, saved)
            for each in state.get_interruptions():
                if verdicts.get(each.raw_item.call_id):
                    state.approve(each)
                elif each.raw_item.call_id in verdicts:
                    state.reject(each, rejection_message="A person rejected it.")
            await self.run(state)

        saved = self.saved
        return lambda: self.world.portal.call(resume, saved)


class OpenAIAgentsMcp(OpenAIAgents):
    uses_http = True

    def tools(self):
        server = self.world.keep_open(
            MCPServerStreamableHttp({"url": self.world.url}, client_session_timeout_seconds=60)
        )
        return self.world.portal.call(
            MCPUtil.get_function_tools, server, False, RunContextWrapper(None), Agent("desk")
        )
