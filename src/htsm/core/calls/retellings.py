"""Whether a reply that has lost hidden rows may still tell of them in other words.

A retriever gives its documents as an artifact, and their text to the model. An MCP server gives rows as structured
content, and sentences about them as text. Such words need hold no key, so nothing shows which row they came from.
"""

from collections.abc import Iterator
from typing import Any

from htsm.core.calls.storing import parsed
from htsm.core.inputs import Reply


def may_retell(whole: Reply, shown: Reply) -> bool:
    """`shown` is `whole` less some rows, in its result or in its parts."""
    if shown.result == whole.result:
        return shown.result not in (None, "", [], {})
    result = parsed(shown.result)
    copies = [shown.result, result, *(result if isinstance(result, list) else ())]
    return any(
        text.strip() and text not in copies and not isinstance(parsed(text), dict | list)
        for part in shown.parts
        for text in (*_content_of(part), *_text_blocks(part, result))
    )


def _content_of(part: Any) -> list[str]:
    content = part.get("content") if isinstance(part, dict) else None
    return [each for each in (content if isinstance(content, list) else [content]) if isinstance(each, str)]


def _text_blocks(value: Any, result: Any) -> Iterator[str]:
    """Those inside the result itself have been judged with their rows."""
    if not isinstance(value, dict | list) or value == result:
        return
    match value:
        case {"type": "text", "text": str(text)}:
            yield text
        case _:
            for item in value.values() if isinstance(value, dict) else value:
                yield from _text_blocks(item, result)
