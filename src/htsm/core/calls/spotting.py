"""Finding what one object, row or text of a reply tells of, and whether its thread may see all of that."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from htsm.core.calls.addresses import words_in_uri
from htsm.core.calls.admitting import Admission
from htsm.core.calls.keys import is_key, keys_in
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.mentions import Mention
from htsm.core.calls.recognising import GuardedKind, Unreadable, is_mentioned_in, is_named_for
from htsm.core.calls.text_records import records_in
from htsm.core.calls.unclear import objects_in
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_WORD = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|#?\w[\w-]*")


class Where(NamedTuple):
    in_record: bool = False
    """Inside a record that is accounted for, where a key alone, and what cannot be judged, is its own business."""
    is_data: bool = True
    """The tool's own data, rather than a framework's wrapping."""
    is_copy: bool = False
    """In a part, which may repeat the result."""
    under: str = ""
    """The name of the nearest field."""
    in_row: bool = False


def _with_key(kind: GuardedKind, fields: Fields, learned: str | int | None) -> Fields:
    """`learn` may find the key under any name."""
    if learned is None or not kind.key or kind.key in fields:
        return fields
    return {name: item for name, item in fields.items() if item != learned} | {kind.key: learned}


def _parents_at_any_depth(kind: GuardedKind, value: Fields) -> list[str | int]:
    """As in `metadata.order_id` and `order_ids`. A record inside it is judged by itself."""
    parts = (each for each in objects_in(value) if not kind.is_whole_record(kind.renamed(each)))
    keys = [key for each in parts for key in (*kind.parents_in(each), *kind.keys_under_its_name(each))]
    keys += [
        it for it in value.values() if isinstance(it, str) and " " not in it and kind.has_form_of_key(it)
    ]
    return [key for key in keys if is_key(key)]


class Spotter:
    """For one reply, in which `learn` has `found` some records and keys. It does not look inside nested values."""

    def __init__(
        self,
        knowledge: Knowledge,
        admits: Admission,
        kinds: dict[str, GuardedKind],
        tool: Tool,
        args: Fields,
        found: list[Mention],
    ) -> None:
        self._knowledge, self._admits, self._kinds, self._tool = knowledge, admits, kinds, tool
        self._own_words = {each for word in keys_in(args) for each in (word, word.lstrip("#"))}
        self._records: dict[int, list[Mention]] = defaultdict(list)
        self._keys: dict[int, list[Mention]] = defaultdict(list)
        """By the identity of the list or object that holds each."""
        self._kinds_found = {mention.kind for mention in found}
        for mention in found if self._kinds else ():
            if mention.record is not None:
                self._records[id(mention.match.value)].append(mention)
            elif mention.kind in self._kinds and mention.key == mention.match.value:
                self._keys[id(mention.match.parent)].append(mention)

    @cached_property
    def _asked_words(self) -> set[str]:
        return {word.lstrip("#") for text in self._own_words for word in _WORD.findall(text)}

    def learned_keys(self, holder: object = None) -> list[Mention]:
        """Those that stand alone in a list, or else anywhere."""
        if holder is None:
            return [mention for held in self._keys.values() for mention in held]
        return self._keys.get(id(holder), [])

    def fields(self, value: Fields, where: Where) -> bool | None:
        """Whether an object is a record that is accounted for. None if it is hidden."""
        claimed, admits = self._records.get(id(value), ()), self._admits
        verdicts = [
            admits.record(each.kind, each.key, each.record) for each in claimed if each.kind in self._kinds
        ]
        learned = {
            each.kind: each.key
            for each in self._keys.get(id(value), ())
            if any(str(each.match.place) in re.findall(r"[\w-]+", path) for path in self._tool.learn)
        }
        unclaimed = [
            (kind, _with_key(kind, kind.renamed(value), learned.get(kind.kind)))
            for kind in self._kinds.values()
            if not any(each.kind == kind.kind for each in claimed)
        ]
        verdicts += [
            admits.whole(kind, fields, is_child=bool(claimed) or where.in_record)
            for kind, fields in unclaimed
            if kind.is_whole_record(fields)
        ]
        if claimed and not verdicts:
            # A thing with no `read` of its own, such as a shipment, is as hidden as the order that it belongs to.
            parents = [(kind, fields) for kind, fields in unclaimed if kind.is_parent_of(fields)]
            verdicts = [admits.part(kind, fields, needs_proof=False) for kind, fields in parents]
            verdicts += [
                admits.listed_key(kind, key)
                for kind, fields in unclaimed
                if not kind.is_parent_of(fields)
                for key in _parents_at_any_depth(kind, value)
            ]
        if claimed or verdicts:
            return all(verdicts) or None
        # A key does not vouch for what stands beside it, so this is no record that is accounted for.
        return (
            False
            if all(self._admits_part(kind, fields, value, where) for kind, fields in unclaimed)
            else None
        )

    def _admits_part(self, kind: GuardedKind, fields: Fields, value: Fields, where: Where) -> bool:
        """`fields` are those of `value`, under the kind's names."""
        if not self._admits_wrapped(kind, fields):
            return False
        if kind.key_of(fields) is None:
            return self._admits_keyless(kind, fields, value, where)
        if where.in_record and len(fields) == 1:
            return True
        is_learned = any(
            each.kind == kind.kind and each.key == kind.key_of(fields)
            for each in self._keys.get(id(value), ())
        )
        if is_learned or kind.is_about_one(fields):
            if where.in_record:
                return self._admits.is_absent(kind, kind.key_of(fields) or "") or self._admits.part(
                    kind, fields, needs_proof=False
                )
            # A write that succeeds may name an object that it has just made.
            is_strict = self._tool.reads or self._knowledge.is_without_look_ups(kind.kind)
            return self._admits.part(kind, fields, needs_proof=is_strict and len(fields) > 1)
        is_unaccounted = (
            where.is_data and not where.in_record and (where.is_copy or kind.kind not in self._kinds_found)
        )
        is_alike = (kind.is_expected and is_unaccounted) or kind.resembles(fields)
        return not is_alike or self._admits.lookalike(kind, fields)

    def _admits_keyless(self, kind: GuardedKind, fields: Fields, value: Fields, where: Where) -> bool:
        """For what lacks the kind's key, under that name at least."""
        admits, is_loose = self._admits, where.is_data and not where.in_record
        if admits.is_anothers(kind, fields):
            if not admits.cells(kind, list(fields.values())):
                return False
            tells_more = is_loose and fields.keys() > kind.deciding and not kind.has_own_key(fields)
            if tells_more and (self._is_expected(kind, where) or kind.shares_fields(fields)):
                return admits.record(kind.kind, None, fields)
        own = [item for name, item in fields.items() if kind.may_name_key(name)]
        inner = ((name, kind.renamed(item)) for name, item in value.items() if isinstance(item, dict))
        verdicts = [admits.under_key(kind, key, fields, is_field=True) for key in own]
        if is_loose and not kind.decides_by(fields) and (self._tool.reads or not own):
            named = (*kind.keys_under_its_name(fields), *kind.parents_in(fields))
            verdicts += [admits.listed_key(kind, key) for key in dict.fromkeys(filter(is_key, named))]
            verdicts += [self._admits_by_name(kind, key, where) for key in own]
        elif where.in_record and len(fields) > 1 and not kind.decides_by(fields):
            keys = (key for key in own if isinstance(key, str) and kind.may_be_key(key, is_expected=False))
            verdicts += [admits.listed_key(kind, key) for key in keys]
        is_map = is_loose and all(kind.may_be_key(name, is_expected=True) for name in value)
        in_paths = {word for path in self._tool.learn for word in re.findall(r"\w+", path)}
        for name, item in value.items() if where.is_data else ():
            if name in in_paths:
                continue
            is_in_a_map = (
                is_map and (kind.is_expected or not name.isdecimal()) and self._is_possible(kind, where)
            ) or (is_loose and isinstance(item, dict) and not where.in_row and self._is_expected(kind, where))
            verdicts.append(not kind.may_be_key(name, is_in_a_map) or admits.listed_key(kind, name))
            verdicts.append(not is_loose or where.in_row or self._admits_prose(kind, name, where))
        return all(verdicts) and all(admits.under_key(kind, *each) for each in inner)

    def _admits_wrapped(self, kind: GuardedKind, fields: Fields) -> bool:
        """Search engines and JSON:API keep a record's key outside its fields."""
        if kind.decides_by(fields) or kind.is_parent_of(fields):
            return True
        inside = (kind.renamed(item) for item in fields.values() if isinstance(item, dict))
        return all(
            self._admits.under_key(kind, key, each, is_field=True)
            for each in inside
            if kind.decides_by(each) and kind.key_of(each) is None
            for name, key in fields.items()
            if name == kind.key or kind.may_name_key(name)
        )

    def key(self, mention: Mention) -> bool:
        """Where `learn` says that a whole value is a key, it is hidden even if its fetch does not find it."""
        text = str(mention.match.value)
        is_sure = text == str(mention.key) and (text.istitle() or not re.search(r"[\s<{]", text))
        admits = self._admits.key if is_sure else self._admits.listed_key
        return mention.key is None or admits(self._kinds[mention.kind], mention.key)

    def text(self, text: str, where: Where) -> bool:
        kinds = self._kinds.values()
        verdicts = [
            self._admits.part(kind, each, needs_proof=not where.in_record)
            for kind in kinds
            for each in records_in(kind, text)
        ]
        if not where.in_record:
            verdicts += [self._admits.keys_in(kind, text) for kind in kinds]
            verdicts += [self._admits_word(kind, text, where) for kind in kinds]
            verdicts += [self._admits_link(kind, text, where) for kind in kinds]
            verdicts += [self._admits_prose(kind, text, where) for kind in kinds]
        return all(verdicts)

    def _admits_link(self, kind: GuardedKind, text: str, where: Where) -> bool:
        """What stands beside a URI tells of the object that the URI names, in whichever part of a reply."""
        keys = [
            word.text
            for word in words_in_uri(text)
            if kind.is_named_by(word) and (where.in_row or word.text not in self._own_words)
        ]
        needs_proof = self._knowledge.is_without_look_ups(kind.kind)
        verdicts = [
            self._admits.record(kind.kind, key, {kind.key: key} if kind.key else {})
            if needs_proof
            else self._admits.listed_key(kind, key)
            for key in keys
        ]
        return all(verdicts)

    def _admits_prose(self, kind: GuardedKind, text: str, where: Where) -> bool:
        """A word is looked up if it follows the kind's name or has the form of its keys.

        Where such objects are expected, so is any word that could be a key.
        """
        if not (where.is_data or where.is_copy) or text in self._own_words:
            return True
        is_possible = where.is_data and self._is_possible(kind, where)
        fits = kind.could_be_key if is_possible else kind.has_form_of_key
        written = dict.fromkeys(_WORD.findall(text))
        spelt = (each for word in written for each in kind.spellings(word))
        words = [*kind.keys_after_its_name(text), *filter(fits, spelt)]
        parts = (part for word in written for part in re.split("[_-]", word) if part != word)
        words += [it for it in parts if not (it.isalpha() or it.isdecimal()) and it and kind.forms.fits(it)]
        # A field's own value, such as a price, is no row.
        if is_possible and (not where.under or "\n" in text or is_mentioned_in(kind.kind, where.under)):
            words += [*kind.forms.numbers_in(text), *kind.forms.words_in(text)]
        return all([self._admits_in_prose(kind, word) for word in dict.fromkeys(words)])  # noqa: C419 - each may ask for a fetch

    def _admits_in_prose(self, kind: GuardedKind, word: str) -> bool:
        """What a read says of a key that it was asked about must not tell a hidden object from an absent one."""
        bare = word.lstrip("#")
        if self._tool.reads and bare in self._asked_words and kind.has_form_of_key(word):
            return self._admits.key(kind, word)
        return bare in self._own_words or self._admits.listed_key(kind, word)

    def _admits_word(self, kind: GuardedKind, text: str, where: Where) -> bool:
        """A text that may be a key is looked up. A mere echo of the query is not: that would tell what exists."""
        is_expected = is_named_for(kind.kind, where.under)
        keys = [each for each in kind.spellings(text) if where.is_data and kind.may_be_key(each, is_expected)]
        is_echo = text in self._own_words and not (is_expected or where.in_row)
        return is_echo or all([self._admits.listed_key(kind, key) for key in keys])  # noqa: C419 - each may ask for a fetch

    def cells(self, row: list[Any], where: Where) -> bool:
        """A row without names most likely begins with its key."""
        return all(
            self._admits.cells(kind, row) and (len(row) < 2 or self._admits_by_name(kind, row[0], where))
            for kind in self._kinds.values()
        )

    def _is_expected(self, kind: GuardedKind, where: Where) -> bool:
        return is_named_for(kind.kind, where.under) or (kind.is_expected and not self._kinds_found)

    def _is_possible(self, kind: GuardedKind, where: Where) -> bool:
        return kind.is_expected or kind.is_mentioned or is_mentioned_in(kind.kind, where.under)

    def _admits_by_name(self, kind: GuardedKind, key: Any, where: Where) -> bool:
        """For a row's own key, where only the name of its tool or its field suggests the kind."""
        is_sure = self._is_expected(kind, where)
        is_possible = is_sure or kind.is_mentioned or is_mentioned_in(kind.kind, where.under)
        if where.in_record or not (is_possible and is_key(key)) or self._admits.listed_key(kind, key):
            return True
        if not is_sure and str(key).isdecimal():  # Things of every kind are numbered.
            raise Unreadable(
                f"its rows may be of the kind {kind.kind}, or of another; give the tool a `learn`"
            )
        return False
