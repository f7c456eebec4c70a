"""The words of a request: finding them, comparing them, and picking out the part that a step is about."""

import re
from collections.abc import Callable, Iterable, Iterator

WORD = re.compile(r"[^\W_]+(?:[#'’.-][^\W_]+)*")
FILLER = frozenset(
    """a about an and as at called for from in is it its me my named new number of on one our please
    that the their them these this those to with your""".split()  # noqa: SIM905
)
"""Words that are no part of a name when they stand at its edge."""
# A match may begin only where a run of spaces does, or a long run would take quadratic time.
_SENTENCES = re.compile(r"(?<=[.!?;])\s+|\n+|,?(?<![^\S\n])[^\S\n]+but\s+", re.IGNORECASE)
_CLAUSES = re.compile(r",?(?<!\s)\s+(?:and|then)\s+|,\s+", re.IGNORECASE)
_GREETING = 4
_NEGATION = re.compile(r"\b(?:no(?![.:])|not|never|dont)\b|n['’]t\b", re.IGNORECASE)


def words_of(text: str) -> list[str]:
    return [re.sub(r"['’]s$", "", word) for word in WORD.findall(text.lower())]


def spoken(name: str) -> str:
    """A kind, verb, state or field as people write it: PLAYLIST_ADDITION is `playlist addition`."""
    return name.lower().replace("_", " ")


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1] in 'aeiou' else 'a'} {noun}"


def trimmed(text: str, kinds: Iterable[str] = ()) -> list[str]:
    """The words of a name, without the articles and kinds around it."""
    outer = FILLER | {
        word + plural for kind in kinds for word in spoken(kind).split() for plural in ("", "s")
    }
    words = words_of(text)
    inner = [n for n, word in enumerate(words) if word not in outer]
    return words[inner[0] : inner[-1] + 1] if inner else []


def holds(words: list[str], run: list[str]) -> bool:
    """Whether `run` is among `words`, whole and in order."""
    return bool(run) and any(words[at : at + len(run)] == run for at in range(len(words)))


def mentions(text: str, name: str) -> bool:
    """Whether a text has some form of a verb, state or field, as `closing` is of CLOSE."""
    words = words_of(text)
    stems = (part.removesuffix("e") if len(part) > 3 else part for part in spoken(name).split())
    return all(any(word.startswith(stem) for word in words) for stem in stems)


def _sentences(text: str) -> list[str]:
    return [each for each in _SENTENCES.split(text) if each.strip()]


def clauses(text: str) -> list[str]:
    return [clause for sentence in _sentences(text) for clause in _CLAUSES.split(sentence)]


def excerpts(text: str, by_clause: bool) -> Iterator[str]:
    """The text's clauses if wanted, and then its sentences."""
    if by_clause:
        yield from clauses(text)
    yield from _sentences(text)


def after_greeting(text: str) -> str:
    """What follows the first sentence, if that is short enough to be a greeting and no more."""
    first, *rest = _SENTENCES.split(text.strip(), 1)
    return "".join(rest) if len(words_of(first)) <= _GREETING else ""


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def forbids(text: str, verb: str) -> bool:
    """Whether a "don't" stands right before this verb."""
    words = words_of(text.replace("’", "'"))
    donts = ("don't", "dont", "do not", "no need to")
    return any(holds(words, f"{dont} {spoken(verb)}".split()) for dont in donts)


def first_excerpt(text: str, by_clause: bool, *tests: Callable[[str], bool]) -> str | None:
    return next((each for each in excerpts(text, by_clause) if all(test(each) for test in tests)), None)
