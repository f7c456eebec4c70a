"""One row for each way in which calls reach the gate. A new adapter needs a subclass of `Row`, and a line here."""

from tests.contract.rows import direct, langchain, openai_agents, pydantic_ai, remote

ROWS = [
    direct.GateSync,
    direct.GateAsync,
    direct.GateTools,
    direct.ProxyStdio,
    direct.ProxyHttp,
    langchain.Agent,
    langchain.AgentAsync,
    langchain.AgentMcp,
    langchain.PlainToolNode,
    langchain.PlainToolNodeMcp,
    pydantic_ai.PydanticAI,
    pydantic_ai.PydanticAIMcp,
    openai_agents.OpenAIAgents,
    openai_agents.OpenAIAgentsMcp,
    remote.RemoteGate,
    remote.RemotePydanticAI,
]
