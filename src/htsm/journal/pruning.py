"""Choosing what a prune keeps, and writing it as the start of a new history.

Throughout, `cut` is the last entry to be pruned, `then` is the state just after it, and `view` is the journal
as it is now.
"""

from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from htsm.core import facts
from htsm.core.inputs import Receive
from htsm.core.mail.receiving import arrival_of
from htsm.core.records import Call, Object
from htsm.core.registers import (
    ARRIVALS,
    CALL_KEYS,
    CASCADE_SIZES,
    HOLD_ENDINGS,
    KEY_ASKED,
    LARGE_ANSWERS,
    LATEST_CALLS,
    PRUNED_READS,
    PRUNED_UNTIL,
    RETRY_KEYS,
)
from htsm.core.waiting import Hold, WorkHold
from htsm.environment.durations import seconds
from htsm.journal import snapshot
from htsm.journal.entry import JournalEntry, encode
from htsm.journal.queries import Queries
from htsm.wire.ids import find_ids, is_id

_KEYS = (RETRY_KEYS, CALL_KEYS, KEY_ASKED, LATEST_CALLS, ARRIVALS, CASCADE_SIZES, HOLD_ENDINGS, LARGE_ANSWERS)


class Dropped(Struct):
    entries: int = 0
    mail: int = 0
    sent: int = 0
    objects: int = 0
    keys: int = 0


def last_before(view: Queries, time: float) -> int:
    """Where to cut: just before the first entry made at or after `time`.

    If the clock was ever set back, old times can follow new ones. Stopping at the first keeps every new entry.
    """
    sql = f"SELECT n FROM {view.entries_after(0)} WHERE n > ? AND at >= ? ORDER BY n LIMIT 1"
    row = view.db.execute(sql, (view.pruned_until(), time)).fetchone()
    return int(row[0]) - 1 if row else view.head


def forgettable(view: Queries, then: Queries, cut: int, now: float) -> set[str]:
    """The cached objects that nothing has mentioned since the cut, and that nothing in the state points to."""
    idle = {
        known.id
        for known in then.objects(memory="cache")
        if is_id(known.id) and not known.retired and not known.route
    }

    def keep(value: object) -> None:
        # In JSON a line break is written \n, and its letter would hide an ID that comes straight after it.
        text = encode(value).decode("utf-8")
        idle.difference_update(find_ids(text.replace("\\n", " ").replace("\\t", " ")))

    keep(then.environment)
    oldest_live = now - seconds(view.environment.config.concept_ttl)
    for known in then.objects():
        keep((known.fields, known.owner))
    for fact in snapshot.facts_in(then, "names", "holds", "effects", "sent"):
        if isinstance(fact, facts.NameStored):
            keep(fact.name.bound if fact.name.used >= oldest_live else None)
        elif not isinstance(fact, facts.MailCompiled) or fact.sent.state == "awaited":
            keep(fact)
    for entry in view.whole_entries(cut):
        keep((entry.author, entry.facts, entry.text))
        used = (then.name(fact.thread, fact.name) for fact in entry.facts if type(fact) is facts.NameUsed)
        idle.difference_update(name.bound for name in used if name)
    return idle


def _keys_of(hold: Hold) -> list[str | None]:
    """The registers by which a repeat of held work is recognised."""
    if not isinstance(hold, WorkHold):
        return []
    if isinstance(hold.work, Receive):
        return [arrival_of(hold.work.message).key]
    return [hold.key, *hold.more_keys]


class Survivors:
    """What remains of the history up to `cut`: a snapshot, and the few entries that are still needed.

    Only records that no later entry can need are dropped, so the later entries replay as they did before.
    """

    def __init__(
        self,
        view: Queries,
        then: Queries,
        cut: int,
        claims: Collection[str],
        forget: set[str],
        unread: bool,
        keys: bool,
    ) -> None:
        """`claims` names the files still claimed in the inbox. With `unread`, unread mail goes too.

        With `keys`, so does what is kept only to recognise a repeat.
        """
        self.dropped = Dropped()
        self._view, self._then, self._cut = view, then, cut
        self._claims, self._forget, self._drop_unread = claims, forget, unread
        self._drop_keys = keys
        self._needed_keys: set[str | None] = set()
        self._keeps_reads = view.environment.uses_calls
        self._dropped_reads: dict[str, dict[str, float]] = {}
        self._needed_mail: set[int] = set()
        self._entries_that_set_fields: set[int] = set()

    def entries(self, now: float) -> Iterator[JournalEntry]:
        """The start of the new history. `dropped` is complete once this has been read to its end."""
        for known in self._kept_objects():
            self._needed_mail.update(known.narratives)
            self._entries_that_set_fields.update(source[2] for source in known.sources.values())
        for held in snapshot.facts_in(self._then, "holds"):
            self._needed_mail.add(held.hold.entry)
            self._needed_keys.update(_keys_of(held.hold))
        for entry in self._kept_entries():
            self._needed_mail.update(
                fact.mail for fact in entry.facts if isinstance(fact, facts.NarrativeLinked)
            )
        yield from snapshot.as_entries(self._kept_state(), now)
        self.dropped.entries = self._view.db.execute(
            f"SELECT count(*) FROM {self._view.entries_after(0)} WHERE n BETWEEN 1 AND ?", (self._cut,)
        ).fetchone()[0]
        for entry in self._kept_entries():
            self.dropped.entries -= 1
            yield entry

    def _kept_objects(self) -> Iterator[Object]:
        stored = (fact.object for fact in snapshot.facts_in(self._then, "objects"))
        return (known for known in stored if known.id not in self._forget)

    def _kept_entries(self) -> Iterator[JournalEntry]:
        """The old entries that must stay, without their input and with no fact but the link to their narrative.

        /why shows the entry that set a field. An entry with an open claim keeps its file from being applied twice.
        """
        for entry in self._view.whole_entries(0, self._cut):
            claim = entry.claim if entry.claim in self._claims else None
            if claim or entry.n in self._entries_that_set_fields:
                narrated: list[facts.Fact] = [
                    fact for fact in entry.facts if type(fact) is facts.NarrativeLinked
                ]
                yield replace(entry, claim=claim, facts=narrated[:1], input=b"")

    def _kept_state(self) -> Iterator[facts.Fact]:
        for fact in snapshot.facts_in(self._then, *snapshot.SOURCES):
            if isinstance(fact, facts.ObjectAdded) and fact.object.id in self._forget:
                self.dropped.objects += 1
            elif isinstance(fact, facts.MailReceived) and not self._needs_mail(fact):
                self.dropped.mail += 1
            elif isinstance(fact, facts.MailCompiled) and not self._needs_sent(fact):
                self.dropped.sent += 1
            elif isinstance(fact, facts.CallStored):
                yield from self._kept_call(fact.call)
            elif isinstance(fact, facts.RegisterSet) and fact.key in PRUNED_READS:
                self._dropped_reads[fact.key.removeprefix(PRUNED_READS.prefix)] = fact.value
            elif isinstance(fact, facts.RegisterSet) and not self._needs_register(fact.key):
                self.dropped.keys += 1
            elif not self._points_to_forgotten(fact):
                yield fact
        for thread, tools in self._dropped_reads.items():
            yield PRUNED_READS(thread).fact(tools)
        yield PRUNED_UNTIL.fact(self._cut)

    def _kept_call(self, call: Call) -> Iterator[facts.Fact]:
        """A rule such as "only once" needs each write for good, but not its result.

        Reads stay too while any rule looks at them. Else a note stays, so that a later rule does not pass in ignorance.
        """
        if call.ids or self._keeps_reads:
            yield facts.CallStored(replace(call, result=None, parts=(), answer="none", is_pruned=True))
        else:
            tools = self._dropped_reads.setdefault(call.thread, {})
            tools[call.tool] = max(call.at, tools.get(call.tool, call.at))

    def _points_to_forgotten(self, fact: facts.Fact) -> bool:
        if isinstance(fact, facts.ObjectSeen):
            return fact.id in self._forget
        return isinstance(fact, facts.NameStored) and fact.name.bound in self._forget

    def _needs_register(self, key: str) -> bool:
        return not (self._drop_keys and any(key in family for family in _KEYS)) or key in self._needed_keys

    def _needs_mail(self, fact: facts.MailReceived) -> bool:
        return fact.mail.n in self._needed_mail or (fact.mail.unread and not self._drop_unread)

    def _needs_sent(self, fact: facts.MailCompiled) -> bool:
        return fact.sent.state == "awaited" or self._then.effect(fact.sent.id) is not None
