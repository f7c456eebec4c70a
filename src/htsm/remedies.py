"""Remedies: the commands that would work, carried as data beside the text of a refusal.

Write such a text as `Advice("It is unknown. ", remedy("list"), " shows what is.")`. The prompt prints the
text, a model's tools reword each remedy in it as a call, and the inspector makes buttons of them.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace


class Remedy(Struct, frozen=True):
    """One command that would get past a refusal or a hold."""

    command: str | None
    """The command's name. None means the refused command again, with `arguments` changed."""
    arguments: dict[str, Any]
    """The values that are known, by the names of the method's parameters. None means: leave it out."""
    needs: dict[str, str]
    """The arguments whose values are for the reader to choose, each with the word that stands for it."""
    line: str
    """As it is typed at the prompt, with a word in capitals for each value in `needs`."""
    at: int | None = None
    """Where `line` begins in the text that it comes with, if the text mentions it."""


class Blank(str):
    """Stands for a value that the reader must choose, as ID does in `/bind THE_CUSTOMER ID`."""


def remedy(command: str | None, /, options: Mapping[str, Any] = {}, **values: Any) -> Remedy:
    """`values` are in the order of typing, and True makes a flag. `options` are typed as `--name value`."""
    words = [f"/{command}"] if command else []
    words += [f"--{name}" if value is True else _word(value) for name, value in values.items()]
    words += [f"--{name} {_word(value)}" for name, value in options.items()]
    given = {**values, **options}
    known = {name: value for name, value in given.items() if not isinstance(value, Blank)}
    needs = {name: str(value) for name, value in given.items() if name not in known}
    return Remedy(command, known, needs, " ".join(words))


def without(option: str) -> Remedy:
    """The refused command again, with an option left out."""
    return Remedy(None, {option: None}, {}, f"--{option}")


def _word(value: object) -> str:
    text = str(value)
    if isinstance(value, Blank) or (text.split() == [text] and not text.startswith(("--", *"\"'“‘"))):
        return text
    return '"{}"'.format(text.replace('"', '\\"'))


class Advice:
    """A text that is put together from words and remedies, and remembers where each remedy stands."""

    text: str
    remedies: tuple[Remedy, ...]

    def __init__(self, *parts: "str | Remedy | Advice", also: Iterable[Remedy] = ()) -> None:
        """`also` holds remedies that the parts do not mention, or whose place in the text is already set."""
        text, remedies = "", []
        for part in parts:
            if isinstance(part, Remedy):
                remedies.append(replace(part, at=len(text)))
                text += part.line
            elif isinstance(part, Advice):
                remedies += [
                    it if it.at is None else replace(it, at=it.at + len(text)) for it in part.remedies
                ]
                text += part.text
            else:
                text += part
        self.text = text
        self.remedies = (*remedies, *also)

    def __str__(self) -> str:
        return self.text


def one_of(*parts: str | Remedy, last: str = "or") -> Advice:
    """`A`, `A or B`, `A, B or C`."""
    joints = ["", *[", "] * (len(parts) - 2), f" {last} "]
    return Advice(*(piece for pair in zip(joints, parts, strict=False) for piece in pair))
