"""The values that a rule sees. Its guard and its templates are given the same ones."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from htsm.core.calls.keys import id_for
from htsm.core.calls.storing import with_gaps
from htsm.core.draft import Draft
from htsm.core.readers import guard_fields
from htsm.core.records import Object
from htsm.environment.expressions.guards import GuardError, allows
from htsm.environment.expressions.paths import with_paths
from htsm.wire.ids import kind_of
from htsm.wire.message import Action, Fields

_OWN_KEYS = frozenset({"verb", "target", "fields", "narrative"})
"""The keys of `action` that are not its fields."""
_NO_KEYS = frozenset[str]()


class _Surroundings(Struct):
    """What `now` and `get` give in a guard."""

    _draft: Draft

    @property
    def now(self) -> float:
        return self._draft.now

    def fields(self, kind: str, key: str | int, names: list[str] | None) -> Fields:
        """The key may be a whole ID, as a reference holds one."""
        draft = self._draft
        known = (
            draft.object(key) if isinstance(key, str) and key.startswith(f"{kind}#") else None
        ) or draft.object(id_for(kind, key))
        if known is None or known.retired:
            raise GuardError(f"get() found no such {kind}")
        fields: Fields = guard_fields(known, draft.environment)
        fields = with_gaps(fields) if known.tracking else fields
        return fields if names is None else {name: fields[name] for name in names if name in fields}

    def history(self, selection: object) -> list[tuple[int, Fields]]:
        raise GuardError("only a tool's rules can read calls")


class Scope(dict[str, Any]):
    """The variables, by name."""

    __slots__ = ("declared", "dotted", "unclear", "world")

    declared: frozenset[str]
    """The keys of `action` that the type declares as fields, and that therefore mean those fields."""
    unclear: frozenset[str]
    """The keys of `action` that it also has as fields, which nothing declares. A rule may not read them."""
    dotted: bool
    """Whether any field has a dot in its name."""
    world: _Surroundings

    def changed(self, variables: dict[str, Any]) -> "Scope":
        copy = Scope(self | variables)
        copy.declared, copy.unclear, copy.dotted, copy.world = (
            self.declared,
            self.unclear,
            self.dotted,
            self.world,
        )
        return copy

    def with_verb(self, verb: str) -> "Scope":
        if "verb" in self.declared or self["action"]["verb"] == verb:
            return self
        return self.changed({"action": self["action"] | {"verb": verb}})

    def objection(self, paths: Iterable[tuple[str, ...]]) -> str | None:
        """Why one of these paths cannot be read, if that is so."""
        for variable, *names in paths:
            if variable == "action" and names and names[0] in self.unclear and names[:-1] != ["fields"]:
                name = names[0]
                return (
                    f"action.{name} could mean the action's own {name} or its field {name}; "
                    f"leave that field out, or have the rule read action.fields.{name}"
                )
        return None

    def passes(self, guard: str | None) -> bool:
        """Whether a rule's guard, if it has one, is true. Raises GuardError."""
        if guard is None:
            return True
        if self.unclear:
            from htsm.environment.expressions.guard_syntax import references

            if objection := self.objection(references(guard)):
                raise GuardError(objection)
        if not self.dotted:
            return allows(guard, self, world=self.world)
        action = with_paths(self["action"])
        if action is not self["action"] and "fields" not in self.declared:
            action["fields"] = with_paths(action["fields"])
        return allows(
            guard,
            self | {"self": with_paths(self["self"]), "before": with_paths(self["before"]), "action": action},
            world=self.world,
        )


def scope(draft: Draft, old: Object, fields: Fields, action: Action, narrative: str) -> Scope:
    """`fields` is the object as the rule should see it."""
    author, id, seen = draft.author, {"id": old.id}, Scope()
    own = {"verb": action.verb, "target": old.id, "fields": action.fields, "narrative": narrative}
    # Each of the copies below, and each guard, goes through all the fields.
    draft.spend(32 * len(fields))
    declared = draft.environment.types.get(kind_of(old.id)) if old.memory == "inventory" else None
    seen.declared = seen.unclear = _NO_KEYS
    if declared and not _OWN_KEYS.isdisjoint(declared.fields):
        seen.declared = _OWN_KEYS.intersection(declared.fields)
        own = {name: value for name, value in own.items() if name not in seen.declared}
    if action.fields:
        seen.unclear = frozenset(own.keys() & action.fields.keys())
        own = action.fields | own
    seen.dotted, seen.world = "." in "".join(fields), _Surroundings(draft)
    seen["self"], seen["before"], seen["action"] = fields | id, old.fields | id, own
    # A guard such as sender == 'MACHINE#bill01' must not pass for what that machine's model wrote.
    seen["sender"] = "model" if author.by_model else author.name
    seen["role"], seen["thread"], seen["machine"] = author.role, author.thread, draft.view.identity
    return seen
