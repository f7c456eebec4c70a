"""Evidence: findings that change belief, one JSON object a line.

Lines are appended, and git merges two branches by keeping the lines of both. So the file may be long or out of
order, and a kill may leave a *torn* line, one that was only partly written. Apart from `read`, everything here
searches the bytes and decodes only the few lines that it needs.
"""

import codecs
import itertools
import math
import os
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from htsm.continuity.surface import PATHS, SurfaceFile
from htsm.continuity.words import terms
from htsm.errors import MessageError
from htsm.os_compat.files import sync_file, sync_folder
from htsm.wire.decoding import decode_text

_CANDIDATES = 40
"""How many of the latest lines are weighed, and as many again for each term of the subgoal."""
_TERMS = 12
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Evidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    ts: str = ""
    type: str = ""
    status: str = ""
    note: str = ""
    verified: bool = False
    """True only for what htsm saw for itself, by running a check."""
    subgoal: str | None = None
    check: str | None = None
    exit: int | None = None
    commit: str | None = None
    dirty: bool = False
    """The work tree differed from `commit`."""
    tail: str = ""

    @property
    def when(self) -> float:
        """`ts` as seconds, whatever zone its writer was in. A line without one counts as the oldest."""
        try:
            time = datetime.fromisoformat(self.ts)
        except ValueError:
            return -math.inf
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

    @property
    def closes_subgoal(self) -> bool:
        return self.type == "subgoal" and self.subgoal is not None

    @property
    def is_failed_check(self) -> bool:
        return self.verified and self.check is not None and self.status != "passed"


_DECODER = msgspec.json.Decoder(Evidence)
_TEXT_KEYS = ("ts", "type", "status", "note")


def decode(line: bytes) -> Evidence | None:
    """What a line records. If a record was appended straight after a torn one, that record is returned."""
    try:
        record = _DECODER.decode(line)
        if record.note:
            return record
    except (ValueError, RecursionError):
        pass
    text = line.decode("utf-8", "replace").strip().removesuffix(",")
    for start in (0, text.rfind('{"ts"')):
        try:
            value = msgspec.json.decode(text[start:])
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict) and value:
            try:
                record = msgspec.convert(value, Evidence)
            except msgspec.ValidationError:
                record = msgspec.convert({k: str(value[k]) for k in _TEXT_KEYS if value.get(k)}, Evidence)
            return record if record.note else structs.replace(record, note=text[start:])
    return None


class EvidenceFile(SurfaceFile):
    def __init__(self, home: Path) -> None:
        super().__init__(home, PATHS["evidence"])

    def load(self) -> "EvidenceLines":
        return EvidenceLines(self._narrow(self.data()))

    def add(self, record: Evidence) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, "a+b") as file:
                file.seek(0)
                start = file.read(2)
                if start not in _WIDE_MARKS:
                    file.seek(-1 if start else 0, os.SEEK_END)
                    torn = file.read(1) not in (b"", b"\n")
                    file.write(b"\n" * torn + msgspec.json.encode(record) + b"\n")
                    file.flush()
                    sync_file(file.fileno())
            if not start:
                sync_folder(self.path.parent)
        except OSError as error:
            raise self.failure("write", error) from error
        if start in _WIDE_MARKS:
            self.edit_data(self._narrow)
            self.add(record)

    def remove(self, doomed: Collection[tuple[int, bytes]]) -> None:
        """Remove these numbered lines, except any whose text has changed since it was read."""
        numbered = set(doomed)
        self.edit_data(
            lambda data: b"\n".join(
                line for n, line in enumerate(self._narrow(data).split(b"\n"), 1) if (n, line) not in numbered
            )
        )

    def insert(self, numbered: Iterable[tuple[int, bytes]]) -> None:
        """Put lines back at their numbers, which must rise."""
        returning = list(numbered)

        def change(data: bytes) -> bytes:
            present = iter(EvidenceLines(self._narrow(data)).lines())
            lines: list[bytes] = []
            for n, line in returning:
                lines += [*itertools.islice(present, max(0, n - 1 - len(lines))), line]
            return b"\n".join([*lines, *present, b""])

        self.edit_data(change)

    def _narrow(self, data: bytes) -> bytes:
        """The data as UTF-8, which git needs in order to merge it. A bad byte spoils only its own line."""
        if data.startswith(_WIDE_MARKS):
            return data.decode("utf-16", "replace").encode("utf-8")
        return data.removeprefix(codecs.BOM_UTF8)


class EvidenceLines:
    """The evidence file at one moment. An entry's number is its line."""

    def __init__(self, data: bytes) -> None:
        self._data = data if not data or data.endswith(b"\n") else data + b"\n"

    def __len__(self) -> int:
        return self._data.count(b"\n")

    def encoding_problems(self) -> list[str]:
        """A line that is not UTF-8 is still read, with a mark in place of each such byte. This says so."""
        try:
            decode_text(self._data)
        except MessageError as error:
            return [str(error)]
        return []

    def lines(self) -> list[bytes]:
        return self._data.split(b"\n")[:-1]

    def read(self) -> Iterator[tuple[int, Evidence | None]]:
        """Every line that is not blank, with None for one that is torn."""
        return ((n, decode(line)) for n, line in enumerate(self.lines(), 1) if line.strip())

    def latest(self, limit: int, search: str = "") -> list[tuple[int, Evidence | None]]:
        """The last lines that contain `search`, ignoring ASCII case, oldest first."""
        lines, needle = self.lines(), _encoded(search)[1:-1].lower()
        numbers = (
            n for n in range(len(lines), 0, -1) if lines[n - 1].strip() and needle in lines[n - 1].lower()
        )
        return [(n, decode(lines[n - 1])) for n in itertools.islice(numbers, limit)][::-1]

    def for_subgoal(self, subgoal: str) -> list[Evidence]:
        """What was recorded for a subgoal since it was last closed, newest first."""
        records = (record for _, record in self._holding(_encoded(subgoal)) if record.subgoal == subgoal)
        return list(itertools.takewhile(lambda record: not record.closes_subgoal, records))

    def closed_subgoals(self, limit: int) -> list[Evidence]:
        """The latest that were finished rather than abandoned, newest first."""
        records = (record for _, record in self._holding(b'"closed"') if record.closes_subgoal)
        return list(itertools.islice((record for record in records if record.status == "closed"), limit))

    def bearing_on(self, subgoal: str | None, topic: str, limit: int) -> list[Evidence]:
        """The most relevant evidence first. Rare words shared with the topic count most, then being for `subgoal`."""
        wanted = sorted(terms(topic), key=lambda term: (-len(term), term))[:_TERMS]
        lowered = self._data.lower() if wanted else b""
        found = dict(itertools.islice(self._holding(b"}"), max(limit, _CANDIDATES)))
        weights = {}
        for term in wanted:
            needle = term.encode()
            hits = dict(itertools.islice(self._holding(needle, lowered), _CANDIDATES))
            weights[term] = 1 + math.log((_CANDIDATES + 1) / (len(hits) + 1))
            found |= hits

        def worth(record: Evidence) -> float:
            own = subgoal is not None and record.subgoal == subgoal
            shared = sum(weights.get(term, 0) for term in sorted(terms(record.note)))
            return shared + own * (4 if record.verified else 1.5) + 0.5 * record.verified

        newest = [found[at] for at in sorted(found, key=lambda at: (found[at].when, at), reverse=True)]
        current = _first_of_each(self._latest_run(it) for it in _first_of_each(newest))
        return sorted((it for it in current if not it.closes_subgoal), key=worth, reverse=True)[:limit]

    def _latest_run(self, record: Evidence) -> Evidence:
        """Replace a run of a check with its latest run. An old one may match the topic better, but is out of date."""
        if not (record.verified and record.check):
            return record
        runs = itertools.islice(self._holding(b'"check":' + _encoded(record.check)), _CANDIDATES)
        return max([*(run for _, run in runs if run.verified), record], key=lambda run: run.when)

    def _holding(self, needle: bytes, haystack: bytes | None = None) -> Iterator[tuple[int, Evidence]]:
        """The records whose line holds these bytes, with their offsets, from the end backwards."""
        data = self._data
        end = len(data)
        while (at := (haystack or data).rfind(needle, 0, end)) >= 0:
            end = data.rfind(b"\n", 0, at) + 1
            if record := decode(data[end : data.index(b"\n", at)]):
                yield end, record


def describe(record: Evidence) -> str:
    """One line that says first how far the evidence can be trusted."""
    if not record.verified:
        status = f"{record.status}: " if record.status not in ("", "claimed") else ""
        return f"[claimed] {status}{record.note}"
    at = f" at {record.commit[:7]}{' with uncommitted changes' * record.dirty}" if record.commit else ""
    last = record.tail.rpartition("\n")[2]
    return f"[verified] {record.note}{at}" + (f": {last}" if last else "")


def subject(record: Evidence) -> tuple[str, str]:
    """Records with the same subject repeat or supersede one another."""
    if record.verified and record.check:
        return ("check", record.check)
    return (record.type, " ".join(record.note.casefold().split()).rstrip("."))


def _first_of_each(records: Iterable[Evidence]) -> list[Evidence]:
    first: dict[tuple[str, str], Evidence] = {}
    for record in records:
        first.setdefault(subject(record), record)
    return list(first.values())


def _encoded(text: str) -> bytes:
    return msgspec.json.encode(text)
