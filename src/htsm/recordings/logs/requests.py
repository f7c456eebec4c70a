"""A conversation that is logged as one value: a list of messages, or a request with its response."""

import hashlib
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from htsm.recordings.logs.conversation import Answered, Recorded, Said, time_in
from htsm.recordings.logs.messages import events_of, is_message

_LISTS = ("messages", "contents", "input", "items", "history")
_WRAPPERS = ("request", "body", "values", "input", "inputBodyJson")
_RESPONSES = ("response", "body", "output", "outputBodyJson", "choices", "candidates", "message", "content")
_IDS = ("conversation_id", "thread_id", "session_id")
_HELD_BACK = 1000


def messages_in(record: Any) -> list[Any] | None:
    """None if this is no conversation."""
    if not isinstance(record, dict):
        return record if isinstance(record, list) else None
    asked = _asked(record)
    if asked is None:
        return None
    # A transcript may name its last message again, as its output.
    return [*asked, *(message for message in _responded(record) if message not in asked)]


def _asked(record: dict[str, Any]) -> list[Any] | None:
    for name in _LISTS:
        if isinstance(listed := record.get(name), list) and (
            name == "messages" or any(map(is_message, listed))
        ):
            return listed
    if isinstance(prompt := record.get("input"), str) and ("model" in record or "output" in record):
        return [{"role": "user", "content": prompt}]
    inner = (_asked(record[name]) for name in _WRAPPERS if isinstance(record.get(name), dict))
    return next((each for each in inner if each is not None), None)


def _responded(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value if all(map(is_message, value)) else _responded(value[0])
    if not isinstance(value, dict) or is_message(value):
        return [value] if is_message(value) else []
    return next(filter(None, (_responded(value.get(name)) for name in _RESPONSES)), [])


def id_in(record: Any, *more_names: str) -> str | int | None:
    names = (*more_names, *_IDS) if isinstance(record, dict) else ()
    return next((record[name] for name in names if type(record.get(name)) in (str, int)), None)


def _layers(record: Any, names: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """An object, and those that it wraps under these names."""
    if isinstance(record, dict):
        yield record
        for name in names:
            yield from _layers(record.get(name), names)


def _begun(record: Any, id: str | int) -> Recorded:
    """An empty conversation, with the principal and the context that a value gives."""
    given = record if isinstance(record, dict) else {}
    principal, context = given.get("principal"), given.get("context")
    return Recorded(
        id,
        str(principal) if type(principal) in (str, int) else None,
        context if isinstance(context, dict) else {},
    )


class Requests:
    """A log of requests has each history again and again. Only its longest form is kept, so no call counts twice."""

    def __init__(self) -> None:
        self._recent: dict[bytes, list[Recorded]] = {}
        """By a digest of all their messages."""
        self._order: dict[Recorded, bytes] = {}
        self._by_response = WeakValueDictionary[str, Recorded]()
        """For requests that name the response before them, and do not repeat the history."""

    def add(self, record: Any, messages: list[Any], place: str | int) -> Iterator[Recorded]:
        """Gives the conversations that are now too far back to be continued."""
        id = id_in(record, "id")
        asked, answered = [*_layers(record, _WRAPPERS)], [*_layers(record, ("response", "body"))]
        conversation = self._chained(asked) or _begun(record, place if id is None else id)
        at = next(filter(None, map(time_in, (*asked, *answered))), None)
        digest, earlier = hashlib.blake2b(repr((id, conversation.principal)).encode(), digest_size=16), None
        digest.update(b"%d" % len(conversation.steps))
        for response in answered:
            if isinstance(response.get("id"), str) and "output" in response:
                self._by_response[response["id"]] = conversation
        follows_a_tool = False
        for message in messages:
            events, earlier = events_of(message), self._recent.get(digest.digest()) or earlier
            digest.update(msgspec.json.encode(events))
            # As in a framework: what comes before the model has answered a tool may be the tool's.
            heard = [each for each in events if not (follows_a_tool and isinstance(each, Said))]
            follows_a_tool = any(isinstance(each, Answered) for each in events) or len(heard) < len(events)
            conversation.add(heard, time_in(message) or at)
        if earlier:
            self._continue(earlier[0], conversation)
        self._recent.setdefault(digest.digest(), []).append(conversation)
        self._order[conversation] = digest.digest()
        if len(self._order) > _HELD_BACK:
            yield self._take(next(iter(self._order)))

    def _chained(self, asked: list[dict[str, Any]]) -> Recorded | None:
        named = (self._by_response.get(str(each.get("previous_response_id"))) for each in asked)
        return next((self._take(each) for each in named if each and each in self._order), None)

    def _continue(self, earlier: Recorded, longer: Recorded) -> None:
        longer.id = self._take(earlier).id
        for old, new in zip(earlier.steps, longer.steps, strict=False):
            new.at = old.at

    def _take(self, conversation: Recorded) -> Recorded:
        digest = self._order.pop(conversation)
        self._recent[digest].remove(conversation)
        if not self._recent[digest]:
            del self._recent[digest]
        return conversation

    def rest(self) -> list[Recorded]:
        return list(self._order)
