"""The values that a rule sees. Its guard and its templates are given the same ones."""

from collections.abc import Iterable
from typing import Any

from htsm.core.draft import Draft
from htsm.core.records import Object
from htsm.environment.expressions.guards import GuardError, allows
from htsm.environment.expressions.paths import with_paths
from htsm.wire.ids import kind_of
from htsm.wire.message import Action, Fields


class Scope(dict[str, Any]):
    """The variables, by name."""

    declared: frozenset[str] = frozenset()
    """The keys of `action` that the type declares as fields, and that therefore mean those fields."""
    unclear: frozenset[str] = frozenset()
    """The keys of `action` that it also has as fields, which nothing declares. A rule may not read them."""

    def changed(self, variables: dict[str, Any]) -> "Scope":
        copy = Scope(self | variables)
        copy.declared, copy.unclear = self.declared, self.unclear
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
        action = with_paths(self["action"])
        if action is not self["action"] and "fields" not in self.declared:
            action["fields"] = with_paths(action["fields"])
        return allows(
            guard,
            self | {"self": with_paths(self["self"]), "before": with_paths(self["before"]), "action": action},
        )


def scope(draft: Draft, old: Object, fields: Fields, action: Action, narrative: str) -> Scope:
    """`fields` is the object as the rule should see it."""
    author = draft.author
    own = {"verb": action.verb, "target": old.id, "fields": action.fields, "narrative": narrative}
    seen = Scope()
    if old.memory == "inventory" and (declared := draft.environment.types.get(kind_of(old.id))):
        seen.declared = frozenset(filter(declared.fields.__contains__, own))
    if not action.fields.keys().isdisjoint(own):
        seen.unclear = frozenset(own.keys() & action.fields.keys()) - seen.declared
    for name in seen.declared:
        del own[name]
    # Each of the copies below, and each guard, goes through all the fields.
    draft.spend(64 * len(fields))
    seen.update(
        self=fields | {"id": old.id},
        before=old.fields | {"id": old.id},
        action=action.fields | own,
        # A guard such as sender == 'MACHINE#bill01' must not pass for what that machine's model wrote.
        sender="model" if author.by_model else author.name,
        role=author.role,
        thread=author.thread,
        machine=draft.view.identity,
    )
    return seen
