"""Taking out of a reply whatever its thread may not read.

A hidden record takes the nearest list item round it away, so that a search is answered as if that row did not exist.
Where there is no such item, or the rest of the reply would give the row away, the whole reply is withheld.
"""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import msgspec

from htsm.core.calls.echoes import Echoes
from htsm.core.calls.grounding import may_read, principal_of
from htsm.core.calls.keys import id_for, is_key
from htsm.core.calls.knowledge import Knowledge, named
from htsm.core.calls.mentions import Mention
from htsm.core.calls.recognising import GuardedKind, Unreadable, guarded_kinds
from htsm.core.calls.storing import UNREADABLE, parsed, whole_word, written_like
from htsm.core.inputs import Reply
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_HIDDEN: Any = object()
_COUNT = re.compile(
    r"count|total|hits|matches|^(?:n|num|size|len|length|found|results)(?:_|$)", re.IGNORECASE
)
_encode = msgspec.json.Encoder(order="sorted").encode


class Shown(NamedTuple):
    reply: Reply | None
    """The same object if nothing is hidden, and None if all is."""
    why: str | None = None
    """For the operator, what was hidden."""


class _Where(NamedTuple):
    in_record: bool = False
    """Inside a record that is accounted for, where a key alone is that record's own business."""
    is_data: bool = True
    """The tool's own data, rather than a framework's wrapping."""
    is_copy: bool = False
    """In a part, which may repeat the result."""


class Sieve:
    """For one reply. The objects in `written` were readable when their write began, and it may have deleted them."""

    def __init__(
        self,
        knowledge: Knowledge,
        tool: Tool,
        args: Fields,
        found: list[Mention],
        written: tuple[str, ...] = (),
    ) -> None:
        self._knowledge, self._last_known = knowledge, Knowledge(knowledge.draft, None)
        self._tool, self._args, self._written = tool, args, written
        self._kinds = {each.kind: each for each in guarded_kinds(knowledge.draft, tool)}
        self._records: dict[int, list[Mention]] = defaultdict(list)
        self._keys: dict[int, list[Mention]] = defaultdict(list)
        """By the identity of the list or object that holds each."""
        self._kinds_found = {mention.kind for mention in found}
        for mention in found if self._kinds else ():
            if mention.record is not None:
                self._records[id(mention.match.value)].append(mention)
            elif mention.kind in self._kinds and mention.key == mention.match.value:
                self._keys[id(mention.match.parent)].append(mention)
        self._hidden: list[tuple[str, str | int | None]] = []
        self._shortened: list[tuple[int, int]] = []
        """The length of each list that has lost rows, before and after."""
        self._beside: list[str] = []
        """The texts that stay, outside any record."""
        self._sifted: dict[bytes, Any] = {}
        """What became of the result and of its rows, for the parts that repeat them."""
        self._failed_look_up: str | None = None

    def shown(self, reply: Reply, inside: Any, is_list_of_one: bool) -> Shown:
        """`inside` is the result, parsed. Raises MustFetch if the answer is not yet clear."""
        if not self._kinds:
            return Shown(reply)
        try:
            result = self._sift_result(reply, inside, is_list_of_one)
            parts = tuple(self._sift(part, _Where(is_data=False, is_copy=True)) for part in reply.parts)
            attached = [self._sift(part, _Where(is_copy=True)) for part in reply.attached]
        except (Unreadable, RecursionError) as error:
            return Shown(
                None, str(error) if isinstance(error, Unreadable) else "it is nested too deep to judge"
            )
        self._knowledge.require_fetches()
        if self._failed_look_up:
            return Shown(None, f"{self._failed_look_up} could not be looked up")
        if not self._hidden:
            return Shown(reply)
        why = _why_unreadable(self._knowledge, *self._hidden[0])
        is_stuck = any(new is not old for new, old in zip(attached, reply.attached, strict=True))
        if is_stuck or any(each is _HIDDEN for each in (result, *parts)) or self._is_given_away():
            return Shown(None, why)
        if result is inside:
            result = reply.result
        elif isinstance(reply.result, str):
            result = written_like(reply.result, inside, result)
        return Shown(Reply(reply.ending, result, parts, reply.attached), why)

    def _sift_result(self, reply: Reply, inside: Any, is_list_of_one: bool) -> Any:
        has_copies = bool(reply.parts or reply.attached)
        if isinstance(inside, list):
            result = self._sift_list(inside, _Where(), remember=has_copies)
        elif is_list_of_one and not isinstance(inside, dict):
            lone = (mention for held in self._keys.values() for mention in held)
            result = inside if all(map(self._admits_key, lone)) else _HIDDEN
        else:
            result = self._sift(inside, _Where())
        if has_copies:
            self._sifted[_encode(inside)] = None if result is inside else result
        return [] if result is _HIDDEN and is_list_of_one else result

    def _sift(self, value: Any, where: _Where) -> Any:
        """The same object if nothing in it is hidden."""
        if not isinstance(value, dict | list | str):
            return value
        if where.is_copy and (mark := _encode(value)) in self._sifted:
            return value if self._sifted[mark] is None else self._sifted[mark]
        if isinstance(value, dict):
            return self._sift_object(value, where)
        if isinstance(value, list):
            return self._sift_list(value, where)
        if value.lstrip()[:1] in ("{", "[", '"') and (inside := parsed(value)) is not value:
            sifted = self._sift(inside, where._replace(is_data=True))
            return (
                value
                if sifted is inside
                else sifted
                if sifted is _HIDDEN
                else written_like(value, inside, sifted)
            )
        if value.startswith(UNREADABLE):
            raise Unreadable(f"it holds a value that cannot be judged: {value}")
        return value if where.in_record or self._admits_text(value) else _HIDDEN

    def _sift_list(self, items: list[Any], where: _Where, remember: bool = False) -> list[Any]:
        if not where.in_record:
            self._refuse_table(items)
        keys = {} if where.in_record else {each.match.place: each for each in self._keys.get(id(items), ())}
        kept, has_changed = [], False
        for place, item in enumerate(items):
            texts = len(self._beside)
            sifted = (
                (item if self._admits_key(keys[place]) else _HIDDEN)
                if place in keys
                else self._sift(item, where)
            )
            has_changed |= sifted is not item
            if remember:
                self._sifted[_encode(item)] = None if sifted is item else sifted
            if sifted is _HIDDEN:
                del self._beside[texts:]
            else:
                kept.append(sifted)
        if len(kept) < len(items):
            self._shortened.append((len(items), len(kept)))
        return kept if has_changed else items

    def _refuse_table(self, items: list[Any]) -> None:
        """Rows without names cannot be judged."""
        for kind in self._kinds.values():
            if len(items) > 1 and isinstance(items[0], str) and kind.is_header(items):
                raise Unreadable(f"it seems to hold a table of {kind.kind}, whose rows have no names")

    def _sift_object(self, value: Fields, where: _Where) -> Any:
        is_record = self._judge(value, where)
        if is_record is None:
            return _HIDDEN
        inner, shortened = where._replace(in_record=where.in_record or is_record), len(self._shortened)
        changed = {name: new for name, item in value.items() if (new := self._sift(item, inner)) is not item}
        if any(new is _HIDDEN for new in changed.values()):
            return _HIDDEN
        if not changed:
            return value
        others = {name: item for name, item in value.items() if name not in changed}
        return (
            value | (_recounted(others, dict(self._shortened[shortened:])) if where.is_data else {}) | changed
        )

    def _judge(self, value: Fields, where: _Where) -> bool | None:
        """Whether an object is a record that is accounted for. None if it is hidden."""
        claimed = self._records.get(id(value), ())
        verdicts = [
            self._admits(each.kind, each.key, each.record) for each in claimed if each.kind in self._kinds
        ]
        for kind in self._kinds.values():
            if any(each.kind == kind.kind for each in claimed):
                continue
            if kind.is_whole_record(value):
                verdicts.append(self._admits(kind.kind, kind.key_of(value), value))
        if not (claimed or verdicts or where.in_record):
            keys = {
                each.kind
                for each in self._keys.get(id(value), ())
                if each.match.place == self._kinds[each.kind].key
            }
            for kind in self._kinds.values():
                is_unaccounted = where.is_data and (where.is_copy or kind.kind not in self._kinds_found)
                # A key does not vouch for what stands beside it, so this is no record that is accounted for.
                is_about_one = kind.kind in keys or kind.is_about_one(value, is_unaccounted)
                if is_about_one and not self._admits_part(kind, value):
                    return None
        return bool(claimed or verdicts) if all(verdicts) else None

    def _can_tell(self, kind: GuardedKind, key: str | int) -> bool:
        known = self._knowledge.object(id_for(kind.kind, key))
        lacking = kind.deciding - {kind.key} - (known.fields.keys() if known else set())
        return not lacking or self._knowledge.can_fetch(kind.kind, known)

    def _admits_part(self, kind: GuardedKind, value: Fields) -> bool:
        """For an object that has a kind's key, but not what decides. With nothing else in it, it is a key alone."""
        key = kind.key_of(value)
        if key is not None and not self._can_tell(kind, key) and (len(value) == 1 or not self._tool.reads):
            return True
        return self._admits(kind.kind, key, value)

    def _admits_key(self, mention: Mention) -> bool:
        kind = self._kinds[mention.kind]
        return (
            self._admits_part(kind, {kind.key: mention.key})
            if kind.key
            else self._admits_name(kind, mention.key)
        )

    def _admits_name(self, kind: GuardedKind, key: Any) -> bool:
        return not self._can_tell(kind, key) or self._admits(
            kind.kind, key, {kind.key: key} if kind.key else {}
        )

    def _admits_text(self, text: str) -> bool:
        self._beside.append(text)
        verdicts = []
        for kind in self._kinds.values():
            verdicts += [self._admits(kind.kind, kind.key_of(each), each) for each in kind.records_in(text)]
            for key in (
                dict.fromkeys(found[0] for found in re.finditer(kind.pattern, text)) if kind.pattern else ()
            ):
                # Other tools' prose is full of words that happen to fit a pattern.
                if is_key(key) and (kind.is_expected or self._knowledge.object(id_for(kind.kind, key))):
                    verdicts.append(self._admits_name(kind, key))
        return all(verdicts)

    def _admits(self, kind: str, key: str | int | None, fields: Fields | None) -> bool:
        id = None if key is None else self._knowledge.id_of(kind, key)
        if may_read(self._last_known if id in self._written else self._knowledge, kind, key, fields):
            return True
        if id and key is not None and self._knowledge.gave_no_answer(id):
            self._failed_look_up = named(kind, key)
        self._hidden.append((kind, key))
        return False

    def _is_given_away(self) -> bool:
        """Whether what stays names a hidden row, or says how many rows there were."""
        echoes = Echoes(self._knowledge.draft, self._args)
        keys = {str(key) for _, key in self._hidden if key is not None and not echoes.is_in_arguments(key)}
        counts = "|".join(str(before) for before, _ in self._shortened) or "1"
        count = re.compile(
            rf"{whole_word(counts)} [^\W\d]|(?i:count|total|found|results|matches)\W+(?:{counts})\b"
        )
        for text in dict.fromkeys(self._beside):
            named_here = (key for key in keys if key in text)
            if count.search(text) or any(re.search(whole_word(re.escape(key)), text) for key in named_here):
                return True
        return False


def _recounted(beside: Fields, lengths: dict[int, int]) -> Fields:
    """The fields beside a shortened list, with each count of its rows put right. Raises Unreadable for any other."""
    mended: Fields = {}
    for name, item in beside.items() if lengths else ():
        if isinstance(item, dict):
            mended[name] = item | _recounted(item, lengths)
        elif type(item) in (int, float) and _COUNT.search(name):
            if item not in lengths:
                raise Unreadable(f"it has rows that may not be read, and {name} would give them away")
            mended[name] = lengths[item]
    return mended


def _why_unreadable(knowledge: Knowledge, kind: str, key: str | int | None) -> str:
    what = f"a {kind}" if key is None else named(kind, key)
    principal = principal_of(knowledge)
    reader = "a thread that has no principal" if principal is None else f"the principal {principal!r}"
    return f"`read` ({knowledge.type_of(kind).read}) is not true of {what} for {reader}"
