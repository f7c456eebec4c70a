"""The adapters that cannot pause a run. A person answers in /pending, and the model makes its call again."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor

from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from tests.contract.bank import CONTEXT, Declined
from tests.contract.rows.row import Row, prompt_for
from tests.support import HTSM


class Direct(Row):
    def start(self, calls, delegated):
        """A sub-agent is only one more caller here."""
        with ThreadPoolExecutor() as pool:
            texts = list(pool.map(self.make, calls))
        for call, text in zip(calls, texts, strict=True):
            self.told[call.id] = text
        self.asked = [
            id
            for id, text in self.told.items()
            if re.search("waits for a person's approval|is asked to", text)
        ]

    def resumer(self, verdicts):
        for id, verdict in verdicts.items():
            n = int(re.search(r"as request (\d+)", self.told[id])[1])
            if "is asked to confirm" in self.told[id]:
                self.confirm(n, verdict)
            else:
                self.desk.approve(n) if verdict else self.desk.deny(n, "A person rejected it")
        calls, again = [self.calls[id] for id in verdicts], iter([True])
        # Without ids, the same call again is a new call and no retry.
        return lambda: self.start(calls, False) if next(again, self.has_call_ids) else None


class GateSync(Direct):
    @property
    def gate(self):
        tools = {function.__name__: function for function in self.bank.tools(lambda *_: None)}
        return self.machine.gate(
            tools, thread=self.thread, principal=self.principal, rejections=(Declined,), context=CONTEXT
        )

    def start(self, calls, delegated):
        self.gate.hear("" if delegated else prompt_for(calls))
        super().start(calls, delegated)
        waiting = {f"as request {each.n}.": each.question for each in self.gate.questions()}
        self.questions |= {id: waiting[key] for id in self.asked for key in waiting if key in self.told[id]}

    def confirm(self, n, yes):
        self.gate.confirm(n) if yes else self.gate.decline(n)

    def make(self, call):
        return self.text_of(self.gate.call(call.tool, call.args, key=call.id))

    def text_of(self, result):
        self.seen += [result.as_json(), result.value]
        return result.text


class GateAsync(GateSync):
    def make(self, call):
        return self.text_of(
            self.world.portal.call(lambda: self.gate.acall(call.tool, call.args, key=call.id))
        )


class GateTools(GateSync):
    has_call_ids = False

    def make(self, call):
        self.seen.append(value := self.gate.tools[call.tool](**call.args))
        return str(value)


class ProxyStdio(Direct):
    has_call_ids, mode = False, "legacy"

    def __init__(self, world, desk):
        super().__init__(world, desk)
        self._clients, self._answer = {}, None

    def confirm(self, n, yes):
        self._answer = "yes" if yes else "no"

    async def _elicit(self, _, params):
        """The user leaves a question open at first, and answers it when it comes again."""
        self.questions |= dict.fromkeys(self.calls, params.message)
        answer, self._answer = self._answer, None
        return (
            ElicitResult(action="accept", content={"answer": answer})
            if answer
            else ElicitResult(action="cancel")
        )

    def upstream(self):
        return ["--", *self.world.server_command]

    def start(self, calls, delegated):
        names = self.thread, self.principal
        if names not in self._clients:
            words = ["proxy", "--home", str(self.desk.home), "--thread", self.thread, "--wait", "0"]
            words += ["--context", json.dumps(CONTEXT)]
            words += ["--principal", self.principal] if self.principal else []
            proxy = StdioServerParameters(
                command=HTSM, args=words + self.upstream(), env=self.world.variables
            )
            self._clients[names] = self.world.keep_open(
                Client(proxy, elicitation_callback=self._elicit, mode=self.mode)
            )
        self._client, self._said = self._clients[names], [] if delegated else prompt_for(calls)
        super().start(calls, delegated)

    def make(self, call):
        result = self.world.portal.call(
            lambda: asyncio.wait_for(
                self._client.call_tool(call.tool, call.args, meta={"htsm/said": self._said}), 120
            )
        )
        self.seen.append(result)
        return "\n".join(block.text for block in result.content if block.type == "text")


class ProxyHttp(ProxyStdio):
    uses_http, mode = True, "auto"

    def upstream(self):
        return ["--url", self.world.url]
