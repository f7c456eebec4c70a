"""What the model itself wrote, which does not become known by coming back.

It can come back at once, as in "No orders match W99". It can also come back later, from a note that a write saved.
So each write is stored with whatever in its arguments might be taken for a key.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote

from htsm.core.calls import sightings
from htsm.core.calls.keys import LONGEST_KEY, folded_key, id_for, keys_in
from htsm.core.calls.storing import whole_word
from htsm.core.draft import Draft
from htsm.core.registers import PRINCIPALS
from htsm.environment.definition import Environment
from htsm.wire.message import Fields

_DISTINCT = 6
"""Fewer letters and digits than this stand inside other text by chance."""


def _patterns(environment: Environment) -> list[str]:
    return [declared.pattern for declared in environment.types.values() if declared.pattern]


def _fitting(patterns: list[str], text: str) -> Iterator[str]:
    return (found[0] for pattern in patterns for found in re.finditer(pattern, text, re.IGNORECASE))


def _filed(draft: Draft, key: str | int) -> str:
    """A note outlives its thread. One principal's notes must not make another's real keys unknown."""
    return f"{draft.view.get(PRINCIPALS(draft.author.thread)) or ''}\n{folded_key(key)}"


def _skeleton(text: str | int) -> str:
    """What is left of a text however a tool tidies it: its letters and digits, unescaped and in one case."""
    plain = unicodedata.normalize("NFKD", html.unescape(unquote(str(text)))).casefold()
    return re.sub(r"[\W_]+", "", re.sub(r"https?://(?:www\.)?|mailto:", "", plain))


def _skeletons_in(draft: Draft, texts: list[str]) -> set[str]:
    """Of each short text and each word, but for the keys that the thread has a right to."""
    kinds = draft.environment.vouched_kinds & draft.environment.learned_kinds
    if not kinds:
        return set()
    parts = {
        part for text in texts for part in (text, *re.split(r"[\s<>,;]+", text)) if len(part) <= LONGEST_KEY
    }
    odd = (part for part in parts if part in texts or not part.rstrip(".!?:").isalpha())
    unseen = (
        it
        for it in odd
        if not any(sightings.has_seen(draft, id_for(kind, it.rstrip(".!?:"))) for kind in kinds)
    )
    return {f"~{skeleton}" for skeleton in map(_skeleton, unseen) if skeleton}


def written_in(draft: Draft, args: Fields, keys: set[str]) -> tuple[str, ...]:
    """For `Call.wrote`. `keys` are those that the write's `ids` name, which have been checked."""
    kinds, patterns = draft.environment.learned_kinds, _patterns(draft.environment)
    texts = [text for text in keys_in(args) if text not in keys] if kinds else []
    whole = (text.strip() for text in texts if len(text) <= LONGEST_KEY and len(text.split()) == 1)
    # Most numbers are amounts, and a kind whose keys are numbers can be found in prose only by its pattern.
    words = {word for word in whole if not word.lstrip("-").isdecimal()}
    words.update(word for text in texts for word in _fitting(patterns, text))
    unseen = (
        word for word in words if not any(sightings.has_seen(draft, id_for(kind, word)) for kind in kinds)
    )
    return tuple(sorted({_filed(draft, word) for word in (*unseen, *_skeletons_in(draft, texts))}))


class Echoes:
    """For one call's result."""

    def __init__(self, draft: Draft, args: Fields) -> None:
        self._draft, self._args = draft, args

    @cached_property
    def _text(self) -> str:
        return "\n".join(keys_in(self._args))

    @cached_property
    def _words(self) -> set[str]:
        fitting = _fitting(_patterns(self._draft.environment), self._text)
        return set(map(folded_key, (*keys_in(self._args), *fitting)))

    def is_argument(self, key: str | int) -> bool:
        """Whether the key is one of the call's arguments, or fits a pattern in one."""
        return folded_key(key) in self._words

    def is_in_arguments(self, key: str | int) -> bool:
        folded, text = folded_key(key), self._text.casefold()
        return self.is_argument(key) or (
            folded in text and bool(re.search(whole_word(re.escape(folded)), text))
        )

    @cached_property
    def _bare_text(self) -> str:
        return _skeleton(self._text)

    def may_be_the_models(self, kind: str, key: str | int) -> bool:
        """For a kind whose keys must be vouched for. No record and no field's name makes up for that."""
        if kind not in self._draft.environment.vouched_kinds or sightings.has_seen(
            self._draft, id_for(kind, key)
        ):
            return False
        bare = _skeleton(key)
        is_written = bare in self._bare_text if len(bare) >= _DISTINCT else self.is_in_arguments(key)
        return is_written or self.was_saved(f"~{bare}")

    def was_saved(self, key: str | int) -> bool:
        return self._draft.view.was_written(_filed(self._draft, key))
