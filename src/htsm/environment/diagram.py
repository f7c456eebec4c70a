"""Lifecycles as Mermaid state diagrams, drawn from the rules that the machine runs."""

import re

from htsm.environment.definition import Environment, ObjectType, Transition
from htsm.environment.problems import shown
from htsm.errors import HtsmError


def mermaid(environment: Environment, kind: str | None) -> str:
    """One kind's lifecycle; or, given no kind, all of them, each in a box if there are several."""
    lifecycles = {name: found for name, found in environment.types.items() if found.initial}
    if not lifecycles:
        cause = "The environment has no lifecycle to draw. Give a type under `types` an `initial` state."
        raise HtsmError(cause, "no_lifecycle")
    if kind is not None:
        if kind.upper() not in lifecycles:
            cause = f"No kind {shown(kind)} has a lifecycle. Choose from {', '.join(lifecycles)}."
            raise HtsmError(cause, "unknown_kind")
        lifecycles = {kind.upper(): lifecycles[kind.upper()]}
    lines = []
    for number, (name, object_type) in enumerate(lifecycles.items()):
        if len(lifecycles) == 1:
            lines += _lifecycle(object_type, "s")
        else:
            inside = [f"    {line}" for line in _lifecycle(object_type, f"k{number}s")]
            lines += [f'state "{_escaped(name)}" as k{number} {{', *inside, "}"]
    return "\n".join(["stateDiagram-v2", *(f"    {line}" for line in lines)]) + "\n"


def _lifecycle(object_type: ObjectType, prefix: str) -> list[str]:
    # Numbered, because a state's own name may be a Mermaid keyword (NOTE, STATE) or any text at all.
    nodes = {state: f"{prefix}{number}" for number, state in enumerate(object_type.all_states)}
    lines = [f'state "{_escaped(state)}" as {node}' for state, node in nodes.items()]
    minted = "" if object_type.mint is None else f" : MINT by {_authors(object_type.mint)}"
    lines.append(f"[*] --> {nodes[object_type.initial or '']}{minted}")
    loops: dict[str, list[str]] = {}
    for transition in object_type.transitions:
        for state in transition.sources or nodes:
            end = "[*]" if transition.on == "RETIRE" else nodes[transition.to or state]
            if end == nodes[state]:
                loops.setdefault(end, []).append(_label(transition))
            else:
                lines.append(f"{nodes[state]} --> {end} : {_label(transition)}")
    # Mermaid draws only the last arrow from a state to itself.
    return lines + [f"{node} --> {node} : {'<br>'.join(labels)}" for node, labels in loops.items()]


def _label(transition: Transition) -> str:
    after = transition.after if isinstance(transition.after, str) else f"{transition.after}s"
    words = [_escaped(transition.on or f"after {after}")]
    if transition.by is not None:
        words.append(f"by {_authors(transition.by)}")
    if transition.guard is not None:
        words.append(f"if {_escaped(transition.guard)}")
    if transition.confirm:
        words.append("(read back)")
    if transition.approval:
        words.append(
            f"(needs approval, else {_escaped(transition.denied)})"
            if transition.denied
            else "(needs approval)"
        )
    return " ".join(words)


def _authors(authors: tuple[str, ...]) -> str:
    return _escaped(", ".join(authors)) or "nobody"


def _escaped(text: str) -> str:
    """Text with an entity code for each character that Mermaid, Markdown or HTML would read as syntax."""
    text = " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())
    # Mermaid takes `direction LR` anywhere in a line as a statement.
    special = (
        r"[^\w .,()=!?+/'|-]|(?<![^\W_])_|_(?![^\W_])|-(?=-)|(?i:(?<=direction) )|^[-+]|^[0-9](?=[0-9]*[.)] )"
    )
    return re.sub(special, lambda found: f"#{ord(found[0])};", text)
