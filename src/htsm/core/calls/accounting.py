"""Whether the gate knows whose everything in a result is.

Records can be told by their looks only so far. So a result is shown only if its entry says that it is safe, if it is
nothing but readable rows and the usual fields round a page, or if it tells nothing new. A call's arguments vouch for
nothing: a tool that is given the customer's own order may still answer about someone else's.
This is asked of the reply as it would be shown, so the answer is the same whether or not rows were dropped.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from htsm.core.calls.admitting import Admission
from htsm.core.calls.grounding import may_read, principal_of, readers_scope
from htsm.core.calls.keys import folded_key, id_for, is_key, keys_in, plain_name
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.mentions import Mention
from htsm.core.calls.news import Known
from htsm.core.calls.printed import unprinted
from htsm.core.calls.recognising import GuardedKind, Unreadable, is_mentioned_in
from htsm.core.calls.selectors import has_own_columns
from htsm.core.calls.storing import parsed
from htsm.core.calls.surroundings import Rows, Surroundings, is_about_search, is_word_for_rows
from htsm.core.calls.tables import under_header, with_named_rows, with_plain_values
from htsm.core.calls.unclear import objects_in
from htsm.environment.definition import Environment
from htsm.environment.expressions.guard_syntax import references
from htsm.environment.expressions.guards import READ, GuardError, allows
from htsm.environment.tools import Tool
from htsm.tool_groups import group_of
from htsm.wire.message import Fields

REMEDY = "If it gives only what the principal may see, give its entry `safe_to_show: true`"
_OF_A_MATCH = re.compile(r"(?i)score|rank|distance|similarity|relevance|index|position")
_COUNT_IN_A_ROW = re.compile(
    "(?:total|full|overall)(?:count|rows|results|matches|hits)|rank|position|row(?:num|number)|rn"
)
"""As SQL's COUNT(*) OVER () and RANK() give."""
_A_PERSON = re.compile("(?:user|customer|owner|tenant|client|buyer|patient|member)(?:id)?")
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def is_asked_of(environment: Environment, name: str) -> bool:
    """A write may be a search too, as a tool for SQL is. A coding agent's own tools give no records."""
    if not environment.guarded_in_results or group_of(name):
        return False
    return environment.config.tools.unlisted != "pass" or environment.entry_for(name) is not None


class Accounts:
    """For one reply that the sieve has passed. `found` is what `learn` finds in it."""

    def __init__(
        self, knowledge: Knowledge, kinds: list[GuardedKind], admits: Admission, name: str, tool: Tool,
        args: Fields, found: list[Mention], schema: Fields | None = None,
    ) -> None:  # fmt: skip
        self._last_known, self._admits = Knowledge(knowledge.draft, None), admits
        self._all_kinds, self.has_rows = kinds, False
        self._kinds = [kind for kind in kinds if not self._may_read_all(kind)]
        personal = [kind for kind in self._kinds if references(self._guard_of(kind), ("principal", "thread"))]
        self._personal = personal or self._kinds
        """Only these say whose something is. That a product is on sale says nothing of who has bought it."""
        self._name, self._tool, self._args, self._schema = name, tool, args, schema
        self._given = set(map(folded_key, keys_in(args)))
        self._found = [each for each in found if each.id and (each.record or self._is_a_real_key(each))]
        self._learned = {id(each.match.value) for each in self._found if each.record}
        self._personal_kinds = {kind.kind for kind in self._personal}
        vouching = {kind.kind for kind in self._vouching}
        self._rows = {
            id(each.match.value if each.record else each.match.parent)
            for each in self._found
            if each.kind in (self._personal_kinds if each.record else vouching)
            or (each.record and self._may_be_public(each.record))
        }
        keys_by_text = defaultdict[str, list[str]](list)
        for each in (each for each in self._found if not each.record):
            keys_by_text[str(each.match.value)].append(str(each.key))
        self._keys = {
            text for text, keys in keys_by_text.items() if _is_all_rows(text, keys, self._is_heading)
        }
        """The values that are keys, or texts about them."""

    def _may_be_public(self, record: Fields) -> bool:
        """For one of a kind that has no `read`. It may name its owner in another way than `read` expects."""
        return self._has_own_key(record) or not (
            self._names_another(record) or self._names_a_stranger(record)
        )

    def _names_a_stranger(self, value: Fields) -> bool:
        own = folded_key(principal_of(self._last_known) or "")
        people = (
            item.get("id") if isinstance(item, dict) else item
            for part in _objects_at_any_depth(value)
            for name, item in part.items()
            if _A_PERSON.fullmatch(plain_name(name))
        )
        return any(is_key(each) and folded_key(str(each)) != own for each in people)

    def _is_heading(self, line: str) -> bool:
        is_of_columns = bool(re.search(r"[|,\t]", line)) and not re.search(r"\d|\w \w+ \w", line)
        return is_of_columns or self.known.has_words(line)

    def _guard_of(self, kind: GuardedKind) -> str:
        return self._last_known.type_of(kind.kind).read or "true"

    def _may_read_all(self, kind: GuardedKind) -> bool:
        try:
            return allows(self._guard_of(kind), readers_scope(self._last_known) | {"role": "model"}, READ)
        except GuardError:
            return False

    def _is_a_real_key(self, mention: Mention) -> bool:
        """With no `pattern`, `learn` takes any text for a key."""
        return self._last_known.type_of(mention.kind).pattern is not None or " " not in str(mention.key)

    @cached_property
    def known(self) -> Known:
        draft = self._last_known.draft
        keys = {*keys_in(self._args), *(each.key for each in self._found if each.key is not None)}
        named = (
            (kind, key) for kind in self._all_kinds for key in keys if is_key(key) and kind.is_known(key)
        )
        objects = (
            self._last_known.object(id_for(kind.kind, key))
            for kind, key in named
            if self._may_read(kind, key)
        )
        rows = [each.record or each.key for each in self._found]
        names = [
            draft.author.thread,
            principal_of(self._last_known),
            *draft.environment.types,
            *self._tool.learn,
        ]
        return Known(
            self._name, [self._args, self._schema, *rows, *names, *(each.fields for each in objects if each)]
        )

    @property
    def is_needed(self) -> bool:
        return bool(self._kinds) and not self._tool.safe_to_show

    def require(self, values: list[Any], extras: list[Any], is_old_news: Callable[[Any], bool]) -> None:
        """Raises Unreadable. `is_old_news` is for what is no rows."""
        if not self.is_needed:
            return
        self._require_no_other_owner([values, extras])
        for value in (each for each in values if each not in _EMPTY and not is_old_news(each)):
            if has_own_columns(self._args, self._tool.reads):
                raise Unreadable(
                    "its query may put any value under any name, so its rows do not show whose they are"
                )
            self._require(value, "")
        if not all(map(self._tells_of_nobody, extras)):
            raise Unreadable("nothing says whose the words beside it are")

    def _tells_of_nobody(self, value: Any, name: str = "") -> bool:
        if self._is_row(value):
            return True
        if isinstance(value, dict):
            return all(self._tells_of_nobody(item, inner) for inner, item in value.items())
        if isinstance(value, list):
            return all(self._tells_of_nobody(item, name) for item in value)
        return self.known.has_extra(name, value)

    def _require_no_other_owner(self, value: Any, is_inside: bool = False) -> None:
        """At any depth, but for a child of a readable object, such as a note by the staff. Raises Unreadable."""
        value = (
            unprinted(parsed(value)) if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else value
        )
        if isinstance(value, dict):
            value = with_named_rows(value, self._has_owner_column) or value
        elif isinstance(value, list):
            value = under_header(value, self._has_owner_column) or value
        if not isinstance(value, dict | list):
            return
        if isinstance(value, dict):
            each_way = ((kind, kind.renamed(value)) for kind in self._personal)
            is_own = any(
                kind.is_whole_record(it) and not self._admits.is_anothers(kind, it) for kind, it in each_way
            )
            is_child = (is_inside or id(value) in self._learned) and self._has_own_key(value)
            if self._names_another(value) and not (is_own or is_child):
                raise Unreadable("a part of it names another owner")
            is_inside |= is_own
        for item in value.values() if isinstance(value, dict) else value:
            self._require_no_other_owner(item, is_inside)

    def _has_owner_column(self, names: list[str]) -> bool:
        return any(kind.decides_by(kind.renamed(dict.fromkeys(names))) for kind in self._personal)

    def _may_read(self, kind: GuardedKind, key: str | int) -> bool:
        return may_read(self._last_known, kind.kind, key, {kind.key: key} if kind.key else {})

    def _require(self, value: Any, name: str) -> None:
        value = self._as_data(value)
        if value in _EMPTY or self._is_row(value):
            return
        if isinstance(value, list):
            self._require_list(value, name)
        elif isinstance(value, dict) and (pages := self._pages_in(value)) is not None:
            around = Surroundings(pages, self._args, self._is_accounted)
            is_empty = not any(page.after for page in pages)
            for inner, item in value.items():
                if _is_hollow(item) and not (self._is_key(inner) or self._may_name_a_field(inner)):
                    raise Unreadable("the name of one of its fields may be somebody's")
                if not (self._is_key(inner) or (is_empty and _says_none(item))):
                    around.mended(inner, item)
        else:
            raise Unreadable(f"nothing says whose {f'its {name}' if name else 'it'} is")

    def _may_name_a_field(self, name: str) -> bool:
        return is_about_search(plain_name(name)) or is_word_for_rows(name) or self.known.has_name(name)

    def _require_list(self, items: list[Any], name: str) -> None:
        """A number beside rows may count them, as in (rows, total)."""
        self.has_rows |= bool(items)
        lengths = [len(item) for item in items if isinstance(item, list)]
        for item in items:
            if not (self._wraps_row(item) or (type(item) is int and item in lengths)):
                self._require(item, name)
            elif isinstance(item, dict) and (field := self._count_of_others(item, len(items))):
                raise Unreadable(f"the {field} of its rows may count others")

    def _count_of_others(self, row: Fields, rows: int) -> str | None:
        too_high = (
            name for name, cell in row.items() if type(cell) is int and cell > rows and not self._is_key(cell)
        )
        return next((name for name in too_high if _COUNT_IN_A_ROW.fullmatch(plain_name(name))), None)

    def _is_accounted(self, value: Any) -> bool:
        """For a field of an envelope. Raises Unreadable for a list that holds anything else."""
        data = self._as_data(value)
        if isinstance(data, list) or (data is not value and isinstance(data, dict)):
            self._require(data, "list")
            return True
        return self._is_row(data) or (isinstance(data, dict) and all(map(self._is_key, data)))

    def _pages_in(self, value: Fields) -> list[Rows] | None:
        """None if an object is no envelope, since it holds no list and no row."""
        pages, is_envelope = [], False
        for name, item in value.items():
            item = self._as_data(item)
            if isinstance(item, list) or (isinstance(item, dict) and all(map(self._is_key, item))):
                pages.append(Rows(len(item), len(item), name))
            elif self._is_row(item) or self._is_key(name) or item is None:
                is_envelope = True
            elif isinstance(item, dict) and (inner := self._pages_in(item)) is not None:
                pages, is_envelope = pages + inner, True
        return pages if pages or is_envelope else None

    def _as_data(self, value: Any) -> Any:
        """With JSON text parsed, and names given to the cells of a table."""
        if isinstance(value, str) and not self._is_key(value) and value not in self._keys:
            value = unprinted(parsed(value))
        if isinstance(value, list):
            return under_header(value, self._is_header) or value
        if isinstance(value, dict) and id(value) not in self._rows:
            return with_named_rows(value, self._is_header) or with_plain_values(value) or value
        return value

    def _is_header(self, names: list[str]) -> bool:
        return any(kind.is_header(names) or kind.has_key_among(names) for kind in self._kinds)

    def _is_key(self, value: Any) -> bool:
        return is_key(value) and folded_key(value) in self._admits.keys

    def _is_row(self, value: Any) -> bool:
        if not isinstance(value, dict):
            return self._is_key(value) or (is_key(value) and str(value) in self._keys)
        if id(value) in self._rows or any(
            kind.is_whole_record(kind.renamed(value))
            for kind in self._kinds
            if kind in self._personal or not (kind.has_common_key or self._names_another(value))
        ):
            return True
        if all(is_key(item) and str(item) in self._keys for item in value.values()):
            return True
        # Round a page, an owner or a key may only echo the query.
        return self._shows_own_key(value) and not any(map(self._is_page, value.values()))

    def _is_page(self, value: Any) -> bool:
        return isinstance(value, list) and all(map(self._wraps_row, value))

    def _wraps_row(self, item: Any) -> bool:
        """For an item of a list, which would have been dropped with its row."""
        item = self._as_data(item)
        if isinstance(item, list):
            return bool(item) and self._begins_with_own(item) and not all(map(self._is_row, item))
        if not isinstance(item, dict):
            return self._is_row(item)
        inner = [each for each in item.values() if isinstance(each, dict)]
        others = (
            (name, each) for name, each in item.items()
            if each and not (isinstance(each, int | float) and _OF_A_MATCH.search(name))
            and not (isinstance(each, dict) and self._wraps_row(each))
        )  # fmt: skip
        return (
            id(item) in self._rows
            or self._is_row(item)
            or self._shows_own_key(item)
            or (self._names_own(item) and not any(map(self._names_own, objects_in(self._args))))
            or (
                any(map(self._wraps_row, inner))
                and all(self._tells_of_nobody(each, name) for name, each in others)
            )
        )

    def _begins_with_own(self, cells: list[Any]) -> bool:
        """Things of every kind are numbered. So a number counts only where `learn` says so, or beside the principal."""
        if not str(cells[0]).isdecimal() or id(cells) in self._rows:
            return self._is_row(cells[0])
        return self._is_row(cells[0]) and principal_of(self._last_known) in [*map(str, cells[1:])]

    @cached_property
    def _vouching(self) -> list[GuardedKind]:
        """The kinds whose keys show whose a row is. A shared project's key does not, for a private note in it."""
        if len(self._personal) < 2:
            return self._personal
        named = [kind for kind in self._personal if is_mentioned_in(kind.kind, self._name)]
        if named:
            return named if len(named) == 1 else []
        return [kind for kind in self._personal if not re.search(r"\bin\b|exists|\|\|", self._guard_of(kind))]

    def _has_own_key(self, value: Fields) -> bool:
        return any(self._is_key(key) for kind in self._personal for key in kind.keys_of_row(value))

    def _shows_own_key(self, value: Fields) -> bool:
        """One that the call itself gave may be a mere echo, beside an answer about something else."""
        return any(
            self._is_key(key) and folded_key(key) not in self._given and self._is_no_chance(kind, key, value)
            for kind in self._vouching
            for key in kind.keys_of_row(value)
        )

    def _is_no_chance(self, kind: GuardedKind, key: str | int, row: Fields) -> bool:
        """Things of every kind are numbered. So the tool's name or the field's must say which kind it is."""
        if (
            not str(key).isdecimal()
            or kind.is_expected
            or (kind.is_mentioned and not self._names_a_stranger(row))
        ):
            return True
        exact = {f"{plain_name(kind.kind)}{end}" for end in ("id", "number", "no", "url")}
        exact |= set() if kind.has_common_key else {plain_name(kind.key or "")}
        return any(plain_name(name) in exact for name in row)

    def _names_another(self, value: Fields) -> bool:
        each_way = ((kind, kind.renamed(value)) for kind in self._personal)
        return any(
            self._admits.is_anothers(kind, it) and any(map(it.get, kind.owners)) for kind, it in each_way
        )

    def _names_own(self, value: Fields) -> bool:
        """It has the fields that `read` goes by, and they pass."""
        each_way = ((kind, kind.renamed(value)) for kind in self._personal)
        return any(kind.decides_by(it) and not self._admits.is_anothers(kind, it) for kind, it in each_way)


def _is_all_rows(text: str, keys: list[str], is_heading: Callable[[str], bool]) -> bool:
    """Whether each line has one of the keys, but for a heading and a table's rules."""
    words = set(keys)
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    rows = lines[1:] if len(lines) > 1 and is_heading(lines[0]) else lines
    others = (line for line in rows if words.isdisjoint(re.findall(r"[\w#@-]+", line)))
    return all(any(key in line for key in words) for line in others)


def _objects_at_any_depth(value: Any) -> Iterator[Fields]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects_at_any_depth(item)


def _is_hollow(value: Any) -> bool:
    """As an empty group is, which may be named for its owner."""
    return all(map(_is_hollow, value.values())) if isinstance(value, dict) else not value


def _says_none(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_says_none(item) or (item == 1 and "page" in name.lower()) for name, item in value.items())
    text = str(value) if type(value) in (str, int, float) else ""
    return bool(re.fullmatch(r"\W?0(?:[.,]0+)?|(?i:no(?:thing| (?:[a-z]+ ){0,2}[a-z]+) found\.?)", text))
