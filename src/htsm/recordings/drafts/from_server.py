"""A first environment file from an MCP server's list of tools, by their names, annotations and schemas."""

from typing import Any

from htsm.recordings.drafts import named_things, naming, outside, usual_rules
from htsm.recordings.drafts.guesses import Guesses
from htsm.recordings.drafts.signatures import Place, Signature, signature_of


def draft(listed: list[dict[str, Any]]) -> Guesses:
    tools = list(map(signature_of, listed))
    guesses = Guesses([tool.name for tool in tools])
    namespace = naming.namespace_of([tool.name for tool in tools])
    for tool in tools:
        if why := _why_it_reads(tool, namespace):
            guesses.guess(("tools", tool.name, "reads"), True, why)
    _guess_ids(guesses, tools)
    named_things.guess(guesses, tools)
    outside.guess(guesses, tools)
    usual_rules.guess(guesses, tools)
    for tool in tools:
        if not guesses.reads(tool.name) and (why := _why_to_ask(tool, guesses)):
            guesses.guess(("tools", tool.name, "approval"), True, why)
    outside.guess_approvals(guesses, tools)
    for tool in (tool for tool in tools if not guesses.reads(tool.name)):
        _ask_if_empty(tool, guesses)
    return guesses


def _why_it_reads(tool: Signature, namespace: str) -> str | None:
    """A server's word that a tool only reads is taken unless it says, or the name says, that it destroys."""
    if tool.hints.get("destructiveHint") is True or tool.hints.get("readOnlyHint") is False:
        return None
    if tool.hints.get("readOnlyHint") is True:
        return None if naming.destroys(tool.name) else "The server says that it only reads."
    if not naming.only_reads(tool.name, namespace):
        return None
    if usual_rules.only_selects(tool):
        return (
            "It takes a SELECT, and a rule below refuses anything else. Check that no function there writes."
        )
    return None if naming.tells_of_a_change(tool.description) else naming.READS_BY_NAME


def _why_to_ask(tool: Signature, guesses: Guesses) -> str | None:
    if tool.hints.get("destructiveHint") is True:
        return "The server says that it may destroy something."
    if naming.destroys(tool.name):
        return naming.DESTROYS_BY_NAME
    return None if _required_ids(tool, guesses) else naming.NAMES_NOTHING


def _required_ids(tool: Signature, guesses: Guesses) -> list[str]:
    """An ID that may be left out checks nothing."""
    ids = guesses.entry(tool.name).get("ids", {})
    firsts = (each.place.steps[0] for each in tool.arguments if each.place.path in ids)
    return [name for name in dict.fromkeys(firsts) if name is not None and name in tool.required]


def _ask_if_empty(tool: Signature, guesses: Guesses) -> None:
    """To some tools, null or an empty list means all."""
    entry, names = guesses.entry(tool.name), _required_ids(tool, guesses)
    if names and {*names} <= {*tool.may_be_empty} and (other := entry.get("approval")) is not True:
        is_empty = " && ".join(f"args{naming.step(name)} in [null, []]" for name in names)
        entry.pop("approval", None)
        guard = f"{other} || {is_empty}" if other else is_empty
        guesses.guess(("tools", tool.name, "approval"), guard, naming.NAMES_NOTHING)


def _guess_ids(guesses: Guesses, tools: list[Signature]) -> None:
    """A list seldom says what results hold, so each kind is learned from fields of its name, wherever they are."""
    kinds = {
        each.place: naming.kind_for(each.place.names, tool.name)
        for tool in tools
        for each in tool.arguments
        if naming.names_a_key(each.place.name)
    }
    keys: dict[str, str] = {}
    for place, kind in kinds.items():
        if not guesses.reads(place.tool):
            guesses.guess(
                ("tools", place.tool, "ids", place.path), kind, f"{place.name} is named like an ID."
            )
            keys.setdefault(kind, place.name if place.steps[-1] else place.name.removesuffix("s"))
    for tool in tools:
        is_look_up = guesses.reads(tool.name) and len(tool.required) == 1
        looked_up = kinds.get(Place(tool.name, tuple(tool.required))) if is_look_up else None
        if looked_up and looked_up in keys and looked_up.lower().split("_")[0] in tool.words:
            keys[looked_up] = tool.required[0]
            guesses.guess(("tools", tool.name, "learn", "$"), looked_up, "It seems to look one up by its ID.")
    for kind, key in keys.items():
        guesses.guess(("types", kind, "key"), key, "The tools call its ID this.")
        for tool in tools:
            # A field that is called just "id" is of the kind that its tool is named after.
            if key != "id" or kind == naming.kind_for([], tool.name):
                path = f"$..{naming.step(key).lstrip('.')}"
                guesses.guess(
                    ("tools", tool.name, "learn", path), kind, f"Its result may hold a field {key}."
                )
