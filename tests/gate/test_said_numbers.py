"""Words that can be read in two ways vouch for neither reading."""

import pytest

CASES = [
    ("Refund order 17 250 dollars", [], [17250, 250]),
    ("Cancel 101,102,103", [], [101102103]),
    ("Pay 1.500 EUR", [], [1.5, 1500]),
    ("Pay 1 100 EUR", [], [100, "100", 1]),
    ("Call +1 415 555 0100", ["+1 415 555 0100"], ["+1 415 555", "0100"]),
    ("IBAN DE89 3704 0044 0532", [], ["3704", 3704]),
    ("See https://a.example/x", ["https://a.example/x"], ["http://a.example/x"]),
    ("See a.example/x or http://b.example", ["http://a.example/x", "http://b.example"], []),
    ("Pay $101,102 or 250,000 or 1,100 or 2 000 or 0.125", [101102, 250000, 1100, 2000, 0.125], []),
    ("Pay $50/month, Rs.500, USD60 or 70EUR for ORD80", [50, 500, 60, 70], [80]),
    ("Pay 50 cents, 5 million or 7 more", [7], [50, 5]),
    ("For W23 50 dollars, and 60 2030-01-05", ["W23", 50, 60], []),
]


@pytest.mark.parametrize(("words", "said", "not_said"), CASES)
def test_only_the_one_sure_reading_was_said(make_machine, words, said, not_said):
    def use(value):
        return "Done."

    rules = {"named": {"if": "said(args.value)", "else": "Not named."}}
    gate = make_machine({"tools": {"use": {"rules": rules}}}).gate([use], thread="chat")
    gate.hear(words)
    assert [value for value in (*said, *not_said) if gate.call("use", {"value": value}).ok] == said
