"""A tool's reply as the gate reads it: how the call ended, what it tells of, and what its thread may see."""

from typing import Any

from htsm.core.calls.echoes import Echoes
from htsm.core.calls.failures import has_succeeded, how_it_ended
from htsm.core.calls.hiding import Shown, Sieve
from htsm.core.calls.keys import is_key
from htsm.core.calls.knowledge import UNTYPED, Knowledge
from htsm.core.calls.mentions import Mention, is_lone_item, mentions
from htsm.core.calls.retellings import may_retell
from htsm.core.calls.storing import Storing, as_text, parsed
from htsm.core.calls.unclear import is_unclear
from htsm.core.draft import Draft
from htsm.core.inputs import Reply
from htsm.environment.expressions.json_paths import PathError, find
from htsm.environment.tools import Tool
from htsm.text import brief
from htsm.tool_groups import group_of
from htsm.wire.message import Fields


class ToolResult:
    def __init__(self, draft: Draft, name: str, tool: Tool, args: Fields, reply: Reply) -> None:
        self._draft, self._name, self.tool, self._args, self.reply = draft, name, tool, args, reply
        self._inside = parsed(reply.result)
        self.storing = Storing(draft.environment, name, args, self._inside, list(reply.parts))
        self.ending = how_it_ended(draft.environment, name, tool, args, reply, self._inside)
        self._too_deep: str | None = None
        self.found = self._mentions(reply.result, self._inside) if self.ending == "done" else []

    def _mentions(self, result: Any, inside: Any) -> list[Mention]:
        try:
            return mentions(self._draft, self._name, self.tool, self._args, result, inside)
        except PathError as error:
            self._too_deep = str(error)
            return []

    def ids_in(self, shown: Reply) -> list[str]:
        """The objects that are left in the reply as it is shown, and that it vouches for."""
        found = self.found if shown is self.reply else self._mentions(shown.result, parsed(shown.result))
        learned, echoes = {mention.id for mention in self.found}, Echoes(self._draft, self._args)
        return [
            each.id
            for each in found
            if each.id and each.id in learned and not echoes.may_be_the_models(each.kind, each.key or "")
        ]

    def stored(self, shown: Reply | None = None) -> Any:
        if shown is None or shown is self.reply:
            return self.storing.result(self.reply.result, self._inside)
        return self.storing.result(shown.result, parsed(shown.result))

    @property
    def is_unclear(self) -> bool:
        """For a write that is done. A coding agent's own tools are not payments."""
        if group_of(self._name) or has_succeeded(self._draft.environment, self._name, self._inside):
            return False
        return is_unclear(self._name, self._args, self._inside)

    @property
    def error(self) -> str:
        return brief(as_text(self.stored()), 500).rstrip(".") or "it gave no reason"

    def shown(self, knowledge: Knowledge, written: tuple[str, ...] = ()) -> Shown:
        """Raises MustFetch if that is not yet clear."""
        if not self._draft.environment.read_guards:
            return Shown(self.reply)
        if why := self._too_deep or self._nameless_record():
            return Shown(None, why)
        types = self._draft.environment.types
        is_list_of_one = self.ending == "done" and any(
            is_lone_item(path, types.get(kind, UNTYPED).key, self._inside)
            for path, kind in self.tool.learn.items()
        )
        sieve = Sieve(knowledge, self._name, self.tool, self._args, self.found, written)
        shown = sieve.shown(self.reply, self._inside, is_list_of_one)
        if shown.why and shown.reply and may_retell(self.reply, shown.reply):
            return Shown(None, f"{shown.why}, and the rest of the reply may tell of that in other words")
        # An error is no search, and says something else without its rows.
        return shown if shown.why is None or self.ending == "done" else Shown(None, shown.why)

    def _nameless_record(self) -> str | None:
        guards = self._draft.environment.read_guards
        for path, kind in self.tool.learn.items() if self.ending == "done" else ():
            for match in find(path, self._inside) if kind in guards else ():
                if isinstance(match.value, list) and any(map(is_key, match.value)):
                    return f"{path} is a row without names, where a {kind} is expected; have the tool give objects"
        return None
