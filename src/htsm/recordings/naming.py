"""What the names of tools and arguments suggest. These are guesses, for a draft that a person then reads."""

import json
import re

from htsm.wire.ids import is_name

_READING = {
    "get", "list", "search", "find", "fetch", "read", "show", "describe", "view", "lookup",
    "look", "retrieve", "browse", "inspect", "count", "calculate", "compute", "think", "diff", "log", "status",
}  # fmt: skip
_WRITING = {
    "add", "apply", "book", "cancel", "change", "clear", "create", "delete", "edit", "insert", "mark", "modify",
    "move", "post", "put", "remove", "replace", "reset", "run", "save", "send", "set", "submit", "update",
    "write", "and", "or",
}  # fmt: skip
_KEY_WORDS = ("id", "ids", "uuid", "uuids", "sku", "skus")
_KEY_ENDINGS = (*_KEY_WORDS, "number", "numbers", "no", "code", "codes", "key", "keys", "ref", "refs")
_QUALIFIERS = ("new", "old", "from", "to", "source", "target", "parent")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z0-9]+", name)]


def only_reads(tool: str) -> bool:
    """A mistake here would let a write go unguarded, so any doubt makes it a write."""
    words = words_of(tool)
    is_led_by_verb = bool(words) and (words[0] in _READING or (words[1:2] in (["get"], ["list"], ["search"])))
    return is_led_by_verb and _WRITING.isdisjoint(words)


def names_a_key(name: str) -> bool:
    """Whether an argument or a field is called something like order_id."""
    return bool(words := words_of(name)) and words[-1] in _KEY_WORDS


def may_name_a_key(name: str) -> bool:
    """The same for the likes of flight_number, whose values have to bear it out."""
    return bool(words := words_of(name)) and words[-1] in _KEY_ENDINGS


def looks_like_a_key(value: str) -> bool:
    """Letters and digits in one word, which is neither a time nor an address."""
    return re.fullmatch(r"(?=.*\d)(?=.*[^\W\d_])(?!\d{4}-\d\d-\d\d)[\w#.:/-]{4,100}", value) is not None


def kind_for(names: list[str], tool: str) -> str:
    """The kind of an argument with this path, such as ITEM for new_item_ids, or ORDER for cancel_order's id."""
    for name in reversed(names):
        words = words_of(name)
        words = words[:-1] if words and words[-1] in _KEY_ENDINGS and words[-1][:3] != "sku" else words
        if words := [word for word in words if word not in _QUALIFIERS]:
            break
    else:
        words = [
            word for word in words_of(tool) if word not in (*_READING, *_WRITING, "details", "by", "id")
        ][-1:]
    kind = re.sub(r"(?<![SU])S$", "", "_".join(words).upper())
    return kind if is_name(kind) else "THING"


def step(name: str) -> str:
    """The step of a JSONPath that selects a field."""
    return f".{name}" if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f"[{json.dumps(name)}]"
