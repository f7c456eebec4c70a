"""Checking the journals and folders of a world that has converged against the ledger."""

from collections import Counter, defaultdict

from htsm import parse
from htsm.core.facts import EffectQueued, HoldEnded, ObjectChanged, WorkHeld
from htsm.core.inputs import Act, Receive, Send
from htsm.journal.replay import differences
from htsm.wire.compiler import compile_message
from tests.simulation.sites import AUDITOR, HOLD_TTL, REFUND_TTL, cards_of


class History:
    """One machine's journal, indexed by the tokens in it."""

    def __init__(self, site):
        self.site = site
        with site.journal.read() as view:
            found = differences(view)
            assert not found, f"replay: {site.name} differs from its replay: {found}"
            self.entries = list(view.whole_entries())
            self.objects = {known.id: known for known in view.objects()}
        self.changes = defaultdict(list)
        """For a field and its value, each entry and fact that set it in the inventory."""
        self.sent, self.arrivals = [], []
        self.holds, self.endings = {}, {}
        for entry in self.entries:
            assert entry.code != "internal", f"entry {entry.n} of {site.name}: {entry.text}"
            if entry.kind == "mail" and entry.code != "duplicate":
                self.arrivals.append(entry.input)
            for fact in entry.facts:
                self._index(entry, fact)

    def _index(self, entry, fact):
        if (
            type(fact) is ObjectChanged
            and fact.id in self.objects
            and self.objects[fact.id].memory == "inventory"
        ):
            for name in ("token", "also", "refund"):
                if name in fact.fields:
                    self.changes[name, fact.fields[name]].append((entry, fact))
        elif type(fact) is EffectQueued and not fact.effect.handler:
            data = fact.effect.text.encode()
            self.sent.append((entry, data, parse(data)))
        elif type(fact) is WorkHeld:
            work = fact.hold.work
            actions = {
                Act: lambda: work.actions,
                Send: lambda: [work.action],
                Receive: lambda: work.message.actions,
            }
            self.holds[actions[type(work)]()[0].fields.get("token")] = fact.hold
        elif type(fact) is HoldEnded:
            self.endings[fact.n] = (entry, fact.reason)


def check(world):
    histories = {site.name: History(site) for site in world.sites}
    for history in histories.values():
        _nothing_else_happened(world, history)
        _sent_mail_arrived(world, history, histories)
        _writers_kept_their_order(world, history)
        _garbage_was_set_aside(world, history.site)
    lanes = defaultdict(list)
    for intent in world.ledger.intents.values():
        history = histories[intent.site]
        if intent.verb == "refund":
            _refund_ended_once(world, intent, history, histories[history.site.next])
        elif entry := _ran_once(world, intent, history, histories):
            era = intent.era if intent.verb == "mail" else 0
            if intent.means and intent.data not in world.ledger.out_of_turn:
                lanes[intent.site, intent.author, intent.means, era].append(entry.n)
    for lane, numbers in lanes.items():
        assert numbers == sorted(numbers), f"promise 1: work overtook held work in {lane}: entries {numbers}"


def _ran_once(world, intent, history, histories):
    """The entry in which the work ran, or None if it was rightly ended instead."""
    if intent.verb == "send":
        runs = [
            (entry, message.actions[0], message)
            for entry, _, message in history.sent
            if message.actions[0].fields.get("token") == intent.token and message.narrative
            if not message.hops
        ]
    else:
        runs = [(entry, fact, None) for entry, fact in history.changes["token", intent.token]]
    hold = history.holds.get(intent.token)
    ending, reason = history.endings[hold.n] if hold else (None, "it was released")
    if reason != "it was released":
        denied = "denied" in reason and (intent.site, hold.n) in world.ledger.denied
        expired = "expired" in reason and ending.at >= hold.at + HOLD_TTL - 0.001
        assert denied or expired, f"promise 1: held work was thrown away ({reason}): {intent}"
        assert not runs and not history.changes["also", intent.token], f"promise 1: ended work ran: {intent}"
        world.faults.met["held work ended"] += 1
        return None
    promise = 3 if intent.means and not intent.link else "1 or 3"
    assert len(runs) == 1, f"promise {promise}: ran {len(runs)} times: {intent}"
    entry, action, message = runs[0]
    world.faults.met["held work released"] += hold is not None
    _meant(world, history, intent.target, intent.means, message.to if message else action.id)
    if intent.link:
        _meant(world, history, intent.link, None, action.fields["card"])
    together = [(other.n, fact.id) for other, fact in history.changes["also", intent.token]]
    assert together == [(entry.n, intent.also)] * bool(intent.also), f"promise 3: ran in part: {intent}"
    if message:
        _was_compiled(intent, message)
        if owner := world.owner_of(message.to):
            applied = histories[owner.name].changes["token", intent.token]
            assert len(applied) == 1, f"promise 3: ran {len(applied)} times: {intent}"
    return entry


def _meant(world, history, written, means, id):
    if means is None:
        minted = id in history.objects and history.objects[id].origin == f"minted from {written} by operator"
        allowed = minted or id in world.ledger.bound[history.site.name, written]
    assert id == means if means else allowed, f"promise 1: {written} was taken to mean {id}"


def _was_compiled(intent, message):
    actions = [(action.verb, action.target, action.fields) for action in message.actions]
    assert actions == [("UPDATE", message.to, {"token": intent.token})], f"promise 2: {message}"
    assert message.narrative == intent.narrative, f"promise 2: the narrative became {message.narrative!r}"
    assert (message.by == "model") == (intent.author == "model"), f"promise 2: wrong `by` in {message}"


def _nothing_else_happened(world, history):
    real = {AUDITOR, "ENVIRONMENT", "CUSTOMER#c1"}
    real.update(id for site in world.sites for id in (site.id, *site.cards))
    for id, known in history.objects.items():
        minted = known.origin.startswith("minted from")
        assert id in real or minted, f"promise 1: {id} became known in {history.site.name} ({known.origin})"
        assert not known.retired, f"promise 2: a narrative retired {id}"
    for _, token in history.changes:
        assert token in world.ledger.intents, f"promise 2 or 3: nobody wrote the token {token!r}"


def _sent_mail_arrived(world, history, histories):
    """Each message that a machine compiled reached its recipient as compiled: once, and in order."""
    queues = defaultdict(list)
    for _, data, message in history.sent:
        assert compile_message(message) == data, f"promise 2: not in the canonical form: {data!r}"
        owner = world.owner_of(message.to)
        if owner is None:
            assert data in world.ledger.collected[history.site.name], f"promise 3: never delivered: {data!r}"
            continue
        arrivals = histories[owner.name].arrivals
        assert (times := arrivals.count(data)) == 1, f"promise 3: arrived {times} times: {data!r}"
        if data not in world.ledger.out_of_turn:
            # Once the clock has been set back, the order is promised for each target alone.
            queues[message.to if world.era else owner.name].append((arrivals.index(data), message.id))
    for name, places in queues.items():
        assert places == sorted(places), f"promise 3: {history.site.name} to {name} out of order: {places}"
    compiled = {data for _, data, _ in history.sent}
    for data in world.ledger.collected[history.site.name]:
        assert data in compiled, f"promise 3: delivered, but never committed: {data!r}"


def _writers_kept_their_order(world, history):
    queues = defaultdict(list)
    for intent in world.ledger.intents.values():
        if intent.verb == "mail" and intent.site == history.site.name:
            times = history.arrivals.count(intent.data)
            assert times == 1, f"promise 3: arrived {times} times: {intent}"
            if intent.data not in world.ledger.out_of_turn:
                queues[intent.author, intent.era].append((history.arrivals.index(intent.data), intent.token))
    for writer, places in queues.items():
        assert places == sorted(places), f"promise 3: {writer} to {history.site.name} out of order: {places}"


def _garbage_was_set_aside(world, site):
    files = world.volume.files(site.rejected)
    kept = {name: file.data for name, file in files.items() if not name.endswith(".reason.txt")}
    wanted = Counter(data for name, data in world.ledger.garbage if name == site.name)
    assert Counter(kept.values()) == wanted, f"promise 3: {site.name} rejected {kept}, not {list(wanted)}"
    for name in kept:
        reason = files.get(f"{name}.reason.txt")
        assert reason and reason.data.endswith(b"\n"), f"promise 3: {name} was rejected without a reason"


def _refund_ended_once(world, intent, history, payee):
    mints = history.changes["token", intent.token]
    assert len(mints) == 1, f"promise 3: minted {len(mints)} times: {intent}"
    minted, fact = mints[0]
    refund = history.objects[fact.id]
    state, (_, at, n) = refund.fields["status"], refund.sources["status"]
    assert state != "REQUESTED", f"convergence: the timer of {refund.id} never fired"
    assert refund.version == 2, f"promise 3: {refund.id} changed {refund.version} times"
    if state == "EXPIRED":
        assert at >= minted.at + REFUND_TTL - 0.001, f"{refund.id} expired early"
    elif refund.fields["amount"] > 100:
        asked = [hold for hold, (entry, _) in history.endings.items() if entry.n == n]
        assert asked and (intent.site, asked[0]) in world.ledger.approved, f"{refund.id} was never approved"
    told = [(fact.id, fact.fields["state"]) for _, fact in payee.changes["refund", intent.token]]
    assert told == [(cards_of(payee.site.name)[0], state)], f"promise 3: {refund.id} was paid as {told}"
    keys = world.ledger.paid[intent.site, refund.id]
    assert len(keys) == (state == "PAID"), (
        f"promise 3: {refund.id} is {state}; its handler got the keys {keys}"
    )
