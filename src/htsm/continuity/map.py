"""The map: what the work is for, what must hold, what has been ruled out, and what comes next."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, structs, to_builtins

from htsm.continuity import yaml_edit
from htsm.continuity.slips import repair
from htsm.continuity.surface import PATHS, SurfaceError, SurfaceFile, checked_text, digest
from htsm.continuity.yaml_tree import Node, UnreadableYaml, parse_tree

PARTS = {
    "constraint": "constraints",
    "invariant": "invariants",
    "decide": "accepted_design",
    "reject": "rejected_paths",
    "question": "open_questions",
    "blocker": "blockers",
}
"""The word for each list in commands, and its key in the file."""
LISTS = (*PARTS.values(), "active_subgoals")
_PROSE_KEYS = {*LISTS, "objective", "objective.primary", "objective.current", "current_status.next_action"}


def part_named(word: str) -> str:
    """The word for a list, given that or its key in the file. Any other word is only put in lower case."""
    word = word.lower()
    return next((part for part, key in PARTS.items() if word in (key, f"{part}s")), word)


class Map(Struct, frozen=True):
    objective: str | None = None
    """`objective`, or `objective.primary`."""
    current: str | None = None
    constraints: tuple[str, ...] = ()
    invariants: tuple[str, ...] = ()
    accepted_design: tuple[str, ...] = ()
    rejected_paths: tuple[str, ...] = ()
    open_questions: tuple[str, ...] = ()
    blockers: tuple[str, ...] = ()
    active_subgoals: tuple[str, ...] = ()
    next_action: str | None = None

    @property
    def subgoal(self) -> str | None:
        """The open subgoal. If a person has listed several, it is the first, and the others wait their turn."""
        return self.active_subgoals[0] if self.active_subgoals else None

    def entries(self, key: str) -> tuple[str, ...]:
        entries: tuple[str, ...] = getattr(self, key)
        return entries

    def gaps(self) -> tuple[str, ...]:
        """The parts that are missing, of those that anyone needs in order to resume."""
        needed = {"objective": self.objective or self.current, "next action": self.next_action}
        return tuple(name for name, text in needed.items() if not text)

    def digests(self) -> dict[str, str]:
        """A digest of each key's value, for noticing changes. Comments and layout do not affect it."""
        return {key: digest(ascii(value).encode()) for key, value in to_builtins(self).items() if value}


class MapFile(SurfaceFile):
    def __init__(self, home: Path) -> None:
        super().__init__(home, PATHS["map"])
        self.warnings: list[str] = []
        """The slips in the file when it was last read."""

    def read(self) -> Map:
        return self._parse(self.text())[2]

    def set_objective(self, text: str) -> None:
        def change(source: str, root: Node | None, old: Map) -> tuple[str, Map]:
            node = root and root.get("objective")
            path = ("objective", "primary") if node and node.kind == "mapping" else ("objective",)
            return yaml_edit.put(source, path, text), structs.replace(old, objective=text)

        checked_text(text)
        self._change(change)

    def set_current(self, text: str) -> None:
        def change(source: str, root: Node | None, old: Map) -> tuple[str, Map]:
            if old.objective:
                source = yaml_edit.put(source, ("objective", "primary"), old.objective)
            return yaml_edit.put(source, ("objective", "current"), text), structs.replace(old, current=text)

        checked_text(text)
        self._change(change)

    def set_next_action(self, text: str) -> None:
        path = ("current_status", "next_action")
        checked_text(text)
        self._change(
            lambda source, _, old: (yaml_edit.put(source, path, text), structs.replace(old, next_action=text))
        )

    def add(self, key: str, text: str) -> int:
        """Add an entry to a list unless it is there, and give its number."""

        def change(source: str, root: Node | None, old: Map) -> tuple[str, Map]:
            if text in old.entries(key):
                return source, old
            entries = (*old.entries(key), text)
            node = root and root.get(key)
            if node and node.kind == "list" and node.children:
                source = yaml_edit.append(source, node, text)
            else:
                source = yaml_edit.put(source, (key,), list(entries))
            return source, structs.replace(old, **{key: entries})

        checked_text(text)
        return self._change(change).entries(key).index(text) + 1

    def remove(self, key: str, text: str) -> None:
        """Remove the last entry that has this text, if there is one."""

        def change(source: str, root: Node | None, old: Map) -> tuple[str, Map]:
            node = root and root.get(key)
            entries = list(old.entries(key))
            if node is None or text not in entries:
                return source, old
            index = len(entries) - 1 - entries[::-1].index(text)
            del entries[index]
            if entries and node.kind == "list":
                source = yaml_edit.remove(source, node, _items(node)[index])
            else:
                source = yaml_edit.put(source, (key,), entries)
            return source, structs.replace(old, **{key: tuple(entries)})

        self._change(change)

    def _change(self, change: Callable[[str, Node | None, Map], tuple[str, Map]]) -> Map:
        """Edit the file, and return the new map.

        `change` takes the text, its tree and its map, and returns the new text and the map that it should
        hold. The new text is parsed, and is written only if it does hold that map.
        """
        expected = Map()

        def checked(text: str) -> str:
            nonlocal expected
            parsed = self._parse(text)
            try:
                source, expected = change(*parsed)
                faithful = _read(parse_tree(source)) == expected
            except UnreadableYaml:
                faithful = False
            if not faithful:
                raise SurfaceError(f"The layout of {self.name} cannot take this change. Make it by hand.")
            return source

        self.edit(checked)
        return expected

    def _parse(self, text: str) -> tuple[str, Node | None, Map]:
        """The text with its slips repaired, its tree, and the map that it holds."""
        source, slips = repair(text, _PROSE_KEYS)
        try:
            root = parse_tree(source)
            content = _read(root)
        except UnreadableYaml as error:
            raise self.error(*error.args) from None
        self.warnings = [
            f"{self.name}, line {slip.line}: {slip.cause}, and was read as if in quotes." for slip in slips
        ]
        return source, root, content


def _read(root: Node | None) -> Map:
    if root is None or root.kind == "null":
        return Map()
    if root.kind != "mapping":
        raise UnreadableYaml(root.line, "the map has no keys", "Begin it with `objective: ...`.")
    objective = root.get("objective")
    current = objective and objective.get("current")
    if objective and (objective.find("primary") or objective.find("current")):
        objective = objective.get("primary")
    status = root.get("current_status")
    if status and status.kind != "mapping":
        raise UnreadableYaml(status.line, "current_status has no keys", "Put `next_action: ...` under it.")
    lists = {key: tuple(_as_text(item) for item in _items(root.get(key))) for key in LISTS}
    return Map(
        objective=_as_text(objective) or None,
        current=_as_text(current) or None,
        next_action=_as_text(status and status.get("next_action")) or None,
        **lists,
    )


def _items(node: Node | None) -> list[Node]:
    """The entries under a key. One value in place of a list is one entry, and so is each key of a mapping."""
    if node is None:
        return []
    if node.kind == "mapping":
        return [structs.replace(node, children=list(pair)) for pair in node.pairs()]
    return [item for item in (node.children if node.kind == "list" else [node]) if _as_text(item).strip()]


def _as_text(node: Node | None) -> str:
    """A value as one text, whatever structure a person gave it."""
    if node is None:
        return ""
    if node.kind == "alias":
        raise UnreadableYaml(node.line, "the map's own keys take no alias", "Write the value out.")
    if node.kind == "mapping":
        return "; ".join(f"{_as_text(key)}: {_as_text(value)}".rstrip() for key, value in node.pairs())
    return "; ".join(map(_as_text, node.children)) if node.kind == "list" else node.text
