"""The environment file as values: routes, seeds, lifecycles and reactions."""

from functools import cached_property

from msgspec import Struct, field

from htsm.environment.config import Config
from htsm.environment.durations import Duration
from htsm.wire.message import Fields

FILE_NAME = "state-machine-environment.json"
ROLES = ("operator", "trusted", "sender", "model", "rule")
"""`rule` is the author of what a `do` list asks for."""
FIELD_TYPES = ("string", "number", "integer", "boolean", "list")
"""Any other field type is a kind, and makes the field a reference."""
BUILT_IN_VERBS = ("UPDATE", "MINT", "RETIRE", "QUERY", "ERROR")


def _several(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


class _Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class DoTemplate(_Part, frozen=True):
    """An action that a rule takes on this machine's own inventory."""

    action: str
    """`VERB TARGET`; the target may be a placeholder."""
    fields: Fields = {}


class SendTemplate(_Part, frozen=True):
    """A message that a rule sends."""

    to: str
    action: str | None = None
    """`VERB [TARGET]`; the target defaults to `to`. Without it the message is narrative alone."""
    fields: Fields = {}
    narrative: str = ""


class Transition(_Part, frozen=True, kw_only=True):
    on: str | None = None
    after: Duration | None = None
    source: str | tuple[str, ...] | None = field(default=None, name="from")
    """Absent or `*` means every state."""
    to: str | None = None
    """Absent means that the state stays."""
    by: tuple[str, ...] | None = None
    guard: str | None = field(default=None, name="if")
    approval: bool = False
    sets: tuple[str, ...] = ()
    """Fields that this transition may change even outside the editable states."""
    do: tuple[DoTemplate, ...] = ()
    send: tuple[SendTemplate, ...] = ()

    @property
    def sources(self) -> tuple[str, ...]:
        """The states named in `from`; none if it leaves every state."""
        return () if self.source == "*" else _several(self.source)

    def leaves(self, state: str) -> bool:
        return not self.sources or state in self.sources


class ObjectType(_Part, frozen=True, dict=True):
    fields: dict[str, str] = {}
    """Field names and types. When any are declared, no others may be set."""
    initial: str | None = None
    """Absent for a type that has fields and no lifecycle."""
    states: tuple[str, ...] = ()
    """Optional. When given, naming any other state is an error."""
    editable: tuple[str, ...] | None = None
    mint: tuple[str, ...] | None = None
    transitions: tuple[Transition, ...] = ()

    @cached_property
    def all_states(self) -> tuple[str, ...]:
        named = [self.initial, *self.states]
        for transition in self.transitions:
            named += [*transition.sources, transition.to]
        return tuple(dict.fromkeys(state for state in named if state))

    @cached_property
    def leaving(self) -> dict[str, dict[str, list[Transition]]]:
        """For each state, the transitions that leave it by each verb, in order."""
        table: dict[str, dict[str, list[Transition]]] = {state: {} for state in self.all_states}
        for state, verbs in table.items():
            for rule in self.transitions:
                if rule.on and rule.leaves(state):
                    verbs.setdefault(rule.on, []).append(rule)
        return table

    @cached_property
    def timers(self) -> list[Transition]:
        return [rule for rule in self.transitions if rule.after]

    @cached_property
    def references(self) -> frozenset[str]:
        """The declared fields whose type is a kind."""
        return frozenset(name for name, kind in self.fields.items() if kind not in FIELD_TYPES)


class Reaction(_Part, frozen=True, kw_only=True):
    on: str
    """A verb, or `*`."""
    kind: str | None = None
    by: tuple[str, ...] | None = None
    guard: str | None = field(default=None, name="if")
    do: tuple[DoTemplate, ...] = ()
    send: tuple[SendTemplate, ...] = ()


class Environment(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    schema: str | None = field(default=None, name="$schema")
    id: str | None = None
    routes: dict[str, str] = {}
    inventory: dict[str, Fields] = {}
    types: dict[str, ObjectType] = {}
    reactions: tuple[Reaction, ...] = ()
    config: Config = field(default_factory=Config)

    @cached_property
    def words(self) -> set[str]:
        """The verbs and states that the rules use."""
        words = {reaction.on for reaction in self.reactions}
        for declared in self.types.values():
            words.update(declared.all_states, (rule.on for rule in declared.transitions if rule.on))
        return words
