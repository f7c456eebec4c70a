"""The gate inside agent frameworks, each through the framework's own extension point and its own pause for approval.

Each package needs the extra of its name. Start with `guard`, then any of the packages.

    guard           what they share: finding a run's conversation, and the tools that the gate cannot see
    signatures      a tool's JSON Schema together with its framework's validation
    blocks          content blocks, as the frameworks give them
    raising         whether an exception is a tool's own word or its framework's
    mcp_requests    how a request to an MCP server ended, which the frameworks do not pass on
    hearing         which of a run's messages are the user's own words
    hooks           judging what a framework's own hooks say of a call
    langchain       `GateMiddleware`, for LangChain's agents and LangGraph's ToolNode
    pydantic_ai     `GatedToolset`
    openai_agents   `gated_tools`, for the OpenAI Agents SDK
"""
