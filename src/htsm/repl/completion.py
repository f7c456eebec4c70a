"""Tab completion, from the command table and bounded queries."""

import re
from collections.abc import Iterable, Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from htsm.commands.context import Context
from htsm.commands.spec import COMMON, Arg, Spec
from htsm.commands.table import SPECS, find_spec
from htsm.core.names import spelling
from htsm.core.rules.transitions import allowed_verbs
from htsm.core.waiting import pointers_of
from htsm.errors import HtsmError
from htsm.runtime.reading import StateView
from htsm.text import brief, printable
from htsm.wire.ids import kind_of

_LIMIT = 100
_NAMES = 1000
_WORDS = re.compile(r"""'[^']*(?:'|\Z)|(?:"[^"]*(?:"|\Z)|\S)+""")

_Completions = Iterable[tuple[str, str]]
"""Each is the text to insert, and a short description to show beside it."""


class CommandCompleter(Completer):
    def __init__(self, context: Context) -> None:
        self._context = context

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line = document.current_line_before_cursor
        words = _WORDS.findall(line)
        typed = words.pop() if words and line.endswith(words[-1]) else ""
        try:
            self._context.runtime.follow_environment()
            with self._context.reading() as view:
                typed, choices = _CompletionFinder(view).choices(words, typed)
                found = {text: about for text, about in choices if text.lower().startswith(typed.lower())}
        except HtsmError:
            return
        for text, about in list(found.items())[:_LIMIT]:
            if text.isprintable():
                yield Completion(text, -len(typed), display_meta=printable(brief(about, 70)))


def _next_argument(spec: Spec, words: list[str]) -> tuple[Arg | None, list[str]]:
    """The argument that the next word belongs to, and the positional words so far."""
    switches, places = spec.switches, spec.places
    values: list[str] = []
    option: Arg | None = None
    for word in words:
        if option:
            option = None
        elif word.partition("=")[0] in switches:
            option = switches[word] if word in switches and switches[word].form == "option" else None
        else:
            values.append(word)
            if places and places[0].form == "word":
                places.pop(0)
    return option or next(iter(places), None), values


class _CompletionFinder:
    def __init__(self, view: StateView) -> None:
        self._view = view

    def choices(self, words: list[str], typed: str) -> tuple[str, _Completions]:
        """The part of the last word that is being completed, and what could stand there."""
        if not words:
            return typed, self._commands("/" if typed[:1] in ("", "/") else "")
        spec = find_spec(words[0])
        arg, values = _next_argument(spec, words[1:])
        if typed.startswith("-") or arg is None:
            unused = [each for each in (*spec.args, *COMMON) if each.switch not in words]
            return typed, [(each.switch, each.help) for each in unused if each.is_switch]
        target = values[0] if values else ""
        if arg.form == "fields":
            name, equals, value = typed.partition("=")
            return (value, self._references(value)) if equals else (name, self._fields(target))
        if arg.form == "text" and not arg.completes:
            return typed, self._references(typed) if typed[:1].isupper() else []
        return typed, self._values(arg, typed, target)

    def _values(self, arg: Arg, typed: str, target: str) -> _Completions:
        view = self._view
        match arg.completes:
            case "id":
                return self._ids(typed)
            case "name":
                return self._names()
            case "reference":
                return self._references(typed)
            case "verb":
                return [(verb, "") for verb in self._verbs(target)]
            case "kind":
                return [(kind, "") for kind in sorted(view.kinds())]
            case "command":
                return self._commands("/" if typed.startswith("/") else "")
            case "pending":
                holds = view.holds(_NAMES)
                failed = view.failed_effects(_LIMIT)
                return [(str(hold.n), hold.summary) for hold in holds] + [
                    (str(effect.n), effect.error or "") for effect in failed
                ]
            case words:
                return self._threads() if arg.name == "thread" else [(word, "") for word in words]

    def _commands(self, slash: str) -> _Completions:
        specs = [spec for spec in SPECS.values() if spec.is_open_to(self._view.author.role)]
        return [(slash + spec.name, spec.summary) for spec in specs]

    def _ids(self, typed: str) -> _Completions:
        for id in self._view.ids_starting(typed, _LIMIT):
            if (known := self._view.object(id)) and not known.retired:
                fields = known.fields
                yield id, " ".join(str(fields[key]) for key in ("status", "title", "name") if key in fields)

    def _names(self) -> _Completions:
        """The pointers that work waits for, then the thread's concepts and handles."""
        for hold in self._view.holds(_LIMIT):
            yield from ((pointer, "awaited") for pointer in pointers_of(hold))
        for name in (*self._view.concepts(_NAMES), *self._view.handles(_NAMES)):
            yield name.name, name.bound or name.sentence

    def _references(self, typed: str) -> _Completions:
        return [*self._names(), *self._ids(typed)]

    def _threads(self) -> _Completions:
        entries = self._view.entries(_NAMES, every_thread=True)
        return [(entry.thread, "") for entry in entries]

    def _verbs(self, target: str) -> list[str]:
        known = self._view.object(self._view.resolve(target) or "")
        if known is None or known.memory != "inventory":
            return ["UPDATE", "QUERY", "NOTIFY"]
        verbs = allowed_verbs(self._view.environment, known, self._view.author)
        return ["UPDATE", "RETIRE"] if verbs is None else verbs

    def _fields(self, target: str) -> _Completions:
        known = self._view.object(self._view.resolve(target) or "")
        kind = kind_of(known.id) if known else spelling.implied_kind(target, self._view.kinds())
        declared = self._view.environment.types.get(kind or "")
        types = dict.fromkeys(known.fields if known else (), "") | (declared.fields if declared else {})
        return [
            (f"{name}=", type if isinstance(type, str) else f"[{type[0]}]") for name, type in types.items()
        ]
