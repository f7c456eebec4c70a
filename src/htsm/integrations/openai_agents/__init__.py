"""The gate around the function tools of the OpenAI Agents SDK.

Start with `tools`.

    tools           `gated_tools` and `question_of`
    toolbox         running a function tool for the gate
    agent           what the gate has to check and change in the agent that has its tools
"""

from htsm.api import extras

extras.require("openai-agents")

from htsm.integrations.openai_agents.tools import gated_tools, question_of

__all__ = ["gated_tools", "question_of"]
