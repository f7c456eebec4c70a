"""The one view through which commands and front ends read a machine. It knows who is reading.

Beneath it, `core.view.View` is what a decision may ask of the whole state, `journal.state.State` answers that
from SQLite, and `journal.queries.Queries` adds the listings. None of those three hides anything.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal

import msgspec
from msgspec.structs import replace

from htsm.core import deadlines
from htsm.core.calls.keys import id_for, subject_for
from htsm.core.draft import Draft
from htsm.core.facts import NarrativeLinked
from htsm.core.holds import denials, explaining, waits
from htsm.core.inputs import Author, BeginCall
from htsm.core.names import concepts, grounding
from htsm.core.names.authority import may_move
from htsm.core.names.spelling import canonical
from htsm.core.outcome import Outcome
from htsm.core.phases import READY, WORKING
from htsm.core.readers import Reader, ReaderView
from htsm.core.records import Call, CallRequest, Effect, Mail, Name, Object, Phase, SentMail
from htsm.core.registers import (
    BROKEN_FILE,
    CALL_REQUESTS,
    HOLD_ENDINGS,
    PRUNED_UNTIL,
    BrokenFile,
    Register,
    StandingApproval,
    T,
    thread_of_request,
)
from htsm.core.rehearsal import Rehearsal, rehearse
from htsm.core.search import Search
from htsm.core.sessions import phase_of, read_position
from htsm.core.waiting import Hold, pointers_of, resolved_in
from htsm.environment.definition import Environment
from htsm.environment.durations import seconds
from htsm.environment.urls import is_url, without_secrets
from htsm.journal import threads, words
from htsm.journal.entry import JournalEntry
from htsm.journal.queries import Queries
from htsm.mailbox.rejected import Rejected
from htsm.runtime.runtime import Runtime
from htsm.wire.ids import is_id, is_name

COUNTED = 1000
"""Where the journal keeps no running total, counting stops here."""
_REQUESTS = 50


def may_be_signed(entry: JournalEntry) -> bool:
    """Whether it is a decision of the operator's, or the verb that followed a denial."""
    return entry.kind in ("approve", "deny", "resolve") or (entry.kind, entry.role) == ("act", "operator")


def _name_in(entry: JournalEntry) -> str | None:
    name: str | None = (
        msgspec.json.decode(entry.input).get("by") if may_be_signed(entry) and entry.input else None
    )
    return name


@contextlib.contextmanager
def open_view(runtime: Runtime, author: Author, reader: Reader) -> Iterator["StateView"]:
    with runtime.journal.read() as queries:
        yield StateView(runtime, queries, author, reader)


class StateView(ReaderView):
    """One consistent moment of a machine, which is valid only inside the block of `open_view`.

    A listing keeps to the reader's thread if it chose one. A record that is asked for by its number is None
    if the reader may not see it, exactly as if it did not exist. `journal.queries` describes the arguments.
    """

    def __init__(self, runtime: Runtime, queries: Queries, author: Author, reader: Reader) -> None:
        super().__init__(queries, reader)
        self._runtime, self._queries, self._thread = runtime, queries, reader.only_thread
        self.author = author
        self.now = runtime.now()
        self.head = queries.head
        self.identity = queries.identity
        self.environment = queries.environment
        self.config = queries.environment.config

    # The machine

    def get(self, register: Register[T]) -> T | None:
        return self._queries.get(register)

    @property
    def phase(self) -> Phase:
        return self.get(phase_of(self.reader.session)) or WORKING

    def environment_shown(self) -> Environment:
        """The environment without the seeds and the routes of objects that are hidden.

        A model in a conversation learns a tool's rules only in the words of their `else`.
        """
        environment = self.environment
        seeds = {id: fields for id, fields in environment.inventory.items() if not self.hides(id)}
        routes = {to: path for to, path in environment.routes.items() if "*" in to or not self.hides(to)}
        tools, limits = ({}, {}) if self.reader.is_outsider else (environment.tools, environment.limits)
        config = environment.config
        if self.reader.role != "operator":  # A URL may hold a secret.
            routes = {to: without_secrets(path) if is_url(path) else path for to, path in routes.items()}
            notify = None if any(map(is_url, config.notified)) else config.notify
            config = replace(config, notify=notify, route_tokens={})
        return replace(environment, inventory=seeds, routes=routes, tools=tools, limits=limits, config=config)

    def count_objects(self, memory: Literal["inventory", "cache"], kind: str | None = None) -> int:
        if self.restricted:
            return sum(1 for _ in islice(self.objects(memory=memory, kind=kind), COUNTED))
        counts = self._queries.counts()
        if kind is not None:
            return counts.get(f"{memory}:{kind}", 0)
        return sum(n for key, n in counts.items() if key.startswith(f"{memory}:"))

    # Names

    @cached_property
    def _draft(self) -> Draft:
        """Names are resolved by the code that a step uses, on a draft that is then thrown away."""
        return Draft(self._queries, self.author, self.now, self._runtime.entropy, self.reader)

    def resolve(self, reference: str) -> str | None:
        """The ID that an ID, a handle or a respelling means, if there is one."""
        return grounding.resolve(self._draft, self._as_id(reference))

    def lookup(self, reference: str, notes: list[str] | None = None) -> Object:
        """The object that a reference means. Raises a Refusal, with suggestions, if there is none."""
        return self.as_shown(grounding.lookup(self._draft, self._as_id(reference), notes))

    def _as_id(self, reference: str) -> str:
        """A kind and a tool's own key, such as ORDER##W23, stand for the ID under which that is cached."""
        kind, _, key = reference.partition("#")
        id = id_for(kind, key) if is_name(kind) and key.isprintable() and not is_id(reference) else reference
        return id if id != reference and self.object(id) else reference

    def name(self, name: str) -> Name | None:
        """A live name of the reader's thread, by its canonical spelling."""
        found = concepts.live_name(self._draft, name)
        return None if found and found.bound and self.hides(found.bound) else found

    @property
    def _oldest_live(self) -> float:
        return self.now - seconds(self.config.concept_ttl)

    def handles(self, limit: int) -> list[Name]:
        names = self._queries.names(self.author.thread, self._oldest_live, limit, True)
        role = self.author.role
        own = (name if may_move(role, name) else concepts.live_name(self._draft, name.name) for name in names)
        return self._shown_names(list(filter(None, own)))

    def concepts(self, limit: int) -> list[Name]:
        """The names of the reader's thread that are not bound: concepts and pointers."""
        return self._queries.names(self.author.thread, self._oldest_live, limit, False)

    def live_names(self, limit: int = -1) -> list[Name]:
        return self._shown_names(self._queries.live_names(self._oldest_live, self._thread, limit))

    def names_at(self, n: int) -> list[Name]:
        """The names that were live after entry `n`, the last used first."""
        entry = self._queries.entry(n)
        names = self._queries.names_at(n, entry.at - seconds(self.config.concept_ttl) if entry else 0.0)
        return self._shown_names([name for name in names if self._thread in (None, name.thread)])

    def _shown_names(self, names: list[Name]) -> list[Name]:
        return [name for name in names if not (name.bound and self.hides(name.bound))]

    # Objects

    def objects(
        self,
        *,
        memory: str | None = None,
        kind: str | None = None,
        search: str = "",
        before: str | None = None,
        at: int | None = None,
    ) -> Iterator[Object]:
        """With `at`, they are as they were after that entry."""
        if before and self.hides(before):
            return iter(())
        wanted = Search(search)
        found = self._queries.objects(
            memory=memory, kind=kind, clue=wanted.clue, before=before, at=at, among=self.reach()
        )
        shown: Iterator[Object] = (known for known in found if not self.hides(known.id))
        if at is not None:
            shown = filter(None, (self._queries.object_at(now.id, at) for now in shown if now.entry <= at))
        return map(self.as_shown, filter(wanted.finds_object, shown) if wanted else shown)

    def object_at(self, id: str, n: int) -> Object | None:
        then = None if self.hides(id) else self._queries.object_at(id, n)
        return then and self.as_shown(then)

    def object_changes(self, id: str, until: int) -> Iterator[tuple[int, Object | None, Object | None]]:
        return iter(()) if self.reader.is_outsider else self._queries.object_changes(id, until)

    def newest(self, kind: str, limit: int) -> list[str]:
        if self.is_open(kind):
            return super().newest(kind, limit)
        return [known.id for known in islice(self.objects(kind=kind), limit)]

    def matching(self, text: str, limit: int) -> list[Object]:
        if not self.restricted:
            return self._queries.matching(text, limit)
        # The word index ranks by how rare a word is among all objects, so these are ranked here.
        wanted = words.words_of(text)
        pool = {known.id: known for known in islice(self.objects(), COUNTED)}
        for kind in filter(self.is_open, sorted(self.kinds())):
            pool |= {
                known.id: known for word in wanted for known in self._queries.with_word(word, kind, limit)
            }
        shared = {
            id: len(words.naming_words(known.fields).intersection(wanted)) for id, known in pool.items()
        }
        ranked = sorted(filter(shared.get, pool), key=lambda id: -shared[id])
        return [pool[id] for id in ranked if not pool[id].retired][:limit]

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        if not self.restricted:
            return self._queries.ids_starting(prefix, limit)
        ids = (known.id for known in self.objects(search=prefix))
        return sorted(islice((id for id in ids if id.lower().startswith(prefix.lower())), limit))

    def timer_due(self, known: Object) -> float | None:
        return self._queries.deadline(deadlines.for_timer(known.id))

    # History

    def first_entry(self) -> int:
        return self._queries.first_entry()

    def pruned_until(self) -> int:
        """The last entry that pruning has taken, or 0."""
        return self.get(PRUNED_UNTIL) or 0

    def entry(self, n: int) -> JournalEntry | None:
        entry = self._queries.entry(n)
        if entry is None or not self.shows(entry):
            return None
        # A rule's input holds values from the object that set it off, whichever that was. A decision's
        # holds the name of the person who made it.
        is_private = self._is_others(entry.role) or (self.reader.is_outsider and _name_in(entry))
        return replace(entry, input=b"") if is_private else entry

    def decider(self, n: int) -> str | None:
        """The name that the operator gave with the decision in an entry."""
        entry = self.entry(n)
        return _name_in(entry) if entry else None

    def _is_others(self, role: str) -> bool:
        """Whether work in this role may concern objects that the reader cannot see, even in its own thread."""
        return self.restricted and role in ("rule", "operator")

    def shows(self, entry: JournalEntry) -> bool:
        hidden = self._is_others(entry.role) and self.hides_any_in(entry.text)
        return self.reader.sees_thread(entry.thread) and not hidden

    def entries(
        self,
        limit: int,
        *,
        before: int | None = None,
        after: int = 0,
        about: str | None = None,
        kinds: Sequence[str] = (),
        roles: Sequence[str] = (),
        every_thread: bool = False,
        oldest_first: bool = False,
    ) -> list[JournalEntry]:
        """With `every_thread`, the listing goes beyond the chosen thread as far as the reader may see."""
        thread = None if every_thread and not self.reader.confined else self._thread
        shown: list[JournalEntry] = []
        while len(shown) < limit and not (about and self.hides(about)):
            page = self._queries.entries(
                limit, before=before, after=after, about=about, thread=thread, kinds=kinds, roles=roles,
                oldest_first=oldest_first,
            )  # fmt: skip
            shown += filter(self.shows, page)
            if len(page) < limit:
                break
            before, after = (before, page[-1].n) if oldest_first else (page[-1].n, after)
        return shown[:limit]

    def cause(self, n: int) -> tuple[str | None, str]:
        """For the entry that set a field: its kind unless it was pruned, and the narrative that came with it."""
        entry = self._queries.entry(n)
        if entry is None:
            return None, ""
        mail = self.mail(next((fact.mail for fact in entry.facts if isinstance(fact, NarrativeLinked)), 0))
        return entry.kind, mail.narrative if mail else ""

    def held_in(self, hold: int, before: int) -> int | None:
        return self._queries.held_in(hold, before)

    def threads(self) -> list[tuple[str, int, float]]:
        return [] if self.reader.role != "operator" else threads.threads(self._queries)

    def conversation(self, thread: str) -> list[int]:
        return [] if self.reader.role != "operator" else threads.conversation(self._queries, thread)

    def last_words(self, thread: str) -> str:
        """The narrative of the last message that a thread received."""
        mail = self._queries.inbox(10, unread=False, thread=thread) if self.reader.sees_thread(thread) else []
        return next((each.narrative for each in mail if each.narrative and not each.notice), "")

    def about_calls(self, limit: int) -> list[JournalEntry]:
        return (
            [] if self.reader.role != "operator" else threads.about_calls(self._queries, self._thread, limit)
        )

    # Mail

    def mail(self, n: int) -> Mail | None:
        mail = self._queries.mail(n)
        return mail if mail and self.reader.sees_thread(mail.thread) else None

    def inbox(self, limit: int, *, unread: bool = True, after: int | None = None) -> list[Mail]:
        if unread and (position := self._read_position()) is not None:
            if after is not None:
                return self._queries.inbox(
                    limit, unread=False, thread=self._thread, after=max(after, position)
                )
            return [mail for mail in self.inbox(limit, unread=False) if mail.n > position]
        return self._queries.inbox(limit, unread=unread, thread=self._thread, after=after)

    def _read_position(self) -> int | None:
        """None for the default session. Until another has read anything, it has that one's unread mail."""
        session = self.reader.session
        return None if session is None else self.get(read_position(session, self._thread))

    def count_unread(self) -> int:
        if (position := self._read_position()) is not None:
            return self._queries.count_mail_after(position, self._thread)
        return self._queries.count_unread(self._thread)

    def sent(self, id: str) -> SentMail | None:
        sent = self._queries.sent(id)
        return sent if sent and self._shows_sent(sent) else None

    def _shows_sent(self, sent: SentMail) -> bool:
        if not self.restricted:
            return self.reader.sees_thread(sent.thread)
        hidden = self.hides(sent.to) and sent.to not in self.config.trusted
        if self._is_others(sent.author):
            hidden = (
                self.hides(sent.to) or any(map(self.hides, sent.about)) or self.hides_any_in(sent.summary)
            )
        return self.reader.sees_thread(sent.thread) and not hidden

    def sent_mail(self, limit: int, state: str | None = None) -> list[SentMail]:
        found = self._queries.sent_mail(
            max(limit, COUNTED * self.restricted), state=state, thread=self._thread
        )
        return list(islice(filter(self._shows_sent, found), limit))

    def count_sent(self, state: str) -> int:
        if self._thread is None:
            return self._queries.counts().get(f"sent:{state}", 0)
        return len(self.sent_mail(COUNTED, state))

    def delivery(self, sent: SentMail) -> Effect | None:
        """A message's place in the queue, while it is undelivered."""
        return self._queries.effect(sent.id)

    def peers(self, limit: int) -> list[tuple[str, int, int]]:
        return [row for row in self._queries.peers(limit) if not self.hides(row[0])]

    # Tool calls

    def call(self, n: int) -> Call | None:
        """Without its result, if that was withheld from its thread and the reader is a model."""
        call = self._queries.call(n)
        if call is None or not self.reader.sees_thread(call.thread):
            return None
        return (
            replace(call, result=None)
            if call.answer == "withheld" and self.reader.role != "operator"
            else call
        )

    def named_by(self, call: BeginCall) -> list[str]:
        """The IDs of the objects that a call's arguments name."""
        return [id for _, _, id in self._references(call)]

    def _references(self, call: BeginCall) -> Sequence[tuple[str, str | int, str]]:
        from htsm.core.calls import grounding as call_grounding
        from htsm.core.calls.answers import Stop
        from htsm.core.calls.knowledge import Knowledge

        tool = self.environment.entry_for(call.tool)
        try:
            return call_grounding.references(Knowledge(self._draft, None), tool, call.args) if tool else []
        except Stop:
            return []

    @cached_property
    def unused_approvals(self) -> list[tuple[str, CallRequest]]:
        """For the operator, each with its thread."""
        oldest = self.now - seconds(self.config.hold_ttl)
        requests = self._queries.family(CALL_REQUESTS) if self.reader.role == "operator" else {}
        return [
            (thread_of_request(key), each)
            for key, each in requests.items()
            if each.state == "approved" and each.at >= oldest
        ]

    def writes_before(self, call: BeginCall, digest: str, limit: int) -> list[Call]:
        """For the operator: the latest writes of a call's tool on its objects, or with its digest if it has none."""
        subjects = [subject_for(kind, key) for kind, key, _ in self._references(call)] or [digest]
        histories = (self._queries.calls_of(subject, call.tool, 0, math.inf, False) for subject in subjects)
        writes = {write.n: write for history in histories for write in islice(history, limit)}
        return [writes[n] for n in sorted(writes)[-limit:]] if self.reader.role == "operator" else []

    def latest_writes(self, limit: int) -> list[Call]:
        """Those of the reader's thread, without their results."""
        return [replace(call, result=None) for call in self._queries.latest_writes(self.author.thread, limit)]

    def counts_of_limits(self) -> Queries:
        """They are of every thread, and only the operator's commands ask for them."""
        assert self.reader.role == "operator"
        return self._queries

    def standing_approvals(self) -> list[StandingApproval]:
        return [each for each in self._queries.standing_approvals() if self.reader.sees_thread(each.thread)]

    def count_writes(self) -> int:
        return self._queries.count_writes(self.author.thread)

    # What waits

    def hold(self, n: int) -> Hold | None:
        hold = self._queries.hold(n)
        return hold if hold and self._shows_hold(hold) else None

    def _shows_hold(self, hold: Hold) -> bool:
        hidden = (
            self.restricted
            and hold.author.role not in ("model", "sender")
            and (
                any(map(self.hides, resolved_in(hold).values()))
                or self.hides_any_in(f"{hold.summary} {hold.detail}")
            )
        )
        return self.reader.sees_thread(hold.author.thread) and not hidden

    def holds(self, limit: int) -> list[Hold]:
        found = self._queries.holds(max(limit, COUNTED * self.restricted), self._thread)
        return list(islice(filter(self._shows_hold, found), limit))

    def each_hold(self) -> Iterator[Hold]:
        return filter(self._shows_hold, self._queries.each_hold(self._thread))

    def awaits(self, name: Name) -> int | None:
        """The number of the first work that waits for a name."""
        numbers = self._queries.waiting(waits.on_name_in(name.thread, name.name), limit=1)
        return next(filter(self.hold, numbers), None)

    def requests_on(self, id: str) -> list[Hold]:
        """The work that waits for approval to act on an object: the oldest, if there is very much."""
        keys = (waits.on_change(id), waits.on_change_for_rules(id))
        numbers = sorted(n for key in keys for n in self._queries.waiting(key, limit=_REQUESTS))
        holds = filter(None, map(self.hold, numbers))
        return [hold for hold in holds if hold.reason == "approval"]

    def rehearse(self, hold: Hold) -> Rehearsal:
        """What approving it would do. That may tell of any object, so only the operator is shown it."""
        return rehearse(self._queries, hold, self.now) if self.reader.role == "operator" else Rehearsal()

    def verbs_on_denial(self, hold: Hold, rehearsal: Rehearsal) -> dict[str, str]:
        return (
            denials.verbs_on_denial(self._queries, hold, rehearsal) if self.reader.role == "operator" else {}
        )

    def ending(self, n: int) -> str | None:
        """How what was pending under this number ended."""
        return self.get(HOLD_ENDINGS(n)) if self.reader.role == "operator" else None

    def count_holds(self) -> int:
        return len(self.holds(COUNTED)) if self.restricted else self._queries.count_holds(self._thread)

    def explain(self, hold: Hold) -> tuple[Outcome, Name | None]:
        """Why work waits and what this reader can do about it; and the first name that it waits for."""
        # Names and suggestions belong to the thread of the work, which need not be the reader's.
        draft = Draft(
            self._queries,
            hold.author,
            self.now,
            self._runtime.entropy,
            self.reader if self.restricted else None,
        )
        pointers = pointers_of(hold)
        name = concepts.live_name(draft, canonical(pointers[0])) if pointers else None
        return explaining.explain(draft, hold, self.reader.role, self.reader.role == "operator"), name

    def failed_effect(self, n: int) -> Effect | None:
        return self._queries.failed_effect(n) if self.reader.sees_failures else None

    def failed_effects(self, limit: int = -1) -> list[Effect]:
        return self._queries.failed_effects(limit) if self.reader.sees_failures else []

    def broken_file(self) -> BrokenFile | None:
        """Why the environment file is not in force. That may quote any part of it."""
        return self.get(BROKEN_FILE) if self.reader.sees_failures else None

    def count_pending(self) -> int:
        failed = self._queries.count_failed_effects() if self.reader.sees_failures else 0
        return self.count_holds() + failed + bool(self.broken_file())

    def count_effects(self) -> dict[str, int]:
        return {} if self.restricted else self._queries.count_effects()

    def count_running(self) -> int:
        """The writes that have begun, and have yet to end."""
        return len(self._queries.running_writes()) if self.reader.sees_failures else 0

    def waiting_sessions(self) -> list[str | None]:
        """Those whose agent has reoriented, and waits for /continue. None is the default session."""
        return self._queries.sessions_in(READY) if self.reader.role == "operator" else []

    def count_rejected(self) -> int:
        return self._runtime.inbox.count_rejected() if self.reader.sees_failures else 0

    def rejected_files(self, limit: int | None = None) -> list[Rejected]:
        return self._runtime.inbox.rejected(limit) if self.reader.sees_failures else []
