"""The map: what the work is for, what must hold, what has been ruled out, and what comes next."""

from collections.abc import Callable

from msgspec import Struct, structs, to_builtins

from htsm.continuity import yaml_edit
from htsm.continuity.map_keys import LISTS, NEXT_ACTION, PARTS, KeyPath, MapKeys, is_split, node_at
from htsm.continuity.slips import repair
from htsm.continuity.surface import Layout, SurfaceError, SurfaceFile, checked_text, digest
from htsm.continuity.words import restates
from htsm.continuity.yaml_tree import Node, UnreadableYaml, parse_tree
from htsm.text import brief, listed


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
    merged_steps: tuple[str, ...] = ()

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

    def rejection_of_next_action(self) -> str | None:
        """The latest rejected path that the next action seems to go on with."""
        action = self.next_action
        return next((path for path in self.rejected_paths[::-1] if action and restates(action, path)), None)

    def digests(self) -> dict[str, str]:
        """A digest of each key's value, for noticing changes. Comments and layout do not affect it."""
        return {key: digest(ascii(value).encode()) for key, value in to_builtins(self).items() if value}


class MapFile(SurfaceFile):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.home, layout.paths["map"])
        self.warnings: list[str] = []
        """The slips in the file when it was last read."""
        self.keys = MapKeys(layout.config.map_keys)
        self._unread: list[str] = []

    def read(self) -> Map:
        return self.parse(self.text())[2]

    def unread_keys(self) -> list[str]:
        """A warning, if the file had keys that reach no packet when it was last read."""
        names = listed(brief(name, 40) for name in self._unread)
        mend = 'If one matters, say what it is in config.map_keys, like {"mission": "objective"}; or "ignore" it.'
        return [f"{self.name} has keys that are left out: {names}. {mend}"] if names else []

    def set_objective(self, text: str) -> None:
        self.set("objective", checked_text(text))

    def set_current(self, text: str) -> None:
        self.set("current", checked_text(text))

    def set(self, field: str, text: str | None) -> None:
        """Set or clear `objective`, `current` or `next_action`."""

        def change(source: str, root: Node | None, old: Map) -> tuple[str, Map]:
            if getattr(old, field) == text:
                return source, old
            path = self.keys.place(root, "next_action" if field == "next_action" else "objective")
            if field == "current":
                if old.objective and not is_split(node_at(root, path)):
                    source = yaml_edit.put(source, path, {"primary": old.objective})
                path = (*path, "current")
            elif field == "objective" and (node := node_at(root, path)) and node.kind == "mapping":
                path = (*path, "primary")
            return yaml_edit.put(source, path, text or ""), structs.replace(old, **{field: text})

        self._change(change)

    def add(self, key: str, text: str) -> int:
        """Add an entry to a list unless it is there, and give its number."""

        def change(source: str, root: Node | None, old: Map) -> tuple[str, Map]:
            if text in old.entries(key):
                return source, old
            present = self.keys.present(root, key)
            path, node = present[-1] if present else (self.keys.place(root, key), None)
            if node and node.kind == "list" and node.children:
                source = yaml_edit.append(source, node, text)
            else:
                source = yaml_edit.put(source, path, [*map(as_text, _items(node)), text])
            return source, structs.replace(old, **{key: (*old.entries(key), text)})

        checked_text(text)
        return self._change(change).entries(key).index(text) + 1

    def remove(self, key: str, text: str) -> None:
        """Remove the last entry that has this text, if there is one."""

        def change(source: str, root: Node | None, old: Map) -> tuple[str, Map]:
            entries = list(old.entries(key))
            if text not in entries:
                return source, old
            index = len(entries) - 1 - entries[::-1].index(text)
            del entries[index]
            places = [(path, node, it) for path, node in self.keys.present(root, key) for it in _items(node)]
            return _without(source, *places[index]), structs.replace(old, **{key: tuple(entries)})

        self._change(change)

    def _change(self, change: Callable[[str, Node | None, Map], tuple[str, Map]]) -> Map:
        """Edit the file, and return the new map.

        `change` takes the text, its tree and its map, and returns the new text and the map that it should
        hold. The new text is parsed, and is written only if it does hold that map.
        """
        expected = Map()

        def checked(text: str) -> str:
            nonlocal expected
            parsed = self.parse(text)
            try:
                source, expected = change(*parsed)
                faithful = _read(parse_tree(source), self.keys) == expected
            except UnreadableYaml:
                faithful = False
            if not faithful:
                raise SurfaceError(f"The layout of {self.name} cannot take this change. Make it by hand.")
            return source

        self.edit(checked)
        return expected

    def parse(self, text: str) -> tuple[str, Node | None, Map]:
        """The text with its slips repaired, its tree, and the map that it holds."""
        source, slips = repair(text, self.keys.prose())
        try:
            root = parse_tree(source)
            content = _read(root, self.keys)
        except UnreadableYaml as error:
            raise self.error(*error.args) from None
        self.warnings = [f"{self.name}, line {slip.line}: {slip.cause}." for slip in slips]
        self._unread = self.keys.unread(root)
        return source, root, content


def _read(root: Node | None, keys: MapKeys) -> Map:
    if root is None or root.kind == "null":
        return Map()
    if root.kind != "mapping":
        raise UnreadableYaml(root.line, "the map has no keys", "Begin it with `objective: ...`.")
    objective, next_action = (
        next((node for _, node in keys.present(root, field)), None) for field in ("objective", "next_action")
    )
    current = None
    if objective and is_split(objective):
        current = objective.get("current")
        objective = objective.get("primary")
    status = root.get(NEXT_ACTION[0])
    if status and status.kind != "mapping" and keys.place(root, "next_action") == NEXT_ACTION:
        raise UnreadableYaml(status.line, "current_status has no keys", "Put `next_action: ...` under it.")
    lists = {
        key: tuple(as_text(item) for _, node in keys.present(root, key) for item in _items(node))
        for key in LISTS
    }
    return Map(
        objective=as_text(objective) or None,
        current=as_text(current) or None,
        next_action=as_text(next_action) or None,
        **lists,
    )


def _without(source: str, path: KeyPath, node: Node, item: Node) -> str:
    others = _items(node)
    others.remove(item)
    if others and node.kind == "list":
        return yaml_edit.remove(source, node, item)
    return yaml_edit.put(source, path, [*map(as_text, others)])


def _items(node: Node | None) -> list[Node]:
    """The entries under a key. One value in place of a list is one entry, and so is each key of a mapping."""
    if node is None:
        return []
    if node.kind == "mapping":
        return [structs.replace(node, children=list(pair)) for pair in node.pairs()]
    return [item for item in (node.children if node.kind == "list" else [node]) if as_text(item).strip()]


def as_text(node: Node | None) -> str:
    """A value as one text, whatever structure a person gave it."""
    if node is None:
        return ""
    if node.kind == "alias":
        raise UnreadableYaml(node.line, "the map's own keys take no alias", "Write the value out.")
    if node.kind == "mapping":
        return "; ".join(f"{as_text(key)}: {as_text(value)}".rstrip() for key, value in node.pairs())
    return "; ".join(map(as_text, node.children)) if node.kind == "list" else node.text
