"""Everything that can be put to a machine, and who puts it.

An input is stored under its `tag`, which is also the kind of its entry, and retry keys hold a digest of its
fields. So neither a tag nor the name of a field ever changes, and a new field needs a default.
"""

from typing import Any, Literal

from msgspec import Struct

from htsm.environment.definition import Environment
from htsm.wire.ids import matches
from htsm.wire.message import Action, Fields, Message

MAIN = "main"
"""The thread of commands and of trusted mail, unless they name another."""

Role = Literal["operator", "trusted", "sender", "model", "rule"]


class Cause(Struct, frozen=True, omit_defaults=True, gc=False):
    """The message that a step stems from, and where it stands in its cascade. `Message` explains the fields."""

    sender: str
    id: str | None = None
    hops: int = 0
    root: str | None = None
    trail: tuple[str, ...] = ()


class Supplied(Struct, frozen=True):
    """A name in a rule's step that a lesser role wrote as text, with who did so, where and in which entry."""

    text: str
    by: str
    role: Role
    thread: str
    entry: int


class Author(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    role: Role
    thread: str = MAIN
    by_model: bool = False
    """The work stems from another machine's model, and gains no trust here."""
    cause: Cause | None = None
    session: str | None = None
    """See `core.sessions`."""
    about: str | None = None
    """For a rule, the object whose change set it off."""
    supplied: tuple[Supplied, ...] = ()
    """For a rule, the names in its step that it did not choose itself."""

    @property
    def key(self) -> str:
        """Who this is for held work and retry keys. Models and rules count per thread, so none stalls another."""
        if self.role in ("model", "rule"):
            key = f"{self.role}/{self.thread}"
        else:
            key = f"{self.name}/model" if self.by_model else self.name
        return key if self.session is None else f"{key}\n{self.session}"

    @property
    def is_model(self) -> bool:
        """Whether a model wrote the work, here or in another machine."""
        return self.role == "model" or (self.by_model and self.role != "rule")

    def may_have_invented(self, name: str) -> bool:
        """Whether an unknown ID in the work may be a guess, so that a later object with that ID is not meant."""
        return self.is_model or any(each.text == name for each in self.supplied)

    def fits(self, allowed: tuple[str, ...] | None) -> bool:
        """Whether a rule's list of roles and ID patterns admits this author."""
        if allowed is None or self.role in allowed:
            return True
        by_mail = self.role in ("trusted", "sender") and not self.by_model
        return by_mail and any(matches(pattern, self.name) for pattern in allowed)


LESSER = ("model", "sender")
"""The roles whose choices nobody else's work follows unasked."""
OPERATOR = Author("operator", "operator")
MACHINE = Author("machine", "rule")


class _Input(Struct, frozen=True, omit_defaults=True, tag_field="input", gc=False):
    pass


class Act(_Input, frozen=True, tag="act"):
    """Actions on the inventory."""

    actions: tuple[Action, ...]
    then: tuple["Send", ...] = ()
    """A rule's mail that names what these actions mint, and so goes only once they have run."""
    by: str = ""
    """For the verb that follows a denial, the name that the operator gave with that."""


class Mint(_Input, frozen=True, tag="mint"):
    """Make a new object from the name that is the action's target."""

    action: Action
    kind: str | None = None
    new: bool = False
    any_thread: bool = False
    """Mint it in whichever thread has work waiting for the name, rather than in the author's own."""


class Send(_Input, frozen=True, tag="send"):
    """Compile a message and queue it for delivery."""

    to: str
    action: Action | None = None
    narrative: str = ""
    reply_to: str | None = None
    declared: bool = False
    """The environment file spells out `to`, so it is real even if nothing has been heard of it."""


class Receive(_Input, frozen=True, tag="receive"):
    """Doing what a message asks."""

    message: Message


Work = Act | Mint | Send | Receive
"""The inputs that can be held."""


class Arrive(_Input, frozen=True, tag="arrive"):
    """A message has arrived. The other fields follow from it alone; `receiving.arrive` works them out."""

    message: Message
    key: str
    """Of its register in `ARRIVALS`. Like `digest`, it is empty if the message has no `id`."""
    digest: str
    summary: str
    is_notice: bool
    may_have_concepts: bool


class Bind(_Input, frozen=True, tag="bind"):
    """Make a name the handle of a known object."""

    name: str
    id: str
    any_thread: bool = False


class Route(_Input, frozen=True, tag="route"):
    """Declare an outside object, and perhaps the folder for its mail."""

    id: str
    path: str | None = None


class AddSpawnedMachine(_Input, frozen=True, tag="adopt"):
    """A name becomes the handle of a new machine, reached at `path`."""

    name: str
    id: str
    path: str
    new: bool = False
    any_thread: bool = False


class AddConcept(_Input, frozen=True, tag="conceive"):
    """Remember a name that means no object yet."""

    term: str


class Approve(_Input, frozen=True, tag="approve"):
    """Run the held work with this number, which waits for approval."""

    n: int
    by: str = ""
    """The name that the operator gave as their own."""
    edit: Fields = {}
    """For a tool call, other values for its arguments."""
    always: bool = False
    """For a tool call, it also approves later ones on the same objects in that thread."""


class Revoke(_Input, frozen=True, tag="revoke"):
    """End the standing approval with this number."""

    n: int
    by: str = ""


class Confirm(_Input, frozen=True, tag="confirm"):
    """The principal of the author's thread has answered the question with this number."""

    n: int
    yes: bool
    goes_on: bool = False
    """Their message says more than that, and will get an answer of its own."""


class Hear(_Input, frozen=True, tag="hear"):
    """The principal of the author's thread has said this."""

    text: str


class Deny(_Input, frozen=True, tag="deny"):
    """End the held work, or give up the failed effect, with this number."""

    n: int
    reason: str = ""
    by: str = ""


class RetryEffect(_Input, frozen=True, tag="retry"):
    """Make the failed delivery or handler call with this number due now."""

    n: int


class ReleaseHold(_Input, frozen=True, tag="release"):
    """Try held work again, now that something it waited for has happened."""

    n: int


class DropHold(_Input, frozen=True, tag="drop"):
    """End held work without running it."""

    n: int
    code: str
    reason: str


class FireDeadline(_Input, frozen=True, tag="due"):
    """A timer, or the expiry of held work, has fallen due. `core.deadlines` makes the key."""

    key: str


class EffectAttempt(Struct, frozen=True, omit_defaults=True):
    """How one effect went."""

    key: str
    error: str | None = None
    path: str | None = None
    died: bool = False
    """Its process ended during the attempt, which need not be the effect's fault."""


class RecordAttempts(_Input, frozen=True, tag="settle"):
    """Deliveries or handler calls have been tried. Finish those that worked, and postpone the rest."""

    attempts: tuple[EffectAttempt, ...]


class MarkRead(_Input, frozen=True, tag="read"):
    """The mail with these numbers has been read, in a listing of one thread or of all."""

    mail: tuple[int, ...]
    thread: str | None = None


class Configure(_Input, frozen=True, tag="configure"):
    """Put an environment in force. `source` is the fingerprint of its file."""

    id: str
    environment: Environment
    source: str = ""
    is_upgrade: bool = False
    """An earlier release stored the rules in force, and may have filed its writes under fewer objects."""


class Subscribe(_Input, frozen=True, tag="subscribe"):
    """Name a handler durably. Without a verb, forget it and its waiting calls."""

    name: str
    verb: str | None = None
    kind: str | None = None
    state: str | None = None


class Announce(_Input, frozen=True, tag="announce"):
    """Something has begun to wait for the operator. `kind` and `n` are as in /pending."""

    kind: str
    summary: str
    n: int | None = None
    thread: str = MAIN


class StopCascade(_Input, frozen=True, tag="halt"):
    """Rules or mail have set each other off too often. This tells the operator so."""

    reason: str


class AddEntry(_Input, frozen=True, tag="record"):
    """An entry of its own `kind`, for something that happened outside the core. It may set registers."""

    kind: str
    text: str
    registers: dict[str, Any] = {}
    """From `Register.to`."""
    data: Any = None
    outcome: Literal["done", "refused", "failed"] = "done"


class LookedUp(Struct, frozen=True, array_like=True):
    """How the gate's look-up of one object went, for one call."""

    head: int | None = None
    """The newest entry when it began. None if it gave no record."""
    is_absent: bool = False
    """The tool answered that there is none, rather than failing to answer."""
    key: str | int | None = None
    """The key that the tool gave, if that is not the one that it was asked for."""
    is_outage: bool = False
    """It failed in a way that says nothing of what exists, such as a time-out."""


LookUps = dict[str, LookedUp]
"""By the ID that was asked for."""


class Unvalidated(Struct, frozen=True):
    """What tells calls apart whose validation may generate values."""

    written: Fields
    """The arguments as they came."""
    meant: Fields
    """The validated values of just the fields that the model chose."""
    values: Literal["first", "shown", "afresh"] = "first"
    """What validation works out: its first values, those of the call's request, or new ones since that has ended."""
    has_other_state: bool = False
    """An object among the arguments keeps more than its fields, so two calls that seem equal may not be."""


class BeginCall(_Input, frozen=True, tag="call"):
    """A model calls one of the user's own tools. `core.calls` explains this input and those that follow."""

    tool: str
    args: Fields
    key: str | None = None
    bad_arguments: str | None = None
    """Why the arguments do not fit the tool."""
    can_run: bool = True
    schema: Fields | None = None
    """The JSON Schema of the tool's arguments."""
    runner: str = ""
    """A write's lease, as the name of the beacon that its process keeps lit."""
    lease: float | None = None
    """Or its lease in seconds."""
    looked_up: LookUps | None = {}
    """None for a replay, which can look nothing up. That counts only in the mode `observe`."""
    has_waited: bool = False
    """It has waited long enough for another write, and is to be refused if that is still running."""
    only_asks: bool = False
    """It only makes its request for approval, if it needs one, and is not to run yet."""
    only_grounds: bool = False
    """It is not to run, and is refused only if it names an object that the thread may not read."""
    inside: tuple[int, ...] = ()
    """The writes whose tools are making this call. Their locks do not hold it up, unless it is one of them again."""
    before: Unvalidated | None = None
    """Set if validation has changed the arguments."""
    context: Fields = {}
    outer_threads: tuple[str, ...] = ()
    """Those of the calls whose tools are making this one, if they are not its own."""
    edit_of: str = ""
    """If it has the operator's values in place of the model's, the digest of the model's call."""


Ending = Literal["returned", "error", "rejected", "not_begun", "asked", "deferred", "crashed"]


class Reply(Struct, frozen=True):
    """What came back from a tool, as its adapter saw it. `core.calls.failures` says what that means.

    returned    an ordinary result, or a handoff
    error       something flagged as an error, with no word on whether anything happened
    rejected    the tool's author says that nothing happened
    not_begun   the call never reached the tool's own code
    asked       the tool has stopped to ask a person something, and will be called again
    deferred    the result will come later
    crashed     an exception, a time-out, a cancellation or a lost connection
    """

    ending: Ending
    result: Any
    """What paths and guards read."""
    parts: tuple[Any, ...] = ()
    """Everything else that would reach the model or the application. Rows can be dropped from these too."""
    attached: tuple[Any, ...] = ()
    """The same, where no row can be dropped."""


class Start(Struct, frozen=True, array_like=True):
    """The moment at which a tool was let run."""

    at: float
    head: int
    """The newest entry."""
    call: int | None = None
    """The number of a write."""
    mark: str = ""
    """A write's digest, or a read's own random mark."""
    counted: int = 0
    """For a read that limits or rules count, the entry that let it through."""


class EndCall(_Input, frozen=True, tag="result"):
    """A tool has ended."""

    tool: str
    args: Fields
    reply: Reply
    start: Start
    looked_up: LookUps | None = {}
    is_stored: bool = False
    """This very reply has been stored, and only waited for look-ups to be shown."""
    keep_ticket: tuple[str, str] | None = None
    """For a deferred reply, the call's id and the ticket with which its result is to be brought."""
    context: Fields = {}
    schema: Fields | None = None


class EndFetch(_Input, frozen=True, tag="fetch"):
    """The gate's own look-up of an object has ended. `named` says that the model wrote its key."""

    tool: str
    args: Fields
    reply: Reply
    start: Start
    id: str
    key: str | int
    named: bool


class AbandonCall(_Input, frozen=True, tag="abandon"):
    """Nobody waits for the write with this number any more."""

    call: int
    gave_up: str | None = None
    """Why its caller has given up, while it may still be running. None if its lease has ended."""
    is_cancelled: bool = False
    """Nobody will learn when it ends, so it keeps its locks for `config.tools.patience`."""
    mark: str | None = None
    """That of the caller's ticket."""


class RenewLease(_Input, frozen=True, tag="renew"):
    """The write with this number, whose lease is in seconds, is still running."""

    call: int
    seconds: float
    mark: str | None = None


class ResolveCall(_Input, frozen=True, tag="resolve"):
    """The operator says how the write that is pending with this number ended."""

    n: int
    happened: bool
    by: str = ""


class NotePause(_Input, frozen=True, tag="pause"):
    """A framework has paused its run at the call with this id, to show a person the request `n`.

    With 0 it is for the tool's own question, and an earlier answer under this id was for another call.
    """

    key: str
    n: int
    mark: str
    turn: str = ""
    approves_edit: bool = False
    """The request is that of the call as a person has just edited it. It is approved, and the run does not pause."""
    inside: tuple[str, ...] = ()
    """The keys of the calls that this one runs inside."""


class AnswerPause(_Input, frozen=True, tag="resume"):
    """That person has approved or rejected it."""

    key: str
    approved: bool
    edit: str = ""
    """The mark of the call that they want in its place."""
    withdraws: bool = False
    """Nobody has answered. The call has changed or ended, and what was granted for it goes too."""
    own_question: str = ""
    """For a no, the mark to keep it under if the question was the tool's own, and the gate had made no request."""


class SetPrincipal(_Input, frozen=True, tag="principal"):
    """Say whom the author's thread is a conversation with."""

    principal: str


Input = (
    Act | Mint | Send | Arrive | Bind | Route | AddSpawnedMachine | AddConcept | Approve | Deny | RetryEffect
    | ReleaseHold | DropHold | FireDeadline | RecordAttempts | MarkRead | Configure | Subscribe | StopCascade
    | AddEntry | BeginCall | EndCall | EndFetch | AbandonCall | ResolveCall | NotePause | AnswerPause
    | SetPrincipal | Announce | Revoke | Confirm | Hear | RenewLease
)  # fmt: skip


class Origin(Struct, frozen=True, omit_defaults=True, gc=False):
    """The message, keyed command, held work or timer that a step stems from. `core.origins` explains it."""

    at: float | None
    """None for what stems from a message or a command, which has another time when it comes again."""
    mark: str
    states: tuple[str, ...] = ()
    """The kinds and states whose timers it has passed through."""
    rank: int = 0
    """It orders the ids of origins that have the same time."""
    last_number: int = 0
    """The last number of /pending when it began to run."""
    is_own: bool = False
    """The step is that very work, rather than one that follows from it."""


class Request(Struct, frozen=True, gc=False):
    author: Author
    input: Input
    key: str | None = None
    """The same author's second request with this key repeats the first one's answer and does nothing."""
    tie: Literal["transition", "optional"] | None = None
    """For a rule's step: it stands or falls with the `transition` that caused it, or need not wait if refused."""
    origin: Origin | None = None
