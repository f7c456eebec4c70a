"""The gate inside agent frameworks, each through the framework's own extension point and its own pause for approval.

Each module needs the extra of its name. Start with `guard`, then any of the others.

    guard           what they share: finding a run's conversation, and passing on a person's decision
    langchain       `GateMiddleware`, for LangChain's agents and LangGraph's ToolNode
    pydantic_ai     `GatedToolset`
    openai_agents   `gated_tools`, for the OpenAI Agents SDK
"""
