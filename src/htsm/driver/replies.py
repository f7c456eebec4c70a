"""What a sender is told. The machine writes it from what happened, so it is true whatever the model believes."""

from msgspec.structs import replace

from htsm.commands.builtin import mail as mail_commands
from htsm.commands.builtin import naming
from htsm.commands.context import Context
from htsm.commands.layout import value_text
from htsm.commands.results import Result
from htsm.core.mail.routes import is_trusted
from htsm.core.readers import Reader
from htsm.core.records import Mail, Object
from htsm.driver.answers import open_forms
from htsm.driver.examples import kinds_to_create
from htsm.driver.forms import Form
from htsm.driver.moves import Move
from htsm.driver.prompt import described
from htsm.driver.words import FILLER, holds, spoken, with_article, words_of
from htsm.environment.definition import Environment, ObjectType
from htsm.environment.expressions.templates import TemplateError, fill_text
from htsm.text import listed
from htsm.wire.ids import is_id, kind_of
from htsm.wire.message import Fields

OWN_WORDS = "own words"
"""The key in a turn's `accounts` of what the model has written itself."""
_ASKED = "asked"
"""The key which says that the machine has sent its own question."""
_SHORT = 5
"""A value of more words is the sender's own prose, and is not read back to them."""
_ECHO = 5
_NOT_DONE = {
    "unclear": "I was not sure what you meant, so I left that undone. Please say it in other words.",
    "unnamed": "I could not tell what that is about, so I did not do it. Please give its name or number.",
    "ungrounded": "I did not find the new value in your message, so I did not make that change.",
}


def question(form: Form, values: Fields) -> str:
    """Ask for what a form with these values lacks. Empty if it is complete."""
    wanted = []
    for name in form.missing(values):
        description = form.fields[name].description.rstrip(".")
        wanted.append(
            description if description.startswith("the ") else f"the {described(spoken(name), description)}"
        )
    joined = listed(wanted, "and" if form.needed else "or")
    # Only for a needed field does the driver wait for an answer.
    plea = "tell me" if form.needed else "ask again and tell me"
    return (
        f"For the {described(spoken(form.kind), _values(values))}, please {plea} {joined}." if wanted else ""
    )


def _offer(environment: Environment) -> str:
    kinds = [with_article(spoken(kind)) for kind in kinds_to_create(environment) if kind in environment.types]
    return f"You can ask me for {listed(kinds, 'or')}." if kinds else ""


def is_echo(words: str, request: str) -> bool:
    """Whether the model's words only give the request back."""
    said, asked = words_of(words), words_of(request)
    runs = (said[at : at + _ECHO + 1] for at in range(len(said) - _ECHO))
    return set(said) - FILLER <= set(asked) or any(holds(asked, run) for run in runs)


class Replies:
    """Sentences for one sender. They say nothing of an object that the sender may not see."""

    def __init__(self, context: Context, mail: Mail) -> None:
        self._environment = environment = context.runtime.environment
        is_confined = not is_trusted(environment, mail.sender)
        self._context = replace(context, reader=Reader("sender", mail.sender)) if is_confined else context
        self._mail = mail

    def whole(self, accounts: dict[str, str], was_stopped: bool) -> str:
        """The one reply to the message, from what `account` said of each move. Empty if it needs none."""
        own_words = accounts.get(OWN_WORDS, "")
        sentences = list(dict.fromkeys(text for key, text in accounts.items() if text and key != OWN_WORDS))
        sentences += ["I had to stop there, so the rest is not done."] * was_stopped
        # Thanks need no answer. Nor does a machine that nothing was done for, or the two would write for ever.
        is_silent = (
            accounts.keys() == {"thanks"}
            or _ASKED in accounts
            or kind_of(self._mail.sender) == "MACHINE"
            or self._mail.summary
        )
        if not sentences and (own_words or not is_silent):
            sentences = ["I have changed nothing."]
            if "leave" not in accounts:
                sentences.append(self._reminder() or ("" if own_words else _offer(self._environment)))
        elif sentences and (reminder := self._reminder()) not in sentences:
            sentences.append(reminder)
        return " ".join(filter(None, [*sentences, own_words]))

    def _reminder(self) -> str:
        """The question that the sender has yet to answer, if any."""
        with self._context.reading() as view:
            waiting = open_forms(view)
        asked = (
            question(Form(self._environment, it.kind, self._mail.sender), it.fields)
            for it in reversed(waiting)
        )
        return next(filter(None, asked), "")

    def _visible(self, id: str | None) -> Object | None:
        with self._context.reading() as view:
            known = view.object(id) if id else None
            return known and view.as_shown(known)

    def account(self, move: Move, result: Result) -> tuple[str, str]:
        """A sentence about one move, and the key under which a later one about the same thing replaces it."""
        command = move.command
        if isinstance(command, mail_commands.SendCommand):
            fates = {
                "done": "I have passed your message on.",
                "held": "Your message waits before it is passed on.",
            }
            return "mail", fates.get(result.outcome, "I could not pass your message on.")
        id = command.id if isinstance(command, naming.DoCommand) else getattr(result, "id", None)
        known = self._visible(id)
        if result.code == "confirm":
            return _ASKED, ""
        if result.ok:
            if known is None:
                return "done", "That is done." if move.sort in ("do", "set", "create", "answer") else ""
            if move.sort == "set" and isinstance(command, naming.DoCommand):
                return (
                    f"set {known.id}",
                    f"I have changed the {listed(map(spoken, command.fields))}. {self._plainly(known)}",
                )
            return known.id, self.state(known)
        return f"{result.code} {id}", self._why_not(move, result, known)

    def _why_not(self, move: Move, result: Result, known: Object | None) -> str:
        command = move.command
        others = list(filter(None, map(self._visible, result.suggestions)))
        if result.code == "exists" and others:
            return f"I have that already, so I made no other. {self.state(others[0])}"
        if result.code == "ambiguous":
            names = [self._name(each) for each in others if self._is_theirs(each)]
            choices = f": {listed(names, 'or')}" if len(names) > 1 else ""
            return f"Which do you mean{choices}? I have not changed any."
        if result.pointers:
            return "I cannot find what you named, so that is not done."
        if result.code == "unclear" and len(move.line.split()) <= _SHORT:
            return f"I was not sure that you meant “{move.line}”, so that is not done. Please say it again."
        if result.code in ("repeated", *_NOT_DONE):
            return _NOT_DONE.get(result.code or "", "")
        verb = command.verb if isinstance(command, naming.DoCommand) else "RECORD"
        what = f"{spoken(verb)} {self._name(known) if known else 'that'}"
        if result.outcome == "held":
            awaited = "approval" if "approval" in (result.code or "") else "someone to look at it"
            return f"Your request to {what} waits for {awaited}."
        if known is None:
            return f"I could not {what}."
        # Only a rule's `else` is meant for its author. Other refusals speak of guards and roles.
        rules = self._declared(known).leaving.get(str(known.fields.get("status")), {}).get(verb, ())
        if result.code == "guard" and any(rule.otherwise for rule in rules):
            return f"I could not {what}. " + result.text.rpartition(f" {known.id} is ")[0]
        if (status := known.fields.get("status")) and not rules:
            return f"I could not {what}, which is {spoken(str(status))}."
        return f"I could not {what}: the rules do not allow it."

    def _declared(self, known: Object) -> ObjectType:
        return self._environment.types.get(kind_of(known.id)) or ObjectType()

    def state(self, known: Object) -> str:
        """The type's `reply` if it has one that can be filled, else a plain sentence."""
        template = _template(self._declared(known), str(known.fields.get("status")))
        if known.retired or not self._is_theirs(known):
            return self._plainly(known)
        try:
            return fill_text(template, {"self": known.fields | {"id": known.id}}) or self._plainly(known)
        except TemplateError:
            return self._plainly(known)

    def _plainly(self, known: Object) -> str:
        status = "retired" if known.retired else spoken(str(known.fields.get("status", "on record")))
        name = self._name(known)
        return f"{name[0].upper()}{name[1:]} is {status}."

    def _name(self, known: Object) -> str:
        values = _values(known.fields) or known.id if self._is_theirs(known) else ""
        return f"the {described(spoken(kind_of(known.id)), values)}"

    def _is_theirs(self, known: Object) -> bool:
        """Whether its values may be read back. Where no `read` hides anything, a stranger could name any object."""
        environment, sender = self._environment, self._mail.sender
        is_guarded = environment.config.read == "own" or kind_of(known.id) in environment.read_guards
        if is_guarded or is_trusted(environment, sender) or sender in known.fields.values():
            return True
        with self._context.reading() as view:
            first = view.entry(known.entry)
        return first is not None and first.thread == self._mail.thread


def _template(declared: ObjectType, state: str) -> str:
    """A single template tells of one that was made as asked, so it is true only in the state that this leads to."""
    if isinstance(declared.reply, dict):
        return declared.reply.get(state, "")
    rules = declared.leaving.get(declared.initial or "", {}).get(declared.then, ())
    states = {rule.to or declared.initial for rule in rules} or {declared.initial}
    return declared.reply if declared.initial is None or state in states else ""


def _values(fields: Fields) -> str:
    texts = {name: value if isinstance(value, str) else value_text(value) for name, value in fields.items()}
    short = [
        f"{spoken(name)}: {text}"
        for name, text in texts.items()
        if name != "status" and not is_id(text) and len(text.split()) <= _SHORT and len(text) <= 60
    ]
    return ", ".join(short[:6])
