"""Applying `read` to what reaches a thread beside any call's reply, such as an MCP server's resources and logs."""

from typing import Any

from htsm.core.calls.hiding import Sieve
from htsm.core.calls.knowledge import Knowledge
from htsm.core.draft import Draft
from htsm.core.inputs import Author, Reply
from htsm.environment.tools import Tool
from htsm.runtime.runtime import Runtime


def screened(runtime: Runtime, thread: str, value: Any, attached: tuple[Any, ...] = ()) -> Any:
    """The JSON value without its hidden rows, or None if it must be withheld. Nothing is looked up or stored."""
    with runtime.journal.read() as view:
        if not view.environment.read_guards or view.environment.config.tools.mode == "observe":
            return value
        draft = Draft(view, Author("model", "model", thread), runtime.now(), runtime.entropy)
        sieve = Sieve(Knowledge(draft, None), Tool(reads=True), {}, [])
        shown = sieve.shown(Reply("returned", None, (value,), attached), None, False).reply
    return None if shown is None else shown.parts[0]
