"""The gate as a toolset for Pydantic AI, which wraps another toolset.

Start with `toolset`.

    toolset         `GatedToolset`
    toolbox         running a tool of the wrapped toolset for the gate
    history         what the gate learns from the run's messages: edits and deferred results
    deferred        bringing a deferred result to the gate before it is in the run's event stream
    outside         the agent's tools that the gate cannot see
"""

from htsm.api import extras

extras.require("pydantic-ai")

from htsm.integrations.pydantic_ai.toolset import GatedToolset

__all__ = ["GatedToolset"]
