"""Telling a record of a kind that has `read` by its looks, wherever it stands and whichever tool gave it."""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from htsm.core.calls.addresses import Word, words_in_uri
from htsm.core.calls.key_forms import KeyForms
from htsm.core.calls.keys import ID_FIELD, id_for, is_key, plain_name
from htsm.core.draft import Draft
from htsm.core.records import Object
from htsm.environment.expressions.guards import READ, GuardError, fields_read
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_COMMON_NAMES = ("id", "_id", "key", "name", "uuid", "number", "code", "slug", "path")
"""Names of keys that objects of every kind have."""
_SAMPLES = 8
_LABELS = ("name", "key", "label", "field", "title")
SORTS = ("object", "type", "kind", "__typename")
"""Fields in which an object says what it is."""
_PREPOSITIONS = "by|for|of|in|with|from|since|on|to|per"


class Unreadable(Exception):
    """A result may hold a hidden record, in a form from which that cannot be told or taken out."""


@lru_cache(maxsize=4096)
def is_named_for(kind: str, name: str) -> bool:
    """As list_orders, ordersByDate and orders are for an ORDER, and order_items and refunds_for_order are not."""
    subject = re.split(rf"_(?:{_PREPOSITIONS})_", words_of(name))[0]
    return bool(re.search(rf"{_noun(kind)}(?:_(?:search|list|query|find|get))?$", subject))


@lru_cache(maxsize=4096)
def is_mentioned_in(kind: str, name: str) -> bool:
    """As an ORDER is in order_history, which may give orders or something else."""
    return bool(re.search(rf"{_noun(kind)}(?:_|$)", words_of(name)))


def words_of(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()


def _noun(kind: str) -> str:
    stem = re.sub("y$", "(?:y|ie)", re.escape(kind.lower()).replace("_", "_?"))
    return rf"(?:^|_){stem}(?:e?s)?"


class GuardedKind:
    def __init__(self, draft: Draft, kind: str, name: str, tool: Tool) -> None:
        declared = draft.environment.types[kind]
        self._draft, self.kind, self.key, self.pattern = draft, kind, declared.key, declared.pattern
        self.is_expected = (
            kind in tool.learn.values() if tool.learn else tool.reads and is_named_for(kind, name)
        )
        """The tool is known to give such objects, or its name says so."""
        self.is_mentioned = not tool.learn and tool.reads and is_mentioned_in(kind, name)
        self.deciding: set[str] = set()
        """The fields that its `read` goes by."""
        with contextlib.suppress(GuardError):
            self.deciding = set(fields_read(declared.read or "", READ) or ())
        self.owners = self.deciding - {self.key}
        """Those other than the key."""
        self.names = tuple(sorted(self.deciding | ({self.key} if self.key else set())))
        self.words = (*self.names, *([kind, "id"] if self.is_expected else []))
        """One of them is in any text that holds a record."""
        self._by_plain_name = {plain_name(name): name for name in self.names}
        self.is_only_key = self.names == (self.key,)
        self.has_common_key = self.key in _COMMON_NAMES
        self.reads_types = bool(re.search(r"[.'\"](?:S|N|BOOL|M|L|SS|NS)\b", declared.read or ""))
        """Its `read` is written for values that are wrapped in their types, as in `self.owner.S`."""

    def renamed(self, value: Fields) -> Fields:
        """With the kind's own names for its fields, which another tool may spell as ORDER_ID, orderId or o.order_id."""
        if self.key and self.key not in value and is_key(value.get("id")) and self.says_it_is_one(value):
            value = {self.key if name == "id" else name: item for name, item in value.items()}
        others = {
            own: item
            for name, item in value.items()
            if (own := self._by_plain_name.get(plain_name(name.rpartition(".")[2]))) and own not in value
        }
        if not others:
            return value
        return {
            name: item for name, item in value.items() if plain_name(name) not in map(plain_name, others)
        } | others

    def says_it_is_one(self, value: Fields) -> bool:
        """As `"type": "orders"` and `"__typename": "Order"` do."""
        sorts = (value[name] for name in SORTS if isinstance(value.get(name), str))
        return any(re.fullmatch(_noun(self.kind), words_of(sort)) for sort in sorts)

    def key_of(self, value: Fields) -> str | int | None:
        key = value.get(self.key or "")
        return key if is_key(key) else None

    def is_whole_record(self, value: Fields) -> bool:
        """It has the key and every field that decides, and those are more than the key."""
        return bool(self.names) and not self.is_only_key and all(name in value for name in self.names)

    def may_name_key(self, field: str) -> bool:
        """As `id` or `orderNumber` may for an ORDER."""
        return plain_name(field).removeprefix(plain_name(self.kind)) in ("id", "number", "no", "ref", "key")

    def keys_under_its_name(self, value: Fields) -> Iterator[Any]:
        """Those in fields such as `order_ids` and `orderNumber`."""
        for name, item in value.items():
            if _name_of_keys(self.kind, self.key or "").fullmatch(plain_name(name)) and name != self.key:
                yield from item if isinstance(item, list) else [item]

    def keys_of_row(self, value: Fields) -> Iterator[Any]:
        """The values that may say which object a row is, or belongs to."""
        yield from (
            key for name, key in self.renamed(value).items() if name == self.key or self.may_name_key(name)
        )
        yield from self.parents_in(value)
        yield from (word.text for word in words_in_uri(str(value.get("uri"))))

    def parents_in(self, value: Fields) -> Iterator[str | int]:
        """The keys by which a child may point to its object, as `order`, `parent_order_id` and `order_url` do."""
        for name, item in value.items() if not self.is_only_key else ():
            if not (link := _link_to(self.kind).fullmatch(words_of(name))):
                continue
            key: Any = item.get("id") if isinstance(item, dict) else item
            if isinstance(key, str) and (words := [*words_in_uri(key)]):
                yield from (word.text for word in words if is_named_for(self.kind, word.under))
            elif is_key(key) and (link["suffix"] or isinstance(item, dict) or self._is_like_typical(key)):
                yield key

    def _is_like_typical(self, key: str | int) -> bool:
        """An `order` may also be a row's place, or "asc"."""
        if str(key).isdecimal():
            typical = self._typical()
            return len(str(key)) > 2 or (typical is not None and len(str(typical.key)) <= 2)
        return "_" in str(key) or self.may_be_key(str(key), is_expected=True) or self.is_known(key)

    def may_be_key(self, text: str, is_expected: bool) -> bool:
        """For a value or a name that stands alone. `is_expected` says that it stands where such objects do."""
        if not is_key(text) or len(text.split()) != 1:
            return False
        if self.forms.fits(text):
            return True
        if not re.search(r"\d", text):
            return is_expected and (self.forms.may_be_words or self.forms.is_of_their_sort(text))
        return is_expected and not re.match(r"\d{4}-\d\d-\d\d|\W?\d+[.,]\d+$", text)

    def has_form_of_key(self, word: str) -> bool:
        """Or is that of a known object. A plain number or a plain word could be anything."""
        is_of_their_sort = self.forms.is_of_their_sort(word)
        if word.isdecimal() or not (is_of_their_sort or re.search(r"[\d_]", word)):
            return False
        return self.may_be_key(word, is_expected=False) or (is_key(word) and self.is_known(word))

    def could_be_key(self, word: str) -> bool:
        """For a word among others, where such objects are expected."""
        return self.has_form_of_key(word) or (
            not word.isdecimal() and self.may_be_key(word, is_expected=self.forms.is_near(word))
        )

    def spellings(self, word: str) -> tuple[str, ...]:
        """People put a number sign before a key, and leave out one that belongs to it."""
        if word.startswith("#"):
            return word, word[1:]
        return (word, f"#{word}") if self.forms.has_number_sign else (word,)

    def keys_after_its_name(self, text: str) -> Iterator[str]:
        """As in "Order #1077" and "order W77". A small number alone is more likely a count."""
        for found in _after_its_name(self.kind).finditer(text):
            if not found[1].isdecimal() or len(found[1]) > 2:
                yield from self.spellings(found[1])

    def is_known(self, key: str | int) -> bool:
        return self._draft.object(id_for(self.kind, key)) is not None

    def has_own_key(self, value: Fields) -> bool:
        """Whether an object without this kind's key has some other, as a review has a `review_id`."""
        return any(ID_FIELD.search(name) or self.may_name_key(name) for name in value.keys() - self.deciding)

    def shares_fields(self, value: Fields) -> bool:
        """Whether most of what an object tells, beside what decides, is what the latest one of this kind tells."""
        others, typical = value.keys() - self.deciding, self._typical()
        return typical is not None and 2 * len(others & typical.fields.keys()) > len(others)

    @cached_property
    def _latest(self) -> list[Object]:
        """`learn` may have taken a whole line of text for a key."""
        ids = self._draft.view.newest(self.kind, _SAMPLES) or self._draft.touched(self.kind)
        found = list(islice(filter(None, map(self._draft.object, ids)), _SAMPLES))
        return [each for each in found if " " not in str(each.key)] or found

    @cached_property
    def forms(self) -> KeyForms:
        return KeyForms(self.pattern, [str(each.key) for each in self._latest])

    def _typical(self) -> Object | None:
        return next(iter(self._latest), None)

    def is_parent_of(self, value: Fields) -> bool:
        """For a record of another kind. An author's `user_id` does not make a review that user's own."""
        return not (self.has_common_key or self.is_only_key) and self.key_of(value) is not None

    def decides_by(self, value: Fields) -> bool:
        """It has the fields that decide, other than the key, and there are some."""
        return bool(self.owners) and self.owners <= value.keys()

    def is_about_one(self, value: Fields) -> bool:
        """For an object that has the key. Where that is as common as `id`, its value must speak for this kind."""
        key = str(self.key_of(value))
        if (
            not self.has_common_key
            or self.says_it_is_one(value)
            or (self.pattern and re.fullmatch(self.pattern, key))
        ):
            return True
        known = self._draft.object(id_for(self.kind, key))
        if known is None or not key.isdecimal():
            return known is not None
        return any(
            known.fields.get(name) == item for name, item in value.items() if item and name != self.key
        )

    def resembles(self, value: Fields) -> bool:
        """Whether an object has the fields of the latest one of this kind, and nothing says that it is another."""
        typical = self._typical()
        if typical is None or _prefix(typical.key) != _prefix(self.key_of(value)):
            return False
        if any(name in value and value[name] != typical.fields.get(name) for name in SORTS):
            return False
        others = value.keys() - {self.key}
        return len(others & typical.fields.keys()) >= max(2, len(others) / 2)

    def is_header(self, cells: list[str]) -> bool:
        """Whether these are the names of a table's columns, among which are those of a whole record, or its key."""
        if sum(map(bool, cells)) > 2 and self.has_key_among(cells):  # Two may be a name and its value.
            return True
        if self.key_column(cells) is not None:
            return True
        can_tell = not self.is_only_key or not self.has_common_key or self.is_expected
        return bool(self.names) and can_tell and self._by_plain_name.keys() <= set(map(plain_name, cells))

    def key_column(self, cells: list[str]) -> str | None:
        """One such as `id`, where the table is expected to hold this kind or also tells the owner."""
        plain = set(map(plain_name, cells))
        owners = set(map(plain_name, self.owners))
        if len(cells) < 2 or not self.key or not (self.is_expected or (owners and owners <= plain)):
            return None
        is_row_of_names = not any(re.search(r"\d", cell) for cell in cells)
        names = (
            cell for cell in cells if self.may_name_key(cell) or plain_name(cell) == plain_name(self.kind)
        )
        return next(names, None) if is_row_of_names else None

    def has_key_among(self, names: list[str]) -> bool:
        return (
            bool(self.key)
            and not self.has_common_key
            and plain_name(self.key or "") in map(plain_name, names)
        )

    def is_name_of_keys(self, name: str) -> bool:
        """As `order_id`, `orderNumber` and `order_ids` are for an ORDER."""
        return self.has_key_among([name]) or bool(
            _name_of_keys(self.kind, self.key or "").fullmatch(plain_name(name))
        )

    def is_named_by(self, word: Word) -> bool:
        """Whether a word of a URI or of a request stands for a key, by its place or by its form."""
        if self.is_name_of_keys(word.under) or self.may_be_key(
            word.text, is_named_for(self.kind, word.under)
        ):
            return True
        return bool(re.search(r"\d", word.text)) and not word.text.isdecimal() and self.is_known(word.text)


@lru_cache(maxsize=256)
def _name_of_keys(kind: str, key: str) -> re.Pattern[str]:
    own = "" if key in _COMMON_NAMES else f"|{re.escape(plain_name(key))}s"
    return re.compile(f"{re.escape(plain_name(kind))}(?:id|number|no|ref|key)s?{own}")


@lru_cache(maxsize=256)
def _link_to(kind: str) -> re.Pattern[str]:
    name = re.escape(kind.lower())
    return re.compile(
        rf"(?:\w+_)?{name}_+(?P<suffix>id|uuid|pk|number|no|ref|key|url|uri|link|href)"
        rf"|(?:(?:parent|original|source|related)_)?{name}"
    )


@lru_cache(maxsize=256)
def _after_its_name(kind: str) -> re.Pattern[str]:
    name = loosely(kind.lower())
    return re.compile(
        rf"(?i)\b{name}s?(?: (?:id|number|no\.?))?(?::? +|(?=#))(#?(?=[\w-]{{0,40}}\d)\w[\w-]{{0,80}})"
    )


def as_one_object(items: list[Any]) -> Fields | None:
    """For a list of objects such as {"name": …, "value": …}."""
    fields = {}
    for item in items:
        cells = {name.lower(): cell for name, cell in item.items()} if isinstance(item, dict) else {}
        name = next((cells[each] for each in _LABELS if each in cells), None)
        if not isinstance(name, str) or "value" not in cells:
            return None
        fields[name] = cells["value"]
    return fields


def _prefix(key: object) -> str:
    """Of a key such as cus_9s6XK, which many services give."""
    return found[0] if (found := re.match(r"[a-z]+_", str(key))) else ""


def loosely(name: str) -> str:
    return "[ _-]?".join(map(re.escape, re.split(r"[ _-]|(?<=[a-z])(?=[A-Z])", name)))


def guarded_kinds(draft: Draft, name: str, tool: Tool) -> list[GuardedKind]:
    return [GuardedKind(draft, kind, name, tool) for kind in draft.environment.guarded_in_results]
