"""The environment file as values: routes, seeds, lifecycles, reactions and tools."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal

from msgspec import Struct, field

from htsm.environment.config import Config
from htsm.environment.descriptions import doc
from htsm.environment.durations import Duration
from htsm.environment.entries import combined
from htsm.environment.limits import Limit
from htsm.environment.tools import Confirm, Tool
from htsm.tool_groups import GROUPS, fits, is_pattern
from htsm.wire.message import Fields

FILE_NAME = "state-machine-environment.json"
YAML_FILE_NAME = "state-machine-environment.yaml"
FILE_NAMES = (FILE_NAME, YAML_FILE_NAME, "state-machine-environment.yml")
"""A home may have one of these."""
ROLES = ("operator", "trusted", "sender", "model", "rule")
"""`rule` is the author of what a `do` list asks for."""
FIELD_TYPES = ("string", "number", "integer", "boolean", "list", "object", "timestamp")
"""Any other field type is a kind, which makes the field a reference, or a kind in a list, for many."""
FieldType = str | tuple[str, ...]
BUILT_IN_VERBS = ("UPDATE", "MINT", "RETIRE", "QUERY", "ERROR")

_PRESENCE = r"""\bhas\s*\((?:[^()]|\([^()]*\))*?(\w+)\s*\)|[.\[]\?\s*['"]?([\w-]+)|['"]([\w-]+)['"]\s+in\b"""
_ONLY_PRESENCE = r"""\bhas\s*\((?:[^()]|\([^()]*\))*?\)|['"][\w-]+['"]\s+in\b"""


class _StrictStruct(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class DoTemplate(_StrictStruct, frozen=True):
    """An action that a rule takes on this machine's own inventory."""

    action: Annotated[str, doc("VERB TARGET, like MINT NEW_TASK or CLOSE {self.task}.")]
    fields: Annotated[
        Fields,
        doc("The action's fields. Strings may hold placeholders like {self.amount}."),
    ] = {}


class SendTemplate(_StrictStruct, frozen=True):
    """A message that a rule sends. Without an `action`, it is narrative alone."""

    to: Annotated[str, doc("The recipient: an ID, a name or a placeholder like {sender}.")]
    action: Annotated[str | None, doc("VERB, or VERB TARGET. The target defaults to the recipient.")] = None
    fields: Annotated[
        Fields,
        doc("The action's fields. Strings may hold placeholders like {self.amount}."),
    ] = {}
    narrative: Annotated[str, doc("Prose, with placeholders like {self.id}.")] = ""


# The keys that transitions and reactions share.
_Authors = Annotated[
    tuple[str, ...] | None, doc("The roles or ID patterns that this applies to. Default: everyone.")
]
_Guard = Annotated[
    str | None, doc("A guard in CEL over self, action, before, sender, role, thread, machine, now and get().")
]
_Actions = Annotated[
    tuple[DoTemplate, ...], doc("Actions on this machine's inventory, taken with the role `rule`.")
]
_Messages = Annotated[tuple[SendTemplate, ...], doc("Messages to send.")]


class Transition(_StrictStruct, frozen=True, kw_only=True):
    on: Annotated[str | None, doc("The verb that asks for this transition.")] = None
    after: Annotated[
        Duration | None,
        doc("Makes this a timer, counted from entering the state, like 48h."),
    ] = None
    source: Annotated[
        str | tuple[str, ...] | None,
        doc("The state or states that it leaves. Default, or *: every state."),
    ] = field(default=None, name="from")
    to: Annotated[str | None, doc("The state that it enters. Default: the state stays.")] = None
    by: _Authors = None
    guard: _Guard = field(default=None, name="if")
    otherwise: Annotated[
        str,
        doc("What the author is told, in place of the guard, when that refuses. It may hold placeholders."),
    ] = field(default="", name="else")
    approval: Annotated[bool, doc("Hold the work for the operator's /approve or /deny.")] = False
    sets: Annotated[tuple[str, ...], doc("Fields that it may change even outside the editable states.")] = ()
    do: _Actions = ()
    send: _Messages = ()
    description: Annotated[str, doc("What the verb means, for people and models.")] = ""
    denied: Annotated[
        str | None,
        doc(
            "The verb that follows when the operator denies the approval. It gets the reason if it `sets` reason."
        ),
    ] = None
    confirm: Annotated[
        bool | Confirm,
        doc("If a model took the values from a sender's mail, read them back and wait for a yes."),
    ] = False

    @property
    def sources(self) -> tuple[str, ...]:
        """The states named in `from`; none if it leaves every state."""
        if isinstance(self.source, str):
            return () if self.source == "*" else (self.source,)
        return self.source or ()

    def leaves(self, state: str) -> bool:
        return not self.sources or state in self.sources


class DescribedField(_StrictStruct, frozen=True):
    """A field that is declared with more than its type."""

    type: Annotated[FieldType, doc("The field's type or kind.")]
    description: Annotated[str, doc("What the field holds, for people and models.")] = ""
    needed: Annotated[
        bool | None,
        doc("Whether the driver asks for it when it is missing. Default: if the guard of `then` reads it."),
    ] = None
    lookalikes: Annotated[
        dict[str, tuple[str, ...]],
        doc("Sorts of thing that a model may mistake for this text field, each with a few samples."),
    ] = {}


class Example(_StrictStruct, frozen=True):
    """A request for a new object, as someone might write it."""

    text: Annotated[str, doc("The request, in plain words.")]
    fields: Annotated[Fields, doc("The values that the text gives.")] = {}


class ObjectType(_StrictStruct, frozen=True, dict=True):
    written_fields: Annotated[
        dict[str, FieldType | DescribedField],
        doc("Field names and their types or kinds. When any are declared, no others may be set."),
    ] = field(default_factory=dict, name="fields")
    initial: Annotated[
        str | None,
        doc("The state of a new object. Leave it out for a type with no lifecycle."),
    ] = None
    states: Annotated[tuple[str, ...], doc("Every state. When given, naming any other is an error.")] = ()
    editable: Annotated[
        tuple[str, ...] | None,
        doc("The states in which fields may change. Default: the initial one."),
    ] = None
    fixed: Annotated[tuple[str, ...], doc("Fields that only the operator can change after minting.")] = ()
    mint: Annotated[tuple[str, ...] | None, doc("The roles or ID patterns that may mint this kind.")] = None
    key: Annotated[str | None, doc("The field that holds a record's key in a tool's result.")] = None
    pattern: Annotated[str | None, doc("A regular expression that finds keys of this kind in prose.")] = None
    said: Annotated[bool, doc("A key that the conversation's user wrote counts as seen.")] = False
    unknown: Annotated[
        Literal["refuse", "approve", "confirm"] | None,
        doc(
            "What becomes of a call with a key that nobody has vouched for. With this, reads are checked too."
        ),
    ] = None
    fetch: Annotated[str | None, doc("The read tool that looks a key up, as its one required argument.")] = (
        None
    )
    fresh: Annotated[Duration | None, doc("How long a field may be used before it is fetched again.")] = None
    read: Annotated[
        str | None,
        doc("Who may see an object of this kind: a guard over self, thread, principal and role."),
    ] = None
    transitions: Annotated[
        tuple[Transition, ...],
        doc("Tried in order; the first whose `by` and guard allow it fires."),
    ] = ()
    description: Annotated[str, doc("What an object of this kind is, for people and models.")] = ""
    examples: Annotated[
        tuple[Example, ...], doc("A few requests for a new one, from which a model learns to fill it in.")
    ] = ()
    then: Annotated[
        str,
        doc("The verb that the driver applies to a new one that is complete. Empty for none."),
    ] = "SUBMIT"
    reply: Annotated[
        str | dict[str, str],
        doc("How the driver tells a sender about one: a template over self, or one for each state."),
    ] = ""
    lookalikes: Annotated[
        dict[str, tuple[str, ...]],
        doc("Other things that people want in messages like its examples, each with a few such messages."),
    ] = {}

    @cached_property
    def fields(self) -> dict[str, FieldType]:
        """The type of each declared field."""
        return {name: each.type for name, each in self.described_fields.items()}

    @cached_property
    def described_fields(self) -> dict[str, DescribedField]:
        """Every declared field in the long form, however it was written."""
        return {
            name: written if isinstance(written, DescribedField) else DescribedField(written)
            for name, written in self.written_fields.items()
        }

    @cached_property
    def verb_descriptions(self) -> dict[str, str]:
        """Each verb, with the first description that one of its transitions gives, or ""."""
        found: dict[str, str] = {}
        for rule in self.transitions:
            if rule.on:
                found[rule.on] = found.get(rule.on) or rule.description
        return found

    @cached_property
    def is_described(self) -> bool:
        """Whether it has any description or example."""
        fields = (each.description for each in self.described_fields.values())
        return any((self.description, self.examples, *fields, *self.verb_descriptions.values()))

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
        """The declared fields whose type is a kind, or a list of one."""
        return frozenset(name for name, kind in self.fields.items() if kind not in FIELD_TYPES)


class Reaction(_StrictStruct, frozen=True, kw_only=True):
    on: Annotated[str, doc("The verb of the news, or *.")]
    kind: Annotated[str | None, doc("The kind of its target. Default: any.")] = None
    by: _Authors = None
    guard: _Guard = field(default=None, name="if")
    do: _Actions = ()
    send: _Messages = ()


class Environment(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    schema: Annotated[
        str | None,
        doc("Where an editor finds this schema."),
    ] = field(default=None, name="$schema")
    id: Annotated[str | None, doc("The machine's ID, like MACHINE#desk01.")] = None
    routes: Annotated[
        dict[str, str],
        doc("The folder or URL that mail goes to, by ID or pattern. An exact route makes its ID known."),
    ] = {}
    inventory: Annotated[
        dict[str, Fields],
        doc("Objects that the machine owns from the start. Each ID is seeded once."),
    ] = {}
    types: Annotated[dict[str, ObjectType], doc("The fields and lifecycle of each kind.")] = {}
    reactions: Annotated[
        tuple[Reaction, ...],
        doc("Rules for news about outside objects. Every one that matches fires."),
    ] = ()
    tools: Annotated[
        dict[str, Tool],
        doc("The rules for your own tools, by a name, a group like @shell, or a pattern with *."),
    ] = {}
    limits: Annotated[dict[str, Limit], doc("Budgets, rates and lockouts for those tools, by name.")] = {}
    config: Annotated[Config, doc("Sizes, times, folders and the model.")] = field(default_factory=Config)

    def entry_for(self, tool: str) -> Tool | None:
        """What the gate requires of a tool, by every entry that fits it."""
        if not self.patterns:
            return self.tools.get(tool)
        names = tuple(self.names_for(tool))
        if names and names not in self._combined:
            self._combined[names] = combined({name: self.tools[name] for name in names})
        return self._combined.get(names)

    def names_for(self, tool: str) -> list[str]:
        """The names of the entries that fit a tool, the most exact first."""
        own = [tool] if tool in self.tools else []
        return own + [name for name in self.patterns if name != tool and fits(name, tool)]

    @cached_property
    def patterns(self) -> list[str]:
        return sorted(filter(is_pattern, self.tools), key=lambda name: ("*" in name, -len(name)))

    @cached_property
    def tool_names(self) -> list[str]:
        """With the members of each group."""
        return [*self.tools, *(tool for name in self.patterns for tool in GROUPS.get(name, ()))]

    @cached_property
    def _combined(self) -> dict[tuple[str, ...], Tool]:
        return {}

    def may_hold(self, tool: str) -> bool:
        """Whether a call of this tool can have to wait for a person."""
        rules = self.entry_for(tool)
        if any(limit.over == "approve" for _, limit in self.limits_of(tool)):
            return True
        if rules is None:
            return self.config.tools.unlisted == "approve"
        kinds = (self.types.get(kind) for kind in (*rules.ids.values(), *rules.mentions.values()))
        asks = any(rule.asks for rule in rules.rules.values())
        return bool(rules.approval or rules.confirm or asks) or any(
            each and each.unknown in ("approve", "confirm") for each in kinds
        )

    def limits_of(self, tool: str) -> list[tuple[str, Limit]]:
        return [pair for pair in self.limits.items() if pair[1].counts(tool)]

    @cached_property
    def marks(self) -> frozenset[str]:
        return frozenset(mark for tool in self.tools.values() for mark in (*tool.marks, *tool.marks_if))

    @cached_property
    def expressions_over_calls(self) -> tuple[str, ...]:
        of_limits = (text for limit in self.limits.values() for text in limit.expressions.values())
        return (*(text for tool in self.tools.values() for text in tool.expressions), *of_limits)

    @cached_property
    def uses_calls(self) -> bool:
        """Whether any expression looks at a thread's earlier calls."""
        from htsm.environment.expressions.guard_syntax import references

        return any("calls" in text and references(text, ("calls",)) for text in self.expressions_over_calls)

    @cached_property
    def names_tested_for_presence(self) -> frozenset[str]:
        """Those of which an expression over a call may ask whether they are there, as `has(args.note)` does."""
        found = (match for text in self.expressions_over_calls for match in re.findall(_PRESENCE, text))
        return frozenset("".join(match) for match in found)

    @cached_property
    def names_tested_and_read(self) -> frozenset[str]:
        """Those of them whose values an expression reads too."""
        rest = " ".join(re.sub(_ONLY_PRESENCE, "", text) for text in self.expressions_over_calls)
        return self.names_tested_for_presence.intersection(re.findall(r"[\w-]+", rest))

    @cached_property
    def fields_used(self) -> frozenset[str]:
        """Each name that follows a dot in a rule, a `read` or a path of `learn`, but for those of arguments."""
        paths = (path for tool in self.tools.values() for path in tool.learn)
        texts = " ".join((*self.expressions_over_calls, *self.read_guards.values(), *paths))
        return frozenset(re.findall(r"(?<!\bargs)\.\??(\w+)\b(?!\()", texts))

    @cached_property
    def listens(self) -> bool:
        """Whether anything depends on what a principal has said."""
        by_kind = any(declared.said for declared in self.types.values())
        return by_kind or any("said" in text for text in self.expressions_over_calls)

    @cached_property
    def vouched_kinds(self) -> frozenset[str]:
        """The kinds for which it matters who named a key."""
        return frozenset(kind for kind, each in self.types.items() if each.said or each.unknown)

    @cached_property
    def read_guards(self) -> dict[str, str]:
        """The `read` of each kind that has one."""
        return {kind: declared.read for kind, declared in self.types.items() if declared.read is not None}

    @cached_property
    def learned_kinds(self) -> frozenset[str]:
        """The kinds that any tool's `learn` names."""
        return frozenset(kind for tool in self.tools.values() for kind in tool.learn.values())

    @cached_property
    def guarded_in_results(self) -> list[str]:
        """The kinds with `read` that tools deal in."""
        return [kind for kind in self.read_guards if kind in self.learned_kinds or self.types[kind].key]

    @cached_property
    def written_kinds(self) -> frozenset[str]:
        """The kinds under which any write is counted."""
        return frozenset(kind for tool in self.tools.values() if not tool.reads for kind in tool.ids.values())

    @cached_property
    def checked_tools(self) -> dict[str, Any]:
        """Where `checks.history` keeps what it has found, since each call asks."""
        return {}

    @cached_property
    def hides_objects(self) -> bool:
        """Whether any object can be hidden from a confined reader."""
        return self.config.read == "own" or bool(self.read_guards)

    @cached_property
    def words(self) -> set[str]:
        """The verbs and states that the rules use."""
        words = {reaction.on for reaction in self.reactions}
        for declared in self.types.values():
            words.update(declared.all_states, (rule.on for rule in declared.transitions if rule.on))
        return words
