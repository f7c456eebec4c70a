"""Finding concepts in narrative. The same text and the same known kinds give the same concepts."""

import re
from collections.abc import Callable, Container

from htsm.text import brief

MOST = 32
"""The most concepts to take from one narrative."""
_SCANNED = 32 * 1024

_COMMON = frozenset(
    """AI AKA AM API ASAP ASCII ATM AWS BCC BTW CC CD CEO CET CFO CI CLI CPU CRM CSS CSV CTO CVV DB DNS DOB
    EDT EOD EOF ERP EST ETA EU EUR FAQ FIXME FTP FYI GB GBP GDPR GIF GMT GPS GPT GPU GUI HR HTML HTTP HTTPS
    IBAN ID IDE IMO IO IP ISO IT JPEG JPG JS JSON JWT KB KPI LGTM LLM MB MCP ML NASA NB NYC OK OS PC PDF PDT
    PIN PM PNG PR PS PST QA RAM README REST RSVP SDK SKU SLA SMS SQL SSH SSL SSN SSO SVG TB TBD TCP TLDR TLS
    TODO TTL TV UDP UI UK UN URI URL US USA USB USD UTC UTF UUID UX VAT VIP VM VPN WIP XML YAML ZIP
    ALL ALWAYS AN AND ANY ARE BUT DO DONT EVENT FALSE FOR IF IMPORTANT IS MUST NEVER NEW NO NONE NOT NOTE NOW
    NULL ONLY OR PLEASE RE REALLY SHOULD STILL THE THIS TRUE URGENT VERY WARNING YES
    UPDATE MINT RETIRE QUERY ERROR NOTIFY""".split()  # noqa: SIM905
)
_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|`[^`\n]*`"
    r"|(?<!\S)(?=\S*?(?:://|[#@/\\=$]|\w\.\w))\S*[^\s.!?,]",  # a URL, ID, address, path or file name
    re.DOTALL,
)
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?]+(?=\s)|$)", re.MULTILINE)
_CAPITALS = re.compile(r"(?<![\w-])[A-Z][A-Z0-9_]{0,62}[A-Z0-9](?![\w-])")
_PHRASE = re.compile(r"(THE|NEW) (?<!\w....)(?=([A-Z]+)(?: ([A-Z]+))?\b)")
_TWO_CAPITALS = re.compile(r"[A-Z][A-Z_]")


def may_have_concepts(narrative: str) -> bool:
    """Most narratives have none, and this quick test spares them the slower work."""
    text = narrative[:_SCANNED]
    upper = text.upper()
    return "THE " in upper or "NEW " in upper or _TWO_CAPITALS.search(text) is not None


def extract(narrative: str, kinds: Container[str], reserved: Callable[[], Container[str]]) -> dict[str, str]:
    """Each concept with the sentence it came from. `reserved` gives the verbs and states to pass over."""
    found: dict[str, str] = {}
    text = narrative[:_SCANNED]
    # An article may be followed by no kind.
    if not _TWO_CAPITALS.search(text) and not _phrases(text, kinds):
        return found
    # Blanking keeps the offsets, so a sentence can be quoted as it was written.
    prose = _NOT_PROSE.sub(lambda match: " " * len(match[0]), text)
    for sentence in _SENTENCE.finditer(prose):
        for name in (*_capitals(sentence[0], reserved), *_phrases(sentence[0], kinds)):
            if name not in found:
                found[name] = brief(text[sentence.start() : sentence.end()])
                if len(found) == MOST:
                    return found
    return found


def _capitals(sentence: str, reserved: Callable[[], Container[str]]) -> list[str]:
    words: list[str] = _CAPITALS.findall(sentence)
    if not words:
        return words
    shouted = sentence.isupper() and (len(sentence.split()) > 1 or "!" in sentence)
    skipped = reserved()
    return [
        word
        for word in words
        if word not in _COMMON and word not in skipped and ("_" in word or (word.isalpha() and not shouted))
    ]


def _phrases(sentence: str, kinds: Container[str]) -> list[str]:
    names = []
    for article, first, second in _PHRASE.findall(sentence.upper()):
        for kind in (f"{first}_{second}", first):
            if kind in kinds:
                names.append(f"{article}_{kind}")
                break
    return names
