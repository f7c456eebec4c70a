"""Taking out of a reply whatever its thread may not read.

A hidden record takes the nearest list item round it away, so that a search is answered as if that row did not exist.
Where there is no such item, or the rest of the reply would give the row away, the whole reply is withheld.
"""

from typing import Any, NamedTuple

import msgspec

from htsm.core.calls import giveaways
from htsm.core.calls.admitting import Admission
from htsm.core.calls.echoes import Echoes
from htsm.core.calls.keys import ID_FIELD
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.mentions import Mention
from htsm.core.calls.printed import unprinted
from htsm.core.calls.recognising import (
    Unreadable,
    as_one_object,
    guarded_kinds,
    is_named_for,
)
from htsm.core.calls.spotting import Spotter, Where
from htsm.core.calls.storing import UNREADABLE, parsed, written_like
from htsm.core.calls.surroundings import Rows, Surroundings
from htsm.core.calls.tables import (
    is_nameless_row,
    names_of_columns,
    under_header,
    with_named_rows,
    with_plain_values,
)
from htsm.core.inputs import Reply
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_HIDDEN: Any = object()
_WRAPPERS = ("edges", "node", "nodes", "data", "items", "results", "rows")
_encode = msgspec.json.Encoder(order="sorted").encode


class Shown(NamedTuple):
    reply: Reply | None
    """The same object if nothing is hidden, and None if all is."""
    why: str | None = None
    """For the operator, what was hidden."""
    may_work_later: bool = False


class Sieve:
    """For one reply. `written` holds the IDs that its call named, if that is a write."""

    def __init__(
        self,
        knowledge: Knowledge,
        name: str,
        tool: Tool,
        args: Fields,
        found: list[Mention],
        written: tuple[str, ...] = (),
        is_live: bool = False,
    ) -> None:
        self._knowledge, self._tool, self._args = knowledge, tool, args
        self.admits = Admission(knowledge, written, is_live)
        self.kinds = guarded_kinds(knowledge.draft, name, tool)
        self._kinds = {each.kind: each for each in self.kinds}
        self._spotter = Spotter(knowledge, self.admits, self._kinds, tool, args, found)
        self.shortened: list[Rows] = []
        self._judged: set[int] = set()
        """The identity of each record that has passed, and of each list in all of whose rows one has."""
        self._beside: list[str] = []
        """The texts that stay, outside any record."""
        self._sifted: dict[bytes, Any] = {}
        """What became of the result and of its rows, for the parts that repeat them."""
        self._whole_objects: list[Fields] = []
        """Those that are a whole part of the reply, and have lost nothing. One may count another part's rows."""
        self._columns_of: str | None = None
        """A kind whose fields a list names, as if they were a table's columns."""
        self._has_nameless_rows = False
        self._readings: list[Any] = []
        """Kept alive, since values are remembered by their identity."""

    def shown(self, reply: Reply, inside: Any, is_list_of_one: bool) -> Shown:
        """`inside` is the result, parsed. Raises MustFetch if the answer is not yet clear."""
        if not self._kinds:
            return Shown(reply)
        try:
            result = self._sift_result(reply, inside, is_list_of_one)
            parts = tuple(self._sift(part, Where(is_data=False, is_copy=True)) for part in reply.parts)
            attached = [self._sift(part, Where(is_copy=True)) for part in reply.attached]
            for each in self._whole_objects if self.shortened else ():
                if not any(map(ID_FIELD.search, each)) and self._surroundings(0).mended("", each) != each:
                    raise Unreadable("one of its parts counts rows that may not be read")
        except (Unreadable, RecursionError) as error:
            self._knowledge.require_fetches()  # A row that awaits its look-up has counted as hidden.
            return Shown(
                None, str(error) if isinstance(error, Unreadable) else "it is nested too deep to judge"
            )
        self._knowledge.require_fetches()
        if self._columns_of and self._has_nameless_rows:
            return Shown(
                None,
                f"it seems to hold a table of {self._columns_of}, whose rows have no names. "
                "Have the tool give a list of objects",
            )
        if self.admits.failed_look_up:
            return Shown(None, f"{self.admits.failed_look_up} could not be looked up", may_work_later=True)
        if not self.admits.hidden:
            return Shown(reply)
        why = self.admits.why
        is_stuck = any(new is not old for new, old in zip(attached, reply.attached, strict=True))
        echoes = Echoes(self._knowledge.draft, self._args)
        if (
            is_stuck
            or any(each is _HIDDEN for each in (result, *parts))
            or giveaways.is_given_away(self._beside, echoes, self.admits.hidden, self.shortened)
        ):
            return Shown(None, why)
        if result is inside:
            result = reply.result
        elif isinstance(reply.result, str):
            result = written_like(reply.result, inside, result)
        return Shown(Reply(reply.ending, result, parts, reply.attached), why)

    def _sift_result(self, reply: Reply, inside: Any, is_list_of_one: bool) -> Any:
        has_copies = bool(reply.parts or reply.attached)
        if isinstance(inside, list):
            result = self._sift_list(inside, Where(), remember=has_copies)
        elif is_list_of_one and not isinstance(inside, dict):
            result = inside if all(map(self._spotter.key, self._spotter.learned_keys())) else _HIDDEN
            if result is inside and self._sift_key(inside, Where()) is not inside:
                raise Unreadable("it is a text that tells of a record which may not be read")
        else:
            result = self._sift(inside, Where())
            self._whole_objects += [inside] if isinstance(inside, dict) and result is inside else []
        if has_copies:
            self._sifted[_encode(inside)] = None if result is inside else result
        return [] if result is _HIDDEN and is_list_of_one else result

    def _sift(self, value: Any, where: Where) -> Any:
        """The same object if nothing in it is hidden."""
        if not isinstance(value, dict | list | str):
            return value
        if where.is_copy and (mark := _encode(value)) in self._sifted:
            return value if self._sifted[mark] is None else self._sifted[mark]
        if isinstance(value, dict):
            return self._sift_any_object(value, where)
        if isinstance(value, list):
            return self._sift_list(value, where)
        if value.lstrip()[:1] in ("{", "[", '"') and (inside := parsed(value)) is not value:
            sifted = self._sift(inside, where._replace(is_data=True))
            self._whole_objects += (
                [inside] if isinstance(inside, dict) and sifted is inside and not where.is_data else []
            )
            return (
                value
                if sifted is inside
                else sifted
                if sifted is _HIDDEN
                else written_like(value, inside, sifted)
            )
        if value.startswith(UNREADABLE):
            raise Unreadable(f"it holds a value that cannot be judged: {value}")
        if not where.in_record:
            self._beside.append(value)
        passed = self.admits.passed
        if not self._spotter.text(value, where):
            return _HIDDEN
        has_rows = self.admits.passed > passed or any(kind.is_expected for kind in self._kinds.values())
        if (
            has_rows
            and not where.in_record
            and giveaways.is_cut_short(value, {kind.key for kind in self._kinds.values()})
        ):
            raise Unreadable("it seems to have been cut short; have the tool give fewer rows instead")
        printed = [each for text in {value, *value.splitlines()} if (each := unprinted(text)) is not text]
        return value if self._hides_nothing(printed, where._replace(is_data=True)) else _HIDDEN

    def _hides_nothing(self, readings: list[Any], where: Where) -> bool:
        """For other forms of a value, from which no row can be put back."""
        self._readings += readings
        return all([self._sift(each, where) is each for each in readings])  # noqa: C419 - each may ask for a fetch

    def _sift_any_object(self, value: Fields, where: Where) -> Any:
        if (table := with_named_rows(value, self._is_header)) is not None:
            self._require_readable(table, where)
            return value
        if (plain := with_plain_values(value)) and self._is_header(list(plain), is_typed=True):
            return value if self._hides_nothing([plain], where) else _HIDDEN
        is_link = "uri" in value and "name" in value
        return self._sift_object(value, where._replace(is_data=True) if is_link else where)

    def _require_readable(self, table: Any, where: Where) -> None:
        if not self._hides_nothing([table], where):
            raise Unreadable(
                "it holds a table with a row that may not be read. Have the tool give a list of objects, "
                "from which that row can be dropped"
            )

    def _is_header(self, names: list[str], is_typed: bool = False) -> bool:
        kinds = [kind for kind in self._kinds.values() if kind.is_header(names) or kind.has_key_among(names)]
        return bool(kinds) and not (is_typed and any(kind.reads_types for kind in kinds))

    def _sift_list(
        self, items: list[Any], where: Where, remember: bool = False, is_row: bool = False
    ) -> list[Any]:
        if (table := under_header(items, self._is_header)) is not None:
            self._require_readable(table, where)
            return items
        self._note_if_table(items)
        if (fields := as_one_object(items)) and self._spotter.fields(fields, where) is None:
            raise Unreadable("it holds a record that may not be read, as a list of names and values")
        keys = (
            {} if where.in_record else {each.match.place: each for each in self._spotter.learned_keys(items)}
        )
        kept, dropped, unjudged, has_changed, shortened = [], [], [], False, len(self.shortened)
        for place, item in enumerate(items):
            texts, passed = len(self._beside), self.admits.passed
            sifted = (
                (self._sift_key(item, where) if self._spotter.key(keys[place]) else _HIDDEN)
                if place in keys
                else self._sift_row(item, where)
            )
            has_changed |= sifted is not item
            if remember:
                self._sifted[_encode(item)] = None if sifted is item else sifted
            if sifted is _HIDDEN:
                del self._beside[texts:]
                dropped.append(item)
            else:
                kept.append(sifted)
                unjudged += [sifted] * (self.admits.passed == passed)
        if dropped:
            self.shortened.append(Rows(len(items), len(kept), where.under))
            for row in unjudged if where.is_data and not (where.in_record or is_row) else ():
                if not giveaways.is_a_row_of_its_own(parsed(row), parsed(dropped[0])):
                    self._surroundings(shortened).mended("what stands beside them in their list", row)
        elif where.is_data and len(self.shortened) > shortened:  # As in (rows, total).
            before, after = ({str(place): item for place, item in enumerate(each)} for each in (items, kept))
            around = self._surroundings(shortened, before, after)
            kept = [
                new if new is not old else around.mended("count", old)
                for new, old in zip(kept, items, strict=True)
            ]
        result = kept if has_changed else items
        if not unjudged:
            self._judged.add(id(result))
        return result

    def _sift_key(self, key: Any, where: Where) -> Any:
        """`learn` takes any text for a key, even one that spells out whole records."""
        return key if giveaways.PLAIN_KEY.fullmatch(str(key)) else self._sift(key, where)

    def _sift_row(self, row: Any, where: Where) -> Any:
        inner = where if where.in_row else where._replace(in_row=True)
        if not isinstance(row, list):
            return self._sift(row, inner)
        sifted = self._sift(row, inner) if where.is_copy else self._sift_list(row, inner, is_row=True)
        # A row such as (order, note) goes as a whole.
        is_tuple = len(sifted) < len(row) and id(sifted) not in self._judged
        is_shown = not is_tuple and self._spotter.cells(row, where)
        return sifted if is_shown else _HIDDEN

    def _surroundings(
        self, since: int, before: Fields | None = None, after: Fields | None = None
    ) -> Surroundings:
        """With an object's fields, since a number may also count one of its lists that has kept its length."""
        whole = [
            Rows(len(item), len(item), name, is_rival=True)
            for name, item in (before or {}).items()
            if isinstance(item, list) and len((after or {}).get(name, item)) == len(item)
        ]
        return Surroundings(
            self.shortened[since:] + whole, self._args, lambda value: id(value) in self._judged
        )

    def _note_if_table(self, items: list[Any]) -> None:
        """Rows without names cannot be judged."""
        self._has_nameless_rows |= any(map(is_nameless_row, items))
        if len(names := names_of_columns(items)) > 1:
            self._columns_of = next(
                (each.kind for each in self._kinds.values() if each.is_header(names)), self._columns_of
            )

    def _sift_object(self, value: Fields, where: Where) -> Any:
        passed = self.admits.passed
        is_record = self._spotter.fields(value, where)
        is_own = self.admits.passed > passed
        if is_record is None:
            return _HIDDEN
        inner, shortened = where._replace(in_record=where.in_record or is_record), len(self.shortened)
        changed = {
            name: new
            for name, item in value.items()
            if isinstance(item, dict | list | str)
            and (new := self._sift(item, inner._replace(under=self._name_for_rows(where, name)))) is not item
        }
        if any(new is _HIDDEN for new in changed.values()):
            if is_record and is_own:  # To drop it would lose a row that the thread has a right to.
                raise Unreadable("a record that may be read holds one that may not")
            return _HIDDEN
        if is_record:
            self._judged.add(id(value))
        if not changed:
            return value
        if not is_record and any(
            self.admits.is_anothers(kind, kind.renamed(value)) for kind in self._kinds.values()
        ):
            return _HIDDEN  # As a group of rows that names their owner.
        # A record of a kind that has no `read` is nobody's own, so it may add up the rows that it has lost.
        if (
            where.is_data
            and not (where.in_record or (is_record and is_own))
            and len(self.shortened) > shortened
        ):
            around = self._surroundings(shortened, value, changed)
            changed |= {
                name: around.mended(name, item) for name, item in value.items() if name not in changed
            }
        gone = {
            name
            for name, new in changed.items()
            if type(new) is not int
            and _is_empty(new)
            and giveaways.is_group(
                self._knowledge, self._tool, self._kinds, self.admits.hidden, name, value[name]
            )
        }
        return {name: item for name, item in (value | changed).items() if name not in gone}

    def _name_for_rows(self, where: Where, name: str) -> str:
        """The rows in `orders.edges[].node` and `orders.items` are still orders."""
        is_wrapper = name in _WRAPPERS and any(is_named_for(kind, where.under) for kind in self._kinds)
        return (
            where.under
            if is_wrapper and not where.in_record and (name == "node" or not where.in_row)
            else name
        )


def _is_empty(value: Any) -> bool:
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else value in ([], 0)
