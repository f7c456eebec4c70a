"""Whether a tool may be used at all, whatever its arguments. Each check raises Stop."""

from htsm.core.calls import fitting, identifying
from htsm.core.calls.answers import CallVerdict, Stop
from htsm.core.calls.grounding import bad_arguments
from htsm.core.draft import Draft
from htsm.core.inputs import BeginCall
from htsm.environment.checks.history import counting_of
from htsm.environment.tools import Tool
from htsm.text import brief

_RULES_DO_NOT_FIT = "the gate's rules do not fit {}, and a person has to correct them."


def require_usable_tool(draft: Draft, input: BeginCall, tool: Tool) -> None:
    name = input.tool
    if not input.can_run:
        raise bad_arguments(input.bad_arguments or "it cannot be run")
    if not draft.environment.entry_for(name) and draft.config.tools.unlisted == "refuse":
        raise Stop(CallVerdict("refused", "unlisted", f"Not run: {brief(name, 80)} may not be used here."))
    if tool.identifies is not None and identifying.is_shared(draft):
        raise bad_arguments(
            f"{name} says whom a conversation is with, and this one has no thread of its own. "
            "The program has to name one"
        )
    if mismatch := fitting.mismatch(tool, input.schema, name):
        raise bad_arguments(f"{_RULES_DO_NOT_FIT.format(name)} {mismatch}")


def require_rules_that_can_bind(draft: Draft, name: str) -> None:
    if dead := counting_of(draft.environment, name).dead_rule:
        rules = dead.path[3:4] if dead.path[2] == "rules" else ()
        text = f"Not run: {_RULES_DO_NOT_FIT.format(name)} `htsm check` says: {dead.text}."
        raise Stop(CallVerdict("refused", "rule", text, rules=tuple(map(str, rules))))
