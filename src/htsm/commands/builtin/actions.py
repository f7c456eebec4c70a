"""Building the core's actions from what a command was given."""

import msgspec

from htsm.core.outcome import Refusal
from htsm.errors import MessageError, UsageError
from htsm.text import brief
from htsm.wire.actions import check_action, parse_action
from htsm.wire.ids import is_id, is_name
from htsm.wire.message import Action, Fields

_STAND_IN = "HTSM_DEFAULT_TARGET"


def make_action(verb: str, target: str, fields: Fields, links: tuple[str, ...] | None = None) -> Action:
    """An action that could be written in a message, with its own copy of the fields."""
    if not is_name(verb.upper()):
        raise UsageError(f"{brief(verb, 60)!r} is not a verb. Use one word, such as UPDATE.")
    if not fields:
        return Action(verb.upper(), target)
    if links is None:
        links = tuple(name for name, value in fields.items() if isinstance(value, str) and is_id(value))
    try:
        # Check with a stand-in target, since the real one may be any words: those become a pointer.
        check_action(Action(verb.upper(), _STAND_IN, fields, tuple(links)))
    except MessageError as error:
        raise Refusal("bad_action", str(error)) from None
    return Action(verb.upper(), target, msgspec.to_builtins(fields), tuple(links))


def read_action(written: str, target: str, fields: Fields) -> Action:
    """A verb or an action line, with more fields. `target` is used where the line names none."""
    if is_name(written.upper()):
        return make_action(written, target, fields)
    try:
        line = parse_action(written, _STAND_IN)
    except MessageError as error:
        raise UsageError(f"The action cannot be read: {error}") from None
    more = make_action(line.verb, target, fields)
    if twice := line.fields.keys() & more.fields.keys():
        raise UsageError(f"{min(twice)} is set twice.")
    named = target if line.target == _STAND_IN else line.target
    return Action(line.verb, named, line.fields | more.fields, line.links + more.links)
