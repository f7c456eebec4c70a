"""Finding objects by the words of the fields that name them."""

import re
import sqlite3

from htsm.core.records import NAMING_FIELDS
from htsm.wire.message import Fields

_WORD = re.compile(r"[^\W_]{2,40}")
_MOST_WORDS = 24
_MOST_OBJECTS_PER_WORD = 2000


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text[:2000].lower())))[:_MOST_WORDS]


def naming_fields(fields: Fields) -> dict[str, str]:
    return {name: text for name in NAMING_FIELDS if isinstance(text := fields.get(name), str)}


def naming_words(fields: Fields) -> set[str]:
    return {word for text in naming_fields(fields).values() for word in words_of(text)}


def reindex(db: sqlite3.Connection, n: int, old: Fields, new: Fields) -> None:
    before, after = naming_words(old), naming_words(new)
    db.executemany("DELETE FROM words WHERE word = ? AND object = ?", [(word, n) for word in before - after])
    db.executemany("INSERT INTO words VALUES (?, ?)", [(word, n) for word in after - before])


def best(db: sqlite3.Connection, text: str, limit: int) -> list[int]:
    """The numbers of the objects that share most words with a text. Rare words count more; newer objects win ties."""
    sql = "SELECT object FROM words WHERE word = ? ORDER BY object DESC LIMIT ?"
    postings = {
        word: [row[0] for row in db.execute(sql, (word, _MOST_OBJECTS_PER_WORD))] for word in words_of(text)
    }
    scores: dict[int, float] = {}
    for objects in postings.values():
        for n in objects:
            scores[n] = scores.get(n, 0.0) + 1 + 1 / len(objects)
    # A common word's list is cut short, so older objects that a rarer word found are checked one by one.
    for word, objects in postings.items():
        if len(objects) == _MOST_OBJECTS_PER_WORD:
            older = str([n for n in scores if n < objects[-1]])
            sql = "SELECT object FROM words WHERE word = ? AND object IN (SELECT value FROM json_each(?))"
            for (n,) in db.execute(sql, (word, older)):
                scores[n] += 1
    return sorted(scores, key=lambda n: (-scores[n], -n))[:limit]
