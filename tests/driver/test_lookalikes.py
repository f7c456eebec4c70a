"""A value that only looks like its field's is dropped or moved, on the model's word."""

import pytest

from tests.driver.desk import opinion, plan

BOOKING = {
    "fields": {
        "venue": {"type": "string", "lookalikes": {"type of place": ["pub"]}},
        "home_town": {"type": "string", "lookalikes": {"state or country": ["Oregon", "Peru"]}},
        "time": "string",
        "guests": "integer",
    },
    "examples": [
        {"text": "Book Luigi's in Leeds tonight", "fields": {"venue": "Luigi's", "home_town": "Leeds"}},
        {"text": "A pub in Oregon for 4", "fields": {"guests": 4}},
    ],
}
NEW, YES = plan("booking"), opinion("OK, new booking")
TEXT = "Book Elba in Nevada for 2 on Monday"


def bookings(machine):
    return [row.fields for row in machine.list("BOOKING").objects]


@pytest.mark.parametrize(
    ("sorts", "stored"),
    [
        (("venue", "home town"), {"venue": "Elba", "home_town": "Nevada"}),
        (("venue", "state or country"), {"venue": "Elba"}),
        (("home town", "state or country"), {"home_town": "Elba"}),
        (("home town", "venue"), {"venue": "Elba", "home_town": "Nevada"}),
        (("type of place", "Venue"), {"venue": "Nevada"}),
        (("time", "type of place"), {"venue": "Elba"}),
        (("guests", "venue", "home town"), {"venue": "Elba", "home_town": "Nevada"}),
    ],
)
def test_a_value_goes_where_the_model_says_that_it_belongs(make_machine, ask, sorts, stored):
    machine = make_machine({"types": {"BOOKING": BOOKING}})
    filled = {"venue": "Elba", "home_town": "Nevada", "time": "Monday", "guests": 2}
    assert ask(machine, TEXT, NEW, filled, YES, *({"is": sort} for sort in sorts)).ok
    assert bookings(machine) == [stored | {"time": "Monday", "guests": 2}]


def test_a_sample_is_shown_in_the_example_that_holds_it_or_else_alone(make_machine, server, ask):
    machine = make_machine({"types": {"BOOKING": BOOKING}})
    ask(machine, TEXT, NEW, {"venue": "Elba"}, YES, {"is": "venue"})
    said = server.prompt()
    assert 'A pub in Oregon for 4\nWhat is "Oregon"?\n{"is": "state or country"}' in said
    assert 'tonight\nWhat is "Leeds"?\n{"is": "home town"}' in said
    assert 'JSON.\nWhat is "Peru"?' in said and said.endswith(f'{TEXT}\nWhat is "Elba"?')


def test_a_needed_value_that_is_dropped_is_asked_for_and_the_answer_is_believed(make_machine, ask):
    town = BOOKING["fields"]["home_town"] | {"needed": True}
    machine = make_machine(
        {"types": {"BOOKING": BOOKING | {"fields": BOOKING["fields"] | {"home_town": town}}}}
    )
    filled = {"home_town": "Nevada", "guests": 2}
    assert ask(machine, TEXT, NEW, filled, YES, {"is": "state or country"}).code == "incomplete"
    assert ask(machine, "Nevada, the town", plan("hello"), {"home_town": "Nevada"}, YES).ok
    assert bookings(machine) == [filled]


def test_a_kind_with_many_examples_does_not_crowd_the_plan(make_machine, server, ask):
    many = [{"text": f"Table number {n}", "fields": {"guests": n}} for n in range(9)]
    machine = make_machine(
        {"types": {"BOOKING": {"fields": {"guests": "integer"}, "examples": many}, "NOTE": {}}}
    )
    ask(machine, TEXT, NEW, {"guests": 2}, YES)
    assert [server.prompt(n).count("Table number") for n in range(3)] == [3, 9, 3]


def test_a_value_that_is_dropped_is_mentioned(make_machine, ask, write):
    machine = make_machine({"types": {"BOOKING": BOOKING}, "routes": {"CUSTOMER#ann": "outbox"}})
    script = NEW, {"home_town": "Nevada", "guests": 2}, YES, {"is": "state or country"}
    said = "I left out “Nevada”, which does not seem to be the home town."
    assert said in ask(machine, TEXT, *script).text
    assert said in write(machine, TEXT, *script)


@pytest.mark.parametrize(
    ("words", "sort", "stored"), [("Leeds", "destination", {"origin": "Leeds"}), ("a pub", "stop name", {})]
)
def test_a_value_moves_neither_to_a_like_field_nor_past_grounding(make_machine, ask, words, sort, stored):
    town = BOOKING["fields"]["home_town"]
    trip = {
        "fields": {"origin": town, "destination": town, "stop_name": "string", "seats": "integer"},
        "examples": [{"text": "Hull to York", "fields": {"origin": "Hull", "destination": "York"}}],
    }
    machine = make_machine({"types": {"BOOKING": trip}})
    ask(machine, f"I need 2 seats from {words}", NEW, {"origin": words, "seats": 2}, YES, {"is": sort})
    assert bookings(machine) == [stored | {"seats": 2}]
