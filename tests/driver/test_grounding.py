import pytest

from htsm.driver.grounding import Source


@pytest.mark.parametrize(
    ("text", "type", "written", "stored"),
    [
        ("Refund 62.50.", "number", 62.5, 62.5),
        ("Refund 41,30 EUR", "number", 41.3, 41.3),
        ("It cost $1,150.00", "number", "1150", 1150),
        ("two hundred and five euros", "number", 205, 205),
        ("Refund 62.50", "number", 62, None),
        ("A table for five p.m.", "integer", 5, None),
        ("A table for 2 Pm", "integer", 2, None),
        ("A table at 8 o'clock", "integer", 8, None),
        ("A table for 8 at 8 am", "integer", 8, 8),
        ("It was 9 am I due that back", "number", 9, 9),
        ("Refund $.99", "number", 99, None),
        ("Refund $.99", "number", 0.99, 0.99),
        ("Refund 2 480,00 EUR", "number", 480, None),
        ("Refund 2 480,00 EUR", "number", 2480, 2480),
        ("It never came on the 23rd", "number", 23, None),
        ("No one answered", "number", 1, None),
        ("Order 2024/118", "number", 2024, None),
        ("Order 2024/118", "string", "118", None),
        ("Refund order#5512", "string", "5512", "5512"),
        ("due 2026-03-04", "timestamp", "2026-03-04", "2026-03-04T00:00:00Z"),
        ("2026-03-04 at 10:00", "timestamp", "2026-03-04T10:00:37-08:00", "2026-03-04T10:00:00Z"),
        ("Refund 62.50", "integer", 62.5, None),
        ("Order B-77 at 10:30", "number", 77, None),
        ("Order B-77 at 10:30", "number", 30, None),
        ("order b-77, please", "string", "B77", "b-77"),
        ("Order #5521", "string", "order #5521", "5521"),
        ("Order B-771", "string", "B-77", None),
        ("Order B-77", "string", "77", None),
        ("for Annabel", "string", "Ann", None),
        ("for Katharine Smith", "string", "Katherine Smith", "Katharine Smith"),
        ("The number is unknown", "string", "unknown", None),
        ("red and blue", "list", ["red", "green"], ["red"]),
        ("at 9:30 on 2026-03-04", "timestamp", "2026-03-04T09:30:00Z", "2026-03-04T09:30:00Z"),
        ("tomorrow", "timestamp", "2026-03-04T00:00:00Z", None),
        ("to Leeds", "object", {"city": "Leeds", "floor": 2}, {"city": "Leeds"}),
        ("Hello", "boolean", True, None),
    ],
)
def test_a_value_is_kept_only_if_the_text_holds_it_and_as_the_text_spells_it(text, type, written, stored):
    assert Source(text).fields({"order": written}, {"order": type}).get("order") == stored


def test_one_place_in_the_text_gives_one_value():
    types = {"order": "string", "amount": "number"}
    assert Source("Refund order 9034").fields({"order": "9034", "amount": 9034}, types) == {"order": "9034"}
    assert Source("Refund my 15").fields({"order": "15", "amount": 15}, types) == {"amount": 15}


def test_of_two_fields_that_claim_the_same_words_the_later_gets_them_unless_the_earlier_is_the_title():
    given, types = {"venue": "Leeds", "city": "Leeds"}, {"venue": "string", "city": "string"}
    assert Source("A table in Leeds").fields(given, types) == {"city": "Leeds"}
    twice = dict.fromkeys(("title", "description"), "printer jam")
    assert Source("A ticket for printer jam").fields(twice, {}) == {"title": "printer jam"}
    assert Source("Rate it 5").fields({"stars": 5, "out_of": 5}, {}) == {"stars": 5}


@pytest.mark.parametrize(
    ("text", "field", "written", "is_kept"),
    [
        ("Book a pub in Leeds", "venue_name", "pub", False),
        ("Book a pub in Leeds", "venue_name", "a pub", False),
        ("Book a Nando's in Leeds", "venue_name", "Nando's", True),
        ("Book the crown in Leeds", "venue_name", "crown", True),
        ("Rate this novel 3", "title", "novel", False),
        ("Rate the current novel 3", "title", "the current novel", False),
        ("Rate my current novel 3", "title", "Current Novel", False),
        ("File a leaking tap", "title", "leaking tap", True),
        ("File this leaking tap", "title", "leaking tap", True),
        ('Create a ticket called "This week"', "title", "This week", True),
        ("New ticket about current leakage", "title", "current leakage", True),
        ("The title is this week", "title", "this week", True),
        ("this week", "title", "this week", True),
        ("Book the place called a quiet night", "venue_name", "a quiet night", True),
        ("Create a backup job", "name", "backup", True),
        ("Come this evening", "time", "this evening", True),
    ],
)
def test_words_that_only_describe_a_thing_are_not_its_name(text, field, written, is_kept):
    assert Source(text).fields({field: written}, {field: "string"}) == ({field: written} if is_kept else {})
