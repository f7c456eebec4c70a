"""The gate as middleware for LangChain's agents. Its two methods also fit LangGraph's `ToolNode`.

Start with `middleware`.

    middleware      `GateMiddleware`
    gated_call      one call, from the person's answer to the message for the model
    toolbox         running a LangChain tool for the gate
    standing_in     a copy of a tool whose body is replaced, so that callbacks see only what the gate has judged
    callbacks       what callbacks and the graph's stream hear of the runs inside a tool
    outputs         what a tool returns, to JSON and back
    history         where a call is in the messages, and its key
    questions       which call an answer to an interrupt belongs to
    resuming        whether a run that pauses would go on from there
    checkpoints     taking an answer that has been used out of the checkpoint
"""

from htsm.api import extras

extras.require("langchain")

from htsm.integrations.langchain.middleware import GateMiddleware

__all__ = ["GateMiddleware"]
