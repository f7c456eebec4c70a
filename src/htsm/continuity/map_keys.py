"""Where each part of the map stands in its YAML, given the other names that `config.map_keys` allows."""

from collections.abc import Mapping

from htsm.continuity.yaml_tree import Node

KeyPath = tuple[str, ...]

PARTS = {
    "constraint": "constraints",
    "invariant": "invariants",
    "decide": "accepted_design",
    "reject": "rejected_paths",
    "question": "open_questions",
    "blocker": "blockers",
}
"""The word for each list in commands, and its key in the file."""
SUBGOALS = "active_subgoals"
MERGED_STEPS = "merged_steps"
"""Plan steps that a merge made. Git lets a merge of the map change no other file, so they wait here."""
LISTS = (*PARTS.values(), SUBGOALS, MERGED_STEPS)
NEXT_ACTION = ("current_status", "next_action")
_USUAL: dict[str, KeyPath] = {"objective": ("objective",), "next_action": NEXT_ACTION}
_USUAL |= {key: (key,) for key in LISTS}
_IN_OBJECTIVE = ("primary", "current")


def node_at(root: Node | None, path: KeyPath) -> Node | None:
    for key in path:
        root = root and root.get(key)
    return root


def is_split(objective: Node | None) -> bool:
    """Whether an objective is written as `primary` and `current`, rather than as one text."""
    return objective is not None and any(map(objective.find, _IN_OBJECTIVE))


class MapKeys:
    def __init__(self, other_names: Mapping[str, str]) -> None:
        self._paths = {field: [path] for field, path in _USUAL.items()}
        self._paths["ignore"] = []
        for name, field in other_names.items():
            if (path := tuple(name.split("."))) not in self._paths[field]:
                self._paths[field].append(path)

    def present(self, root: Node | None, field: str) -> list[tuple[KeyPath, Node]]:
        """The values that a field has, under any of its names. A list has them all, and a text the first."""
        return [(path, node) for path in self._paths[field] if (node := node_at(root, path))]

    def place(self, root: Node | None, field: str) -> KeyPath:
        """Where to write a field: under the name that the file uses, else under the one that was configured."""
        paths = self._paths[field]
        empty = [path for path in paths if (parent := node_at(root, path[:-1])) and parent.find(path[-1])]
        return next(iter([*(path for path, _ in self.present(root, field)), *empty, *paths[1:], *paths]))

    def fields_under(self, key: str) -> list[str]:
        """The fields that may stand under a key of the top level."""
        return [field for field in _USUAL if any(path[0] == key for path in self._paths[field])]

    def prose(self) -> set[KeyPath]:
        """The keys under which a person writes sentences."""
        inner = {(*path, key) for path in self._paths["objective"] for key in _IN_OBJECTIVE}
        return inner | {path for field in _USUAL for path in self._paths[field]}

    def unread(self, root: Node | None) -> list[str]:
        """The keys that hold something, and that no field is read from."""
        read = {path for field in (*LISTS, "ignore") for path in self._paths[field]}
        read |= {path for path, _ in self.present(root, "next_action")[:1]}
        for path, node in self.present(root, "objective")[:1]:
            read |= {(*path, key) for key in _IN_OBJECTIVE} if is_split(node) else {path}
        above = {path[:end] for path in (*read, NEXT_ACTION) for end in range(len(path))}

        def under(node: Node, path: KeyPath) -> list[str]:
            if path in read or node.kind == "null":
                return []
            if path in above and node.kind == "mapping":
                return [name for key, value in node.pairs() for name in under(value, (*path, key.text))]
            return [".".join(path)]

        return under(root, ()) if root else []
