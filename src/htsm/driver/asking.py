"""Getting one valid step out of a model, within the budget of its context."""

import random
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from htsm.commands.context import Context
from htsm.core.records import Mail
from htsm.core.turns import TurnProgress
from htsm.driver import memory, prompt
from htsm.driver.candidates import MOST_CANDIDATES, Candidate, Candidates, phrases
from htsm.driver.choices import Choices, ChosenStep, Form, Reply, action_verb, vocabulary
from htsm.driver.examples import Example, examples
from htsm.driver.protocol import BadReply, ChatMessage, Model, Overflow
from htsm.environment.definition import Environment
from htsm.remedies import Advice, one_of, remedy
from htsm.wire.ids import kind_of

_NAMING_FORMS = ("do", "set", "show", "tell", "create")
_EXAMPLES_STEP = 256
"""The room for examples changes in steps this large, so that the server's cache of them mostly holds."""
_SHUFFLE_SEED = 3


class CheckedReply(Struct, frozen=True):
    """A valid reply from the model, with the candidates that its names refer to."""

    form: Form
    reply: Reply
    candidates: Candidates
    narrowed: bool = False
    """It answers a second question, which was about one object only."""


def chosen_examples(environment: Environment, for_mail: bool, room: int) -> list[Example]:
    """The examples that fit in `room` tokens. They are shuffled, or a small model would copy their order."""
    chosen = prompt.fitting(environment, examples(environment, for_mail), room)
    random.Random(_SHUFFLE_SEED).shuffle(chosen)
    return chosen


class StepPrompt:
    """The prompt and the choices for one step, from the state as it is now."""

    def __init__(
        self, context: Context, request: str, mail: Mail | None, progress: TurnProgress, budget: int
    ) -> None:
        self._context, self._request, self._progress = context, request, progress
        self.reply_tokens = budget // 8
        packet = memory.packet(context, budget // 5)
        self._touched = touched = [id for taken in reversed(progress.last[-4:]) for id in taken.ids]
        with context.reading() as view:
            self._environment = environment = view.environment
            first = [*([mail.sender] if mail else []), *touched[: MOST_CANDIDATES // 2]]
            self.candidates = Candidates(view, request, first, max(4, min(MOST_CANDIDATES, budget // 128)))
        known = self.candidates.get(mail.sender) if mail else None
        sender = known.handle if known else mail.sender if mail else None
        opening = prompt.opening(environment)
        rest = [
            *prompt.state(packet, self.candidates),
            *prompt.work(request, sender, progress, budget // 4),
        ]
        room = budget - self.reply_tokens - prompt.size([opening, *rest])
        self.crowded = room < budget // 4
        """The prompt is near its budget: little is left for examples."""
        self.fits = room >= 0
        self.examples = chosen = chosen_examples(
            environment, mail is not None, min(budget // 2, room - room % _EXAMPLES_STEP)
        )
        self.messages = [
            opening,
            *(said for each in chosen for said in prompt.shown(environment, each)),
            *rest,
        ]

    def ask(self, client: Model, closing: str, report: Callable[[str], None]) -> CheckedReply:
        """Ask for the step, and again if the answer is doubtful. With a `closing` note, the model may only reply."""
        if not self.fits:
            shrink = one_of(remedy("audit"), remedy("cut"), last="and")
            raise Overflow(
                Advice("The prompt does not fit config.model.context. Raise it, or ", shrink, " the map.")
            )
        messages = prompt.with_note(self.messages, closing)
        form, reply = self._ask_until_valid(client, messages, self._choices(bool(closing)), report)
        doubted = self._object_in_doubt(form, reply)
        if doubted is None:
            return CheckedReply(form, reply, self.candidates)
        choices = Choices(self._environment)
        # Offer UPDATE only if the model was editing. One that wrote to a thing that takes no mail meant a verb.
        editing = form in ("set", "create")
        choices.acting([replace(doubted, verbs=tuple(v for v in doubted.verbs if editing or v != "UPDATE"))])
        if doubted.takes_mail:
            choices.sending([doubted])
        choices.replying()
        note = f"({doubted.handle} is a known {kind_of(doubted.id).lower()}.)"
        form, reply = self._ask_until_valid(client, prompt.with_note(messages, note), choices, report)
        return CheckedReply(form, reply, self.candidates, narrowed=True)

    def _choices(self, closing: bool) -> Choices:
        candidates, author = self.candidates, self._context.author
        choices = Choices(
            self._environment, phrases(self._request, candidates.kinds, vocabulary(self._environment))
        )
        last = self._progress.last_step
        held = last if last and last.outcome == "held" else None
        # If the step that was to be the last is held, the model may only mint or bind its name, or reply.
        only_unblocking = held is not None and not held.more
        if not closing and not only_unblocking:
            choices.acting(candidates.all)
            choices.sending(candidates.all)
            if not candidates.complete:
                choices.searching()
            # The surfaces are shared, so what an outsider's mail says must not be written on them.
            if self._context.reader.keeps_surfaces:
                choices.remembering()
        if not closing and (not only_unblocking or (held and held.pointers)):
            choices.creating(author, {kind_of(each.id) for each in candidates.all if each.owned})
        if not closing and held and held.pointers:
            choices.binding([each.handle for each in candidates.all if each.id in held.ids])
        choices.replying()
        return choices

    def _object_in_doubt(self, form: Form, reply: Reply) -> Candidate | None:
        """The one object to ask about again, if the reply is doubtful.

        A reply is doubtful if it gives only part of an object's name, creates an object that exists, or uses a
        verb that does not suit the object. A verb that the object allows in some other state is let through for
        the machine to refuse, because a second question would push the model into a different verb.
        """
        if form not in _NAMING_FORMS:
            return None
        with self._context.reading() as view:
            id = self.candidates.bind(view, reply.step.name)
        if form == "create":
            existing = self.candidates.get(id)
            return existing if existing and existing.id not in self._touched else None
        partial_matches = [] if id else self.candidates.partial_matches(reply.step.name)
        about = partial_matches[0] if len(partial_matches) == 1 else self.candidates.get(id)
        if about is None:
            return None
        verb = action_verb(form, reply.step)
        if form in ("do", "set") and verb not in about.verbs:
            declared = self._environment.types.get(kind_of(about.id)) if about.owned else None
            in_lifecycle = declared and verb in ("UPDATE", *(rule.on for rule in declared.transitions))
            return None if in_lifecycle and not self._invents_value(reply.step) else about
        return about if partial_matches or (form == "tell" and not about.takes_mail) else None

    def _invents_value(self, step: ChosenStep) -> bool:
        """Whether this is an edit to a value that the request does not give."""
        return bool(step.field) and str(step.value).lower() not in self._request.lower()

    def _ask_until_valid(
        self, client: Model, messages: list[ChatMessage], choices: Choices, report: Callable[[str], None]
    ) -> tuple[Form, Reply]:
        note, retries = "", self._environment.config.model.retries
        while True:
            try:
                asked = prompt.with_note(messages, note)
                return choices.read(client.choose(asked, choices.schema, self.reply_tokens))
            except BadReply as error:
                if retries <= 0:
                    raise
                retries -= 1
                report(f"{error} Asking again.")
                note = f"(Your last answer was not used. {error} Answer with one short JSON step.)"
