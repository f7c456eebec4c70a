"""One entry for a tool that several entries fit, as its own name and its group may."""

from msgspec.structs import replace

from htsm.environment.tools import Confirm, Rule, Tool


def combined(entries: dict[str, Tool]) -> Tool:
    """All that each requires, so that adding an entry never loosens another. The first says what sort of tool it is."""
    (_, tool), *others = entries.items()
    for name, other in others:
        rules = tool.rules | {
            f"{rule} of {name}" if rule in tool.rules else rule: it for rule, it in other.rules.items()
        }
        for let in (let for let, text in other.let.items() if tool.let.get(let, text) != text):
            why = f"Two entries of `tools` fit this tool, and both have a let {let}. A person has to rename one."
            rules[f"let {let}"] = Rule("false", why)
        marks_if = {mark: _either(tool.marks_if.get(mark, False), it) for mark, it in other.marks_if.items()}
        confirm = tool.confirm or other.confirm
        if tool.confirm and other.confirm:
            confirm = Confirm(_either(tool.confirmation.guard, other.confirmation.guard))
        tool = replace(
            tool, ids=other.ids | tool.ids, mentions=other.mentions | tool.mentions, learn=other.learn | tool.learn,
            let=other.let | tool.let, rules=rules, approval=_either(tool.approval, other.approval), confirm=confirm,
            marks=(*tool.marks, *other.marks), secret=(*tool.secret, *other.secret),
            marks_if=tool.marks_if | {mark: str(guard) for mark, guard in marks_if.items()},
            identifies=tool.identifies or other.identifies,
        )  # fmt: skip
    return tool


def _either(one: bool | str, other: bool | str) -> bool | str:
    if isinstance(one, str) and isinstance(other, str):
        return f"({one}\n) || ({other}\n)"
    return one is True or other is True or one or other
