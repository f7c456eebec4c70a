"""What the names of tools and arguments suggest. These are guesses, for a draft that a person then reads."""

import json
import re
from collections.abc import Collection

from htsm.wire.ids import is_name

# Words such as log, show, count and status are not here, since log_payment and count_vote change something.
_READING = {
    "get", "list", "search", "find", "fetch", "read", "describe", "view", "lookup", "look", "retrieve", "inspect",
    "calculate", "compute", "think", "diff",
}  # fmt: skip
_TELLING = {
    "return",
    "give",
    "show",
    "tell",
    "check",
    "count",
    "provide",
    "display",
    "report",
    "print",
    "querie",
}
_DESTROYING = {
    "clear", "delete", "destroy", "drop", "erase", "flush", "kill", "overwrite", "prune", "purge", "remove", "reset",
    "revoke", "rid", "terminate", "truncate", "wipe",
}  # fmt: skip
_WRITING = _DESTROYING | {
    "ack", "acknowledge", "add", "apply", "approve", "archive", "assign", "book", "buy", "cancel", "change", "claim",
    "close", "consume", "create", "deploy", "edit", "exec", "execute", "increment", "insert", "install", "lock",
    "mark", "merge", "modify", "move", "pay", "pop", "post", "publish", "push", "put", "rename", "replace", "reserve",
    "rotate", "run", "save", "sell", "send", "set", "submit", "sync", "update", "upload", "upsert", "write",
    "start", "stop", "restart", "reboot", "resize", "scale", "subscribe", "unsubscribe", "enable", "disable", "attach",
    "detach", "suspend", "resume", "pause", "invite", "join", "leave", "share", "rebuild", "reindex", "restore",
}  # fmt: skip
_DOUBTFUL = {"and", "or", "then", "new", "next", "sale", "url", "uri", "webpage"}
"""They suggest a second act, a thing that is made or used up, or a request to anywhere."""
_PAYMENTS = {"refund", "charge", "transfer", "payout", "loan"}
"""To get one of these may be to be given it."""
_DONE = r"(?i)\W*(ok|done|sent|paid|success\w*|\w+ed)\W*"
_KEY_WORDS = ("id", "ids", "uuid", "uuids", "sku", "skus")
_KEY_ENDINGS = (*_KEY_WORDS, "number", "numbers", "no", "code", "codes", "key", "keys", "ref", "refs")
_QUALIFIERS = ("new", "old", "from", "to", "source", "target", "parent")

READS_BY_NAME = "Its name begins with a verb that only reads. Check that it changes nothing."
DESTROYS_BY_NAME = "Its name says that it destroys something."
NAMES_NOTHING = "It may change something, and need not name an object that the gate could check."


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z0-9]+", name)]


def singular(noun: str) -> str:
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|(?<![su])s$", "", re.sub(r"(?<=\w\w)ies$", "y", noun))


def namespace_of(tools: Collection[str]) -> str:
    """The word with which the names of several tools all begin, such as jira."""
    firsts = {"".join(words_of(tool)[:1]) for tool in tools}
    return (
        firsts.pop() if len(tools) > 1 and len(firsts) == 1 and firsts.isdisjoint(_READING | _WRITING) else ""
    )


def only_reads(tool: str, namespace: str = "") -> bool:
    """A mistake here would let a write go unguarded, so any doubt makes it a write."""
    words = words_of(tool)
    words = words[1:] if words[:1] == [namespace] else words
    # As in compute_snapshot_disk, the first word may name a product.
    is_led_by_verb = bool(words) and words[0] in _READING and not (words[0] == "compute" and words[2:])
    return is_led_by_verb and (_WRITING | _DOUBTFUL).isdisjoint(words) and words[-1] not in _PAYMENTS


def destroys(tool: str) -> bool:
    return not _DESTROYING.isdisjoint(words_of(tool))


def tells_of_a_change(description: str) -> bool:
    """Whether a sentence or a clause begins with a verb that writes, as in "Gets a message and deletes it"."""
    verbs = re.findall(r"(?:^|[.;:,]|\b(?:and|then|also|will|may|it))\s*\b([a-z]+)", description.lower())
    first = re.match(r"\s*([a-z]{3,}[^su\W]s) (?:a|an|the)\b", description.lower())
    if first and {first[1][:-1], first[1][:-2]}.isdisjoint(_READING | _TELLING):
        return True
    return any(
        verb in _WRITING or re.sub("e?s$", "", verb) in _WRITING or verb[:-1] in _WRITING for verb in verbs
    )


def only_says_done(result: object) -> bool:
    """Whether a result is a mere "OK" or "Deleted.", which no read would give."""
    if isinstance(result, dict):
        return bool(result) and result.keys() <= {"ok", "success", "done"}
    return isinstance(result, str) and re.fullmatch(_DONE, result) is not None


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
            word
            for word in words_of(tool)
            if word not in (*_READING, *_WRITING, "and", "or", "details", "by", "id")
        ][-1:]
    kind = singular("_".join(words)).upper()
    return kind if is_name(kind) else "THING"


def step(name: str) -> str:
    """The step of a JSONPath that selects a field."""
    return f".{name}" if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f"[{json.dumps(name)}]"
