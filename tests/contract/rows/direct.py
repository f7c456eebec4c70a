"""The adapters that cannot pause a run. A person answers in /pending, and the model makes its call again."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from mcp import Client, StdioServerParameters

from tests.contract.bank import Declined
from tests.contract.rows.row import Row
from tests.support import HTSM


class Direct(Row):
    def start(self, calls, delegated):
        """A sub-agent is only one more caller here."""
        with ThreadPoolExecutor() as pool:
            texts = list(pool.map(self.make, calls))
        for call, text in zip(calls, texts, strict=True):
            self.told[call.id] = text
        self.asked = [id for id, text in self.told.items() if "waits for a person's approval" in text]

    def resumer(self, verdicts):
        for id, verdict in verdicts.items():
            n = int(re.search(r"as request (\d+)", self.told[id])[1])
            self.desk.approve(n) if verdict else self.desk.deny(n, "A person rejected it")
        calls, again = [self.calls[id] for id in verdicts], iter([True])
        # Without ids, the same call again is a new call and no retry.
        return lambda: self.start(calls, False) if next(again, self.has_call_ids) else None


class GateSync(Direct):
    @property
    def gate(self):
        tools = {function.__name__: function for function in self.bank.tools(lambda *_: None)}
        return self.desk.gate(tools, thread=self.thread, principal=self.principal, rejections=(Declined,))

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
    has_call_ids = False

    def __init__(self, world, desk):
        super().__init__(world, desk)
        self._clients = {}

    def upstream(self):
        return ["--", *self.world.server_command]

    def start(self, calls, delegated):
        names = self.thread, self.principal
        if names not in self._clients:
            words = ["proxy", "--home", str(self.desk.home), "--thread", self.thread, "--wait", "0"]
            words += ["--principal", self.principal] if self.principal else []
            proxy = StdioServerParameters(
                command=HTSM, args=words + self.upstream(), env=self.world.variables
            )
            self._clients[names] = self.world.keep_open(Client(proxy))
        self._client = self._clients[names]
        super().start(calls, delegated)

    def make(self, call):
        result = self.world.portal.call(
            lambda: asyncio.wait_for(self._client.call_tool(call.tool, call.args), 120)
        )
        self.seen.append(result)
        return "\n".join(block.text for block in result.content if block.type == "text")


class ProxyHttp(ProxyStdio):
    uses_http = True

    def upstream(self):
        return ["--url", self.world.url]
