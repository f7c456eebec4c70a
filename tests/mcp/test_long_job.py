"""A scripted model does a long job through MCP, and all that it knows is wiped every ten steps."""

import json
import re

import anyio
from mcp import Client, StdioServerParameters

from htsm import Machine
from htsm.hooks.events import answer
from htsm.hooks.reading import Event
from tests.support import HTSM, outgoing, write_environment

STEPS, WIPE_EVERY = 200, 10
TOOLS = ("wrench", "pliers", "clamp", "jig", "press", "lathe", "vice", "hoist")


class Workshop:
    """The world, which the model cannot ask what it has done. The tool that works changes now and then."""

    def __init__(self):
        self.fitted, self.failed = [], []

    def fit(self, part, tool):
        works = TOOLS.index(tool) == part * len(TOOLS) // (STEPS + 1)
        (self.fitted if works else self.failed).append(part if works else tool)
        return works


class Model:
    """It starts from a packet, and takes each part's number from the plan, never from a count."""

    def __init__(self, client, workshop, packet):
        self.client, self.workshop = client, workshop
        self.next_action = re.search(r"^Next action: (.*)$", packet, re.MULTILINE)[1]
        self.rejected = set(re.findall(r"^- Using the (\w+):", packet, re.MULTILINE))

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    async def resume(self):
        gated = await self.client.call_tool("scratch", {"text": "Too soon"})
        assert gated.is_error and "reorient(next_action=…)" in gated.content[0].text
        await self.call("reorient", next_action=self.next_action)

    async def step(self):
        """Fit one part, and say whether any is left."""
        part = int(re.fullmatch(r"Fit part (\d+)", self.next_action)[1])
        await self.call("subgoal", text=self.next_action)
        for tool in (tool for tool in TOOLS if tool not in self.rejected):
            if self.workshop.fit(part, tool):
                break
            await self.call("map", part="reject", text=f"Using the {tool}: it broke on part {part}")
            self.rejected.add(tool)
        await self.call("send", id="STORE#main", action="FITTED", fields={"part": part})
        await self.call("subgoal", close=True, text=f"Part {part} holds")
        ahead = re.search(r"\[ \] (.*)", await self.call("plan"))
        self.next_action = ahead[1] if ahead else "Report that the job is done"
        await self.call("next", text=self.next_action)
        return bool(ahead)


def test_a_model_whose_context_is_wiped_every_ten_steps_finishes_and_repeats_nothing(tmp_path):
    write_environment(tmp_path, {"routes": {"STORE#main": "store"}})
    # Out of order, so that a model that had lost its place could not find it by counting.
    parts = [block * 25 + (n * 7) % 25 + 1 for block in range(STEPS // 25) for n in range(25)]
    workshop, packets = Workshop(), []

    def hook(name, **fields):
        return answer(machine, Event(json.dumps({"hook_event_name": name, **fields}).encode()))

    async def work():
        async with Client(StdioServerParameters(command=HTSM, args=["mcp"], cwd=tmp_path)) as client:
            for context in range(2 * STEPS // WIPE_EVERY):
                if context % 3:
                    hook("PreCompact", trigger="auto")
                    packets.append(hook("SessionStart", source="compact"))
                else:  # A crash: nothing is compacted, and the user starts again.
                    packets.append(hook("SessionStart", source="startup"))
                    hook("UserPromptSubmit", prompt="Go on.")
                model = Model(client, workshop, packets[-1])
                await model.resume()
                for _ in range(WIPE_EVERY):
                    if not await model.step():
                        return

    with Machine.open(tmp_path) as machine:
        plan = [f"/plan Fit part {part}" for part in parts]
        for line in ("/map objective Assemble the engine", *plan, f"/next Fit part {parts[0]}"):
            assert machine.parse_input(line).ok
        anyio.run(work)
        reported = [sent.actions[0].fields["part"] for sent in outgoing(machine, "store")]

    assert workshop.fitted == reported == parts
    assert workshop.failed == list(TOOLS[:-1])
    assert len(packets) == STEPS // WIPE_EVERY and max(map(len, packets)) < 10_000
