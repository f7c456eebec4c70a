"""The only parser of command text."""

import re
from typing import Any

import msgspec

from htsm.commands.results import Result
from htsm.commands.spec import Arg, Command, Spec
from htsm.commands.table import find_spec
from htsm.commands.values import JOIN_NUMBERS, choices_of, not_a_choice, takes_numbers, with_numbers_split
from htsm.errors import MessageError, UsageError
from htsm.remedies import Advice, remedy
from htsm.text import brief, listed, nearest
from htsm.wire.actions import parse_value
from htsm.wire.message import MAX_MESSAGE

_CLOSING = {'"': '"', "'": "'", "“": "”", "‘": "’"}
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"\S+")
_SWITCH = re.compile(r"(--[a-z][a-z-]*)(=|(?=\s)|\Z)")
_LATER_SWITCH = re.compile(rf"(?<=\s){_SWITCH.pattern}")
_END_OF_SWITCHES = re.compile(r"--(?:\s|\Z)")
_FIELD = re.compile(r"""([^\s=,"']{1,200}|"[^"]{1,200}")\s{0,8}=\s{0,8}""")
_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_AFTER_WORDS = re.compile(rf"[\s,](?:{_FIELD.pattern}|--[a-z])")


def parse_input(raw: str) -> Command[Result]:
    """Read one command. Raises UsageError, which says what would have worked."""
    if len(raw) > MAX_MESSAGE:
        raise UsageError("The command is longer than 1 MiB. Put the text in a file, and name the file.")
    line = _Line(raw.rstrip("\r\n").removeprefix("\ufeff"))
    if not line.more():
        raise UsageError(Advice("The command is empty. ", remedy("help"), " lists the commands."))
    spec = find_spec(line.bare_word())
    try:
        return build(spec, _read_values(spec, line))
    except (UsageError, MessageError) as error:
        raise UsageError(f"{error} Usage: {spec.usage}") from None


def holds_a_command(line: str) -> bool:
    """Piped and pasted input may have blank lines, and comments that begin with `#`."""
    return line.strip()[:1] not in ("", "#")


def build(spec: Spec, values: dict[str, Any]) -> Command[Result]:
    """A command's record from its values by name, as text, a tool call or a page gives them."""
    if missing := [
        arg.label or arg.name for arg in spec.args if arg.required and values.get(arg.name) is None
    ]:
        raise UsageError(f"/{spec.name} needs {listed(missing)}.")
    try:
        command: Command[Result] = msgspec.convert(
            with_numbers_split(spec, values), spec.record, strict=False
        )
        return command
    except (msgspec.ValidationError, UnicodeError) as error:
        cause, _, place = str(error).partition(" - at `$.")
        name = re.split(r"\W", place)[0]
        if name in values and "`int" in cause.partition(",")[0]:
            raise UsageError(f"{name} must be a whole number, not {brief(str(values[name]), 40)}.") from None
        if name in values and (choices := choices_of(spec, name)):
            raise not_a_choice(name, choices, str(values[name])) from None
        raise UsageError(f"{name or 'A value'} is wrong: {brief(cause)}.") from None


def _read_values(spec: Spec, line: "_Line") -> dict[str, Any]:
    switches, places = spec.switches, spec.places
    values: dict[str, Any] = {}
    literal = False
    while line.more():
        place = places[0] if places else None
        if not literal and line.take(_END_OF_SWITCHES):
            literal = True
        elif not literal and _read_switch(line, switches, values, place):
            pass
        elif place is None:
            raise _too_many(spec, line.rest())
        elif place.form == "text":
            values[places.pop(0).name] = line.rest() if literal else _read_text(line, switches)
        elif place.form == "fields":
            _read_field(line, values.setdefault(place.name, {}), values.setdefault("links", []))
        elif place.form == "words":
            values.setdefault(place.name, []).append(line.word())
        else:
            values[places.pop(0).name] = line.word()
    return values


def _too_many(spec: Spec, rest: str) -> UsageError:
    is_list = rest[:1].isdecimal() and takes_numbers(spec)
    return UsageError(f"{brief(rest, 60)!r} is one thing too many.{f' {JOIN_NUMBERS}' if is_list else ''}")


def _read_text(line: "_Line", switches: dict[str, Arg]) -> str:
    """The rest of the line, or as far as an option that ends it."""
    for found in _LATER_SWITCH.finditer(line.text, line.at):
        if found[1] in switches and switches[found[1]].ends_text:
            return line.until(found.start()).rstrip()
    return line.rest()


def _read_switch(line: "_Line", switches: dict[str, Arg], values: dict[str, Any], place: Arg | None) -> bool:
    found = _SWITCH.match(line.text, line.at)
    if found is None:
        return False
    arg = switches.get(found[1])
    if arg is None:
        # Free text at the end of a command may begin with --, unless that looks like a misspelt option.
        begins_text = place is not None and place.form == "text"
        close = nearest(found[1][2:], (switch[2:] for switch in switches), 0.75 if begins_text else 0.5)
        if begins_text and close is None:
            return False
        raise UsageError(f"There is no option {found[1]}.{f' Did you mean --{close}?' if close else ''}")
    if arg.name in values and arg.form != "setting":
        raise UsageError(f"{arg.switch} is given twice.")
    line.at = found.end()
    if arg.form == "flag" and found[2] != "=":
        values[arg.name] = True
    elif arg.form == "setting" and line.more():
        _read_field(line, values.setdefault(arg.name, {}), [])
    elif line.more():
        values[arg.name] = line.word()
    else:
        raise UsageError(f"{arg.switch} needs a value.")
    return True


def _read_field(line: "_Line", fields: dict[str, Any], links: list[str]) -> None:
    # The punctuation of an action line is allowed, since people and models copy it from messages.
    if line.text[line.at] in ":,":
        line.at += 1
        return
    found = line.take(_FIELD)
    if found is None:
        raise UsageError(
            f"{brief(line.rest(), 60)!r} is not of the form field=value, and a name is one word."
        )
    name, written = found[1].strip('"'), line.value()
    if name in fields:
        raise UsageError(f"{name} is set twice.")
    if not written:
        raise UsageError(f'{name} has no value. For empty text write {name}="".')
    fields[name], is_link = parse_value(written)
    if is_link:
        links.append(name)


class _Line:
    """Command text, and how far it has been read."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def more(self) -> bool:
        self.take(_SPACE)
        return self.at < len(self.text)

    def until(self, end: int) -> str:
        start, self.at = self.at, end
        return self.text[start:end]

    def rest(self) -> str:
        return self.until(len(self.text))

    def bare_word(self) -> str:
        found = self.take(_WORD)
        return found[0] if found else ""

    def word(self) -> str:
        """One word, or what stands between quotes. Only a quote at its start is special."""
        if self.text[self.at] not in _CLOSING:
            return self.bare_word()
        quoted = self._quoted(r"\s")
        return quoted[1:-1].replace(f"\\{quoted[-1]}", quoted[-1])

    def _quoted(self, followers: str) -> str:
        """Up to the closing quote that ends a word, so that an apostrophe inside one is just text."""
        closing = _CLOSING[self.text[self.at]]
        # Inside single quotes, a whole double-quoted string is passed over.
        inner = r'|"(?:[^"\\\n]|\\.){0,4096}+"' if closing == "'" else ""
        for found in re.compile(rf"(?P<end>{closing}(?![^{followers}]))|\\.{inner}", re.DOTALL).finditer(
            self.text, self.at + 1
        ):
            if found["end"]:
                return self.until(found.end())
        raise UsageError(f"The quote that opens {brief(self.text[self.at :], 40)} is not closed.")

    def value(self) -> str:
        """The text of one field's value: quoted, bracketed, or words up to the next field or option."""
        first = self.text[self.at : self.at + 1]
        if first in _CLOSING:
            return self._quoted(r"\s,")
        if first and first in "[{":
            depth = 0
            for found in _STRUCTURE.finditer(self.text, self.at):
                depth += (found[0] in "[{") - (found[0] in "]}")
                if depth == 0:
                    return self.until(found.end())
            return self.rest()
        after = _AFTER_WORDS.search(self.text, self.at - 1)
        return self.until(max(after.start(), self.at) if after else len(self.text)).strip().removesuffix(",")
