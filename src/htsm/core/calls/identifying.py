"""Giving a thread its principal: by the host's word, or by the result of a tool that verifies people."""

from typing import Any

from htsm.core.draft import Draft
from htsm.core.inputs import MAIN, AddEntry, SetPrincipal
from htsm.core.outcome import NOTHING, Outcome, Refusal
from htsm.core.registers import PRINCIPALS
from htsm.environment.expressions.guards import IDENTIFIES, GuardError, plain_value
from htsm.environment.tools import Tool
from htsm.text import is_short_line
from htsm.wire.message import Fields


def set_principal(draft: Draft, input: SetPrincipal) -> Outcome:
    thread = draft.author.thread
    earlier = draft.view.get(PRINCIPALS(thread))
    if earlier not in (None, input.principal):
        why = f"The thread {thread} is a conversation with {earlier}. Give {input.principal} a thread of their own."
        raise Refusal("principal", why)
    if earlier:
        return NOTHING
    draft.set_register(PRINCIPALS(thread), input.principal)
    return Outcome("done", f"The thread {thread} is a conversation with {input.principal}.")


def is_shared(draft: Draft) -> bool:
    """Everyone who names no thread is in this one, so it can be nobody's."""
    return draft.author.thread in (MAIN, f"{MAIN}/")


def identify(draft: Draft, name: str, tool: Tool, args: Fields, result: Any) -> bool | None:
    """For a call that has succeeded: whether it names the thread's principal, or someone else. None for nobody."""
    if tool.identifies is None or is_shared(draft):
        return None
    try:
        found = plain_value(tool.identifies, {"result": result, "args": args}, IDENTIFIES)
        if found in (None, "") or found is False:
            return None
        if type(found) not in (str, int) or not is_short_line(str(found)):
            raise GuardError("it must give one short line of text, a whole number, or null for nobody")
    except GuardError as error:
        draft.follow(
            AddEntry("principal", f"The result of {name} identifies nobody: {error}.", outcome="failed")
        )
        return None
    register = PRINCIPALS(draft.author.thread)
    if (earlier := draft.view.get(register)) is None:
        draft.principal = str(found)
        draft.set_register(register, draft.principal)
    return earlier in (None, str(found))
