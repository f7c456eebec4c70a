"""Requests that crowd workers wrote and labelled, from sonos/nlu-benchmark (Coucke et al., 2018; CC0).

The data is read by path. The types and their examples are model-written, and are not from the data.
"""

# A table reads best with one row on a line.
# ruff: noqa: E501

import json
from pathlib import Path

from .tasks import Change, Task


def _field(type: str, description: str, lookalikes: dict[str, list[str]] | None = None) -> dict[str, object]:
    return {"type": type, "description": description, "lookalikes": lookalikes or {}}


ENVIRONMENT = {
    "types": {
        "BOOKING": {
            "description": "A table at a restaurant.",
            "fields": {
                "party_size": _field("integer", "how many people"),
                "city": _field("string", "the city or town, not a state or country", {"state or country": ["Oregon", "TX", "Peru", "NJ", "South Carolina", "Kenya"]}),
                "restaurant_name": _field("string", "its own name, not its type", {"type of restaurant": ["diner", "steakhouse", "bistro"], "food": ["noodles"], "people": ["my aunt and me", "jo, dana and lee wong"]}),
                "time": _field("string", "the day, hour or meal"),
            },
            "examples": [
                {"text": "Book a table for two at Luigi's Grill in Leeds tonight", "fields": {"party_size": 2, "restaurant_name": "Luigi's Grill", "city": "Leeds", "time": "tonight"}},
                {"text": "I need a spot for 6 at a diner in Oregon", "fields": {"party_size": 6}},
                {"text": "reserve a steakhouse in Port Ellis, TX for 5 people on May 3rd", "fields": {"party_size": 5, "city": "Port Ellis", "time": "May 3rd"}},
                {"text": "Can you get a table in Peru serving noodles in two hours for jo, dana and lee wong", "fields": {"time": "in two hours"}},
                {"text": "We want to eat at Copper Kettle in NJ next Friday at 8 pm, party of nine", "fields": {"party_size": 9, "restaurant_name": "Copper Kettle", "time": "next Friday at 8 pm"}},
                {"text": "book a well reviewed bistro in Harlow for three people now", "fields": {"party_size": 3, "city": "Harlow", "time": "now"}},
                {"text": "Get seats for sam and his mother at The Old Mill Tavern in South Carolina", "fields": {"restaurant_name": "The Old Mill Tavern"}},
                {"text": "find me a restaurant in Dunmore Kenya on july the sixth", "fields": {"city": "Dunmore", "time": "july the sixth"}},
                {"text": "need a table in Wexley for my aunt and me", "fields": {"city": "Wexley"}},
            ],
        },
        "RATING": {
            "description": "A score for a book.",
            "fields": {
                "title": _field("string", "the book's own name"),
                "stars": _field("integer", "the score"),
                "out_of": _field("integer", "the best score"),
            },
            "examples": [
                {"text": "Rate The Blue Door four out of 5", "fields": {"title": "The Blue Door", "stars": 4, "out_of": 5}},
                {"text": "I give this current novel 3 stars", "fields": {"stars": 3}},
                {"text": "Give Winter in Harrow one point", "fields": {"title": "Winter in Harrow", "stars": 1}},
            ],
        },
        "PLAYLIST_ADDITION": {
            "description": "Music to add to a playlist.",
            "fields": {
                "artist": _field("string", "the musician's name", {"song": ["walking in the rain"]}),
                "playlist": _field("string", "its name"),
            },
            "examples": [
                {"text": "add a song by Mira Kane to my road trip playlist", "fields": {"artist": "Mira Kane", "playlist": "road trip"}},
                {"text": "Put this tune on Sunday Jazz Classics.", "fields": {"playlist": "Sunday Jazz Classics"}},
                {"text": "Add joe tanner to the playlist called Deep Focus", "fields": {"artist": "joe tanner", "playlist": "Deep Focus"}},
                {"text": "add walking in the rain to my playlist Late Night", "fields": {"playlist": "Late Night"}},
                {"text": "I want this artist on tom's party hits 2012", "fields": {"playlist": "tom's party hits 2012"}},
            ],
        },
    }
}  # fmt: skip


def tasks(path: Path, tuning: bool) -> list[Task]:
    """The first half of the file is for tuning. The reported tasks are counted from its end."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    half = rows[: len(rows) // 2] if tuning else rows[len(rows) // 2 :][::-1]
    return [
        Task(ENVIRONMENT, (row["text"],), [Change("MINT", row["kind"], row["fields"])] if row["kind"] else [])
        for row in half
    ]
