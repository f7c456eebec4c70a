"""The gate and a framework through `htsm.connect`."""

import functools

import htsm
from htsm.admin import tokens
from htsm.api.actor import context_of
from htsm.service.server import Server
from tests.contract.rows.direct import GateSync
from tests.contract.rows.pydantic_ai import PydanticAI


class Connected:
    is_operator = True
    """The person who answers a pause is an operator, whose token the row then has too."""

    @functools.cached_property
    def machine(self):
        runtime = context_of(self.desk).runtime
        server = self.world.enter_context(Server(self.desk, "127.0.0.1:0", grace=0))
        operator = tokens.create(runtime, "dana", "operator") if self.pauses and self.is_operator else None
        token = tokens.create(runtime, "shop", "app")
        return self.world.enter_context(htsm.connect(server.url, token=token, operator_token=operator))


class RemoteGate(Connected, GateSync):
    pass


class RemotePydanticAI(Connected, PydanticAI):
    pass
