"""A tool's reply as the gate reads it: how the call ended, what it tells of, and what its thread may see."""

import contextlib
import json
import re
from functools import cached_property, partial
from typing import Any

from htsm.core.calls import paging
from htsm.core.calls.accounting import REMEDY, Accounts, is_asked_of
from htsm.core.calls.declared import with_defaults
from htsm.core.calls.echoes import Echoes
from htsm.core.calls.failed_reads import has_passed, is_empty_page
from htsm.core.calls.failures import (
    has_succeeded,
    how_it_ended,
    is_outage,
    says_none_of,
    says_not_found,
)
from htsm.core.calls.hiding import Shown, Sieve
from htsm.core.calls.keys import id_for, is_key, keys_in
from htsm.core.calls.knowledge import UNTYPED, Knowledge, gives_one
from htsm.core.calls.mentions import Mention, asked_key, is_lone_item, mentions
from htsm.core.calls.news import Known, sentences_in
from htsm.core.calls.recognising import Unreadable, words_of
from htsm.core.calls.retellings import may_retell
from htsm.core.calls.selectors import has_query
from htsm.core.calls.stock_words import OF_AN_ERROR
from htsm.core.calls.storing import Storing, as_text, parsed
from htsm.core.calls.unclear import is_plain, is_unclear
from htsm.core.calls.wrappings import Unwrapped
from htsm.core.draft import Draft
from htsm.core.inputs import Reply
from htsm.environment.expressions.json_paths import PathError, find, may_match_many, names_before_rows
from htsm.environment.tools import Tool
from htsm.text import brief
from htsm.tool_groups import group_of
from htsm.wire.message import Fields

_NAME_OF_A_SEARCH = re.compile(r"(?:^|_)(?:search|list|query)(?:_|$)|[^sul]s$")


class ToolResult:
    def __init__(
        self, draft: Draft, name: str, tool: Tool, args: Fields, reply: Reply, schema: Fields | None = None
    ) -> None:
        self._draft, self._name, self.tool, self._args, self.reply = draft, name, tool, args, reply
        self._schema, self._inside = schema, parsed(reply.result)
        self.storing = Storing(draft.environment, name, args, self._inside, list(reply.parts))
        self.ending = how_it_ended(draft.environment, name, tool, args, reply, self._inside)
        self.has_identified = False
        """It says that the conversation is with its principal, whose record it often is."""
        self._is_checked = self._has_no_row = False
        self.has_state = False
        """Its reply has more than rows, such as an update of a graph's state."""
        self.outline: str | None = None
        """Of a write's error that is withheld, the words that tell nothing new."""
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

    @property
    def not_found(self) -> list[str]:
        """The objects that a read of one record was asked for, and says are not there."""
        if self.ending == "done":
            is_gone = self._inside in (None, {}) or (
                isinstance(self._inside, dict) and not any(it.id for it in self.found)
            )
        else:
            is_gone = says_not_found(self.reply.result) and not is_outage(self.reply, self._args)
        kinds = (
            kind for kind in self.tool.learn.values() if is_gone and gives_one(self._name, self.tool, kind)
        )
        keys = ((kind, asked_key(self._draft.environment, kind, self._name, self._args)) for kind in kinds)
        return [id_for(kind, key) for kind, key in keys if key is not None]

    def stored(self, shown: Reply | None = None) -> Any:
        if shown is None or shown is self.reply:
            return self.storing.result(self.reply.result, self._inside)
        return self.storing.result(shown.result, parsed(shown.result))

    @property
    def is_unclear(self) -> bool:
        """For a write that is done."""
        return not self._is_declared_a_success and is_unclear(self._name, self._args, self._inside)

    @property
    def is_proven(self) -> bool:
        """For a read that is done: whether it has given what its entry says, or plainly says that it has worked."""
        if self.has_identified or any(each.id for each in self.found):
            return True
        if self._is_declared_a_success or not isinstance(self._inside, dict | list):
            return self.is_plain
        return is_empty_page(self._inside, self._args, self.tool.learn) or has_passed(
            self._inside, self._args
        )

    @cached_property
    def _is_declared_a_success(self) -> bool:
        """A coding agent's own tools are not payments, and their errors come as such."""
        return bool(group_of(self._name)) or has_succeeded(self._draft.environment, self._name, self._inside)

    @property
    def is_plain(self) -> bool:
        """For a call that is done: whether it says so."""
        return self._is_declared_a_success or is_plain(self._name, self._args, self._inside)

    @property
    def error(self) -> str:
        return brief(as_text(self.stored()), 500).rstrip(".") or "it gave no reason"

    def shown(self, knowledge: Knowledge, written: tuple[str, ...] = ()) -> Shown:
        """Raises MustFetch if that is not yet clear."""
        if not self._draft.environment.read_guards:
            return Shown(self.reply)
        if why := self._too_deep or self._nameless_record() or self._repeated_name():
            return Shown(None, why)
        types = self._draft.environment.types
        is_list_of_one = self.ending == "done" and any(
            is_lone_item(path, types.get(kind, UNTYPED).key, self._inside)
            for path, kind in self.tool.learn.items()
        )
        sieve = Sieve(knowledge, self._name, self.tool, self._args, self.found, written)
        shown = sieve.shown(self.reply, self._inside, is_list_of_one)
        if sieve.shortened and any(
            paging.may_be_partial(self._whole_args, self._inside, rows.before) for rows in sieve.shortened
        ):
            return Shown(
                None, f"{shown.why}, and other pages may have rows in its place. Have the tool filter them"
            )
        self._has_no_row = self._has_only_hidden_rows(sieve)
        if shown.why and shown.reply and may_retell(self.reply, shown.reply):
            return Shown(None, f"{shown.why}, and the rest of the reply may tell of that in other words")
        # An error is no search, and says something else without its rows.
        if self.ending != "done" and shown.why:
            return Shown(None, shown.why)
        return self._accounted(knowledge, sieve, shown)

    @cached_property
    def _whole_args(self) -> Fields:
        return with_defaults(self._args, self._schema)

    def _has_only_hidden_rows(self, sieve: Sieve) -> bool:
        """Then what stands beside them does not matter, since the answer is that of an empty search."""
        lists, admits = paging.lists_in(self._inside), sieve.admits
        rows = {id(each.match.value): (each.kind, each.key) for each in self.found if each.record}
        return (
            len(lists) == 1 and not (admits.passed or admits.failed_look_up)
            and {rows.get(id(row)) for row in lists[0]} == {*admits.hidden}
            and not paging.may_have_more(self._inside, len(lists[0]))
        )  # fmt: skip

    def _accounted(self, knowledge: Knowledge, sieve: Sieve, shown: Shown) -> Shown:
        if shown.reply is None or not is_asked_of(self._draft.environment, self._name):
            return shown
        is_whole = shown.reply is self.reply
        inside = self._inside if is_whole else parsed(shown.reply.result)
        found = self.found if is_whole else self._mentions(shown.reply.result, inside)
        accounts = Accounts(
            knowledge, sieve.kinds, sieve.admits, self._name, self.tool, self._args, found, self._schema
        )
        if self.has_identified or not accounts.is_needed:
            return shown
        self._is_checked, parts = True, Unwrapped(shown.reply, inside)
        values = [inside, *parts.data]
        if self.reply.ending in ("asked", "deferred"):
            values = [*sentences_in(self.reply.attached)]
        try:
            accounts.require(values, parts.extras, partial(self._is_old_news, accounts, inside))
        except Unreadable as error:
            if self.ending != "done" and not has_query(self._args):
                self.outline = accounts.known.outline(inside)
            return Shown(None, f"{error}. {REMEDY}")
        self._has_no_row = not (accounts.has_rows or sieve.admits.passed or any(each.id for each in found))
        self.has_state = any(item for each in parts.extras for item in each.values())
        return shown

    def _is_old_news(self, accounts: Accounts, result: Any, value: Any) -> bool:
        """Stock words from a read that has worked may still be about anyone, unless they stand beside its rows."""
        if self.reply.ending == "not_begun" and (not self.reply.attached and not self.reply.parts):
            return True  # The words are an adapter's own.
        if self.reply.ending in ("asked", "deferred"):
            return accounts.known.has_words(value)
        if self.ending == "done" and has_query(self._args):
            return False
        if self.tool.identifies or not self.tool.reads:
            return accounts.known.has_answer(value)
        if self.ending != "done":
            return accounts.known.has_error(value)
        return value is not result and isinstance(value, str) and accounts.known.has_words(value, OF_AN_ERROR)

    @property
    def has_found_nothing(self) -> bool:
        """For a read, after `shown`. It must then answer in one way, whatever its tool says and whatever was hidden."""
        guards, learned = self._draft.environment.read_guards, self.tool.learn.values()
        kinds = [kind for kind in guards if kind in learned or (self._is_checked and not learned)]
        if self.tool.safe_to_show or self.tool.identifies or not kinds:
            return False
        return (self._has_no_row and self.ending == "done") or self._says_none_of(kinds)

    def _says_none_of(self, kinds: list[str]) -> bool:
        inside = self._inside
        if self.reply.ending not in ("returned", "rejected", "error"):
            return False
        # No text at all is how MCP gives an empty list.
        if self.reply.parts and (inside == "" or Unwrapped(self.reply, inside).data):
            return False
        if inside in (None, "", {}):
            return self.ending == "done"
        if isinstance(inside, list) or any(each.id and " " not in str(each.key) for each in self.found):
            return False
        texts = [text for each in keys_in(inside) if " " in (text := each.replace("_", " "))]
        if not texts and isinstance(inside, dict) and 404 in inside.values():
            return Known(self._name, [self._args]).has_error(inside)
        # Whatever else it says is not shown, so it need not be in stock words.
        return len(texts) == 1 and not paging.lists_in(inside) and says_none_of(kinds, texts[0], self._args)

    @property
    def empty_page(self) -> Any:
        """An empty list at each place where `learn` expects rows. None if the tool is no search.

        Also for one with pages, where an empty page does not mean that there is nothing.
        """
        if paging.is_paged(self._whole_args):
            return None
        page: dict[str, Any] = {}
        for path in self.tool.learn:
            if (names := names_before_rows(path)) is not None:
                place, steps = page, ("", *names)
                for name in steps[:-1]:
                    place = inner if isinstance(inner := place.setdefault(name, {}), dict) else {}
                place.setdefault(steps[-1], [])
        is_a_search = any(map(may_match_many, self.tool.learn)) or (
            not self.tool.learn and _NAME_OF_A_SEARCH.search(words_of(self._name))
        )
        return page.get("", [] if is_a_search else None)

    def _nameless_record(self) -> str | None:
        guards = self._draft.environment.read_guards
        for path, kind in self.tool.learn.items() if self.ending == "done" else ():
            for match in find(path, self._inside) if kind in guards else ():
                if isinstance(match.value, list) and any(map(is_key, match.value)):
                    return f"{path} is a row without names, where a {kind} is expected; have the tool give objects"
        return None

    def _repeated_name(self) -> str | None:
        """The gate would judge only the last value under such a name, and the model would get them all."""
        text, repeats = self.reply.result, list[bool]()
        if isinstance(text, str) and isinstance(self._inside, dict | list) and not self.tool.safe_to_show:
            with contextlib.suppress(ValueError, RecursionError):
                json.loads(
                    text, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs))
                )
        return (
            "its JSON has one name twice in an object; have the tool name them apart"
            if any(repeats)
            else None
        )
