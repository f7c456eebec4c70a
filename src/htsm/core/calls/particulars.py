"""Whether a short answer, an error or a question says anything that could be somebody's data."""

import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.error_shapes import ABOUT_THE_REQUEST, is_stock_error, without_error
from htsm.core.calls.failures import is_outage
from htsm.core.calls.keys import ID_FIELD, keys_in, plain_name
from htsm.core.calls.storing import as_text, parsed
from htsm.core.calls.unclear import NEUTRAL_WORDS, Words, leaves_of, objects_in
from htsm.core.inputs import Reply
from htsm.wire.message import Fields

_PARTICULAR = re.compile(
    r"""(?<!\w)(?<![A-Z]-)\d{2,}\b(?!\.?\d*\ ?(?:m?s|seconds?|minutes?|hours?|days?)\b)
    | \b[A-Z][a-z]+(?=\ (?:has|was|lives|owes|paid)\b)
    | (?<=[a-z,:\d]\ )[A-Z][a-z]+ | \b[A-Z]{3,}\b | \w+(?=@) | ://\S*[?=] | \w*[^\W\x00-\x7f]\w*""",
    re.VERBOSE,
)
"""A figure but for a duration, a word in capitals or in another script than English has, an address or a link."""
_STATUS = re.compile(r"(?i:http|status|error|code|answered|returned)\W{0,4}[45]\d\d\b|\b[45]\d\d(?= [A-Z])")
_COMMON = (
    "00",
    "usd",
    "eur",
    "gbp",
    "api",
    "mcp",
    "json",
    "url",
    "sql",
    "pin",
    "sms",
    "there",
    "what",
    *NEUTRAL_WORDS,
)
_SPEAKING = re.compile(r"|.*(?:message|msg|error|errors|detail|reason|why|warning|result|status|text)")
_OF_STATE = re.compile(r".*(?:status|state|outcome)|(?:status|error|result|response|exit|http)?code")
_MADE_AT = re.compile(r"(?:created|updated|sent|processed)(?:at|on)?|time|date")


def has_particulars(text: str, args: Fields) -> bool:
    """Whether a sentence has a name, an address or a figure that its call did not give."""
    own = {*re.findall(r"\w+", str(args).lower()), *_COMMON}
    found = _PARTICULAR.findall(_STATUS.sub(" ", text))
    return any(
        each.lower() not in own and not (each.isalpha() and is_stock_error(each, {})) for each in found
    )


def sentences_in(value: Any) -> Iterator[str]:
    """Those of a question, or of a server's request to a model."""
    if isinstance(value, dict | list | tuple):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            if name in ("message", "text", "systemPrompt") and isinstance(item, str):
                yield item
            yield from sentences_in(item)


def says_only_how_it_went(name: str, args: Fields, result: Any) -> bool:
    """Whether an answer has nothing but flags, states, keys, its own values and sentences without particulars."""
    words = Words(name, args)

    def is_bare(field: str, item: Any) -> bool:
        plain = plain_name(field)
        if isinstance(item, bool | None) or item in args.values():
            return True
        if isinstance(item, str) and " " in item.strip():
            is_sentence = bool(_SPEAKING.fullmatch(plain)) and "\n" not in item.strip()
            return not has_particulars(item, args) if is_sentence else is_word(item)
        is_label = ID_FIELD.search(field) or any(
            it.fullmatch(plain) for it in (ABOUT_THE_REQUEST, _MADE_AT, _OF_STATE)
        )
        return bool(is_label) or is_word(item)

    def is_word(item: Any) -> bool:
        text = str(item)
        return not re.search(r"[\d@]", text) and (words.are_known(text) or is_stock_error(text, args))

    values = (parsed(item) for each in objects_in({"": result}) for item in each.values())
    has_rows = any(isinstance(each, list) and (len(each) > 1 or any(map(_is_row, each))) for each in values)
    return not has_rows and all(is_bare(*leaf) for leaf in leaves_of(result, args))


def _is_row(item: Any) -> bool:
    """GraphQL gives even one error in a list."""
    return isinstance(item, list) or (isinstance(item, dict) and "message" not in item)


def beside_error(reply: Reply, result: Any, args: Fields) -> Any:
    """What a read's error tells, other than stock words. "Delivery failed: nobody home" is somebody's data."""
    if isinstance(result, dict):
        words = (text for text in keys_in(result) if " " in text and not is_stock_error(text, args))
        return without_error(result, args) or next(words, None)
    is_about_the_call = reply.ending == "not_begun" or (
        reply.ending != "returned" and is_outage(reply, args) and not has_particulars(as_text(result), args)
    )
    return None if is_about_the_call or (isinstance(result, str) and is_stock_error(result, args)) else result
