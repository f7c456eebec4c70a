"""Making names real: minting an object, binding a name to one, and declaring an outside one."""

from msgspec.structs import replace

from htsm.core.draft import Draft
from htsm.core.facts import OwnerOrRouteSet
from htsm.core.holds.releasing import ask_afresh, awaiting, give_meaning, vouch_for
from htsm.core.inputs import MAIN, AddSpawnedMachine, Bind, Route
from htsm.core.names import concepts, spelling
from htsm.core.names.grounding import is_self_named, lookup, refuse_lesser_handle, refuse_retired, resolve
from htsm.core.outcome import Outcome, Refusal
from htsm.core.records import Object
from htsm.core.registers import LEAST_ID_LENGTH, ROUTED_MACHINES
from htsm.core.rules import lifecycle
from htsm.environment.urls import is_url, web_url_problem, without_secrets
from htsm.remedies import Advice, Blank, Remedy, remedy
from htsm.text import brief, listed
from htsm.wire.ids import is_address, is_id, is_name, kind_of
from htsm.wire.message import Action

_ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789"
_DRAWS = 1000


def random_key(entropy: bytes) -> str:
    """One lower-case letter or digit for every two bytes."""
    return "".join(_ALPHABET[(entropy[i] << 8 | entropy[i + 1]) % 36] for i in range(0, len(entropy), 2))


def _fresh_id(draft: Draft, kind: str) -> str:
    length = max(draft.config.id_length, draft.view.get(LEAST_ID_LENGTH) or 0)
    for _ in range(_DRAWS):
        id = f"{kind}#{random_key(draft.entropy(2 * length))}"
        if not draft.spellings(id, draft.view):
            return id
    raise Refusal("ids_exhausted", f"No unused key is left for {kind}. Raise config.id_length.")


def enter_awaiting_thread(draft: Draft, name: str) -> None:
    """For an operator who named no thread: work in the one thread whose held work waits for this name."""
    threads = sorted({hold.author.thread for hold in awaiting(draft, spelling.canonical(name))})
    if len(threads) > 1:
        why = f"{name} is awaited in {len(threads)} threads: {listed(threads)}. Say which with "
        raise Refusal(
            "several_threads",
            Advice(why, Remedy(None, {}, {"thread": "THREAD"}, "--thread"), "."),
            pointers=[name],
            suggestions=threads,
        )
    if threads:
        draft.author = replace(draft.author, thread=threads[0])


def _name_object(draft: Draft, name: str, id: str) -> None:
    concepts.set_handle(draft, name, id)
    give_meaning(draft, awaiting(draft, name, draft.author.thread), name, id)


def _free_name(draft: Draft, written: str, new: bool) -> str:
    """The canonical form of a name. Refuses one that is an ID, or still a handle unless `new` is set."""
    name = spelling.canonical(written)
    if not name or len(name) > 200 or not name.isprintable():
        raise Refusal("bad_name", f"{brief(written, 80)!r} cannot be a name. Use one such as THE_CUSTOMER.")
    handle = concepts.live_name(draft, name)
    if handle and handle.bound and not draft.hides(handle.bound):
        old = draft.object(handle.bound)
        if new or (old and old.retired):
            return name
        by_mail = draft.author.role in ("trusted", "sender")
        another = "Use another name" if by_mail else Advice("Add ", remedy(None, new=True))
        advice = Advice(f"{name} is already {handle.bound}. ", another, " to make another.")
        raise Refusal("exists", advice, id=handle.bound)
    if id := resolve(draft, written):
        known = draft.visible_object(id)
        if known and is_self_named(known) and name.startswith(("THE_", "NEW_", "A_", "AN_")):
            return name
        refuse_retired(known)
        raise Refusal(
            "exists", f"{id} exists already. Use it as it is, or choose a name that is not an ID.", id=id
        )
    return name


def mint(draft: Draft, action: Action, kind: str | None = None, new: bool = False) -> Object:
    author = draft.author
    # Rules and mail cannot pass --new. So a rule always mints afresh, and so does mail that says NEW_.
    afresh = author.role == "rule" or (author.cause is not None and action.target.upper().startswith("NEW_"))
    as_written = author.role == "trusted" and is_id(action.target) and not draft.object(action.target)
    name = action.target if as_written else _free_name(draft, action.target, new or afresh)
    kind = kind or spelling.implied_kind(action.target, draft.kinds())
    if kind is None or not is_name(kind):
        why = f"No kind can be read from {kind or name}. Give one, as in "
        raise Refusal("bad_name", Advice(why, remedy(None, {"kind": Blank("CUSTOMER")}), "."))
    fields = lifecycle.initial_fields(draft, kind, action.fields)
    id = name if as_written else _fresh_id(draft, kind)
    created = draft.introduce(id, "inventory", f"minted from {name} by {author.name}")
    if not as_written:
        _name_object(draft, name, id)
    return lifecycle.record_action(draft, created, "MINT", fields)


def bind(draft: Draft, input: Bind) -> Outcome:
    if input.any_thread:
        enter_awaiting_thread(draft, input.name)
    author, notes = draft.author, list[str]()
    refuse_lesser_handle(draft, input.id)
    target = lookup(draft, input.id, notes)
    refuse_retired(target)
    if author.role == "operator" and author.thread != MAIN:
        draft.show(target.id)
        if input.name == target.id:
            give_meaning(draft, awaiting(draft, target.id, author.thread), target.id, target.id)
            return Outcome("done", f"{target.id} is shown to the thread {author.thread}.", id=target.id)
    name = _free_name(draft, input.name, new=True)
    holds = awaiting(draft, name, author.thread)
    own = [hold for hold in holds if hold.author.key == author.key]
    old = concepts.live_name(draft, name)
    theirs = old is not None and old.bound not in (None, target.id) and old.by != author.name
    if author.role == "model" and (theirs or len(own) < len(holds)):
        if not own:
            raise Refusal(
                "forbidden",
                f"Someone else relies on {name}, and a model binds names only for its own work. "
                f"Use {target.id} itself, or another name.",
            )
        give_meaning(draft, own, name, target.id)
        notes.append("That holds for your own work only: someone else's waits for the name too.")
    else:
        _name_object(draft, name, target.id)
    return Outcome("done", " ".join([f"{name} now means {target.id}.", *notes]), id=target.id)


def route(draft: Draft, input: Route) -> Outcome:
    id = input.id
    handle = concepts.live_name(draft, id)
    # Work that still waits for a name that is a handle has passed that handle over, as a rule does a model's.
    if not is_address(id) or (handle and handle.bound and not awaiting(draft, id)):
        refuse_lesser_handle(draft, id)
        id = lookup(draft, id).id
    known = draft.object(id) or draft.introduce(id, "cache", f"declared by {draft.author.name}")
    refuse_retired(known)
    draft.show(id)
    if kind_of(id) == "MACHINE":
        draft.set_register(ROUTED_MACHINES(id), True)
    vouch_for(draft, id)
    if id == input.id and not is_id(id):
        ask_afresh(draft, awaiting(draft, id), id)
    if input.path is None:
        return Outcome("done", f"{id} is known.", id=id)
    if not input.path or "\0" in input.path:
        raise Refusal("bad_path", "That is not a path. Name the folder that the mail should go to.")
    if is_url(input.path) and (problem := web_url_problem(input.path)):
        raise Refusal("bad_path", f"Mail cannot go there: {problem}.")
    draft.change(known, OwnerOrRouteSet(id, route=input.path))
    place = without_secrets(input.path) if is_url(input.path) else input.path
    return Outcome("done", f"Mail for {id} goes to {place}.", id=id)


def add_spawned_machine(draft: Draft, input: AddSpawnedMachine) -> Outcome:
    if input.any_thread:
        enter_awaiting_thread(draft, input.name)
    name = _free_name(draft, input.name, input.new)
    if draft.spellings(input.id, draft.view):
        raise Refusal("exists", f"A {kind_of(input.id)} with the ID {input.id} exists already.", id=input.id)
    created = draft.introduce(input.id, "cache", f"spawned from {name} by {draft.author.name}", input.id)
    draft.change(created, OwnerOrRouteSet(input.id, route=input.path))
    draft.show(input.id)
    _name_object(draft, name, input.id)
    return Outcome("done", f"Spawned {name} as {input.id}.", id=input.id)
