"""A retry is the same person's same call. What was paid or denied stays so, whatever is tried in between."""

import pytest

CAP = {"tools": ["buy"], "sum": "args.amount", "max": 100}


def shop(desk, fails=1):
    bank = []

    def gate(whose, **principal):
        def buy(amount: int):
            bank.append((whose, amount))
            if len(bank) <= fails:
                raise TimeoutError
            return f"Bought with {whose}'s card."

        return desk.gate([buy], thread=f"{whose} {len(bank)}", **principal)

    return bank, gate


@pytest.mark.parametrize("has_principals", [True, False])
def test_another_customers_equal_write_is_no_retry(make_machine, has_principals):
    desk = make_machine({"tools": {"buy": {"idempotent": True}}})
    bank, gate = shop(desk)
    mia, bob = (gate(name, **({"principal": name} if has_principals else {})) for name in ("mia", "bob"))
    n = mia.call("buy", {"amount": 80}, key="k").n
    assert bob.call("buy", {"amount": 80}, key="k").ok
    assert [each.n for each in desk.pending().pending] == [n]
    assert mia.call("buy", {"amount": 80}, key="k").text == "Bought with mia's card."
    assert (len(bank), list(desk.pending().pending)) == (3, [])


def test_a_cap_counts_each_customers_write_in_doubt_and_a_retry_once(make_machine):
    desk = make_machine({"tools": {"buy": {"idempotent": True}}, "limits": {"all": CAP}})
    bank, gate = shop(desk)
    assert gate("mia", principal="mia").call("buy", {"amount": 80}).code == "outcome_unknown"
    assert gate("bob", principal="bob").call("buy", {"amount": 80}).code == "limit"
    assert gate("mia", principal="mia").call("buy", {"amount": 80}).ok
    assert bank == [("mia", 80)] * 2


@pytest.mark.parametrize("between", [{"amount": 500}, {"sum": 5}])
def test_a_refused_call_leaves_its_key_to_the_write_that_was_paid(make_machine, between):
    desk = make_machine({"tools": {"buy": {}}, "limits": {"all": CAP}})
    bank, gate = shop(desk, fails=0)
    mia = gate("mia")
    assert mia.call("buy", {"amount": 40}, key="k").ok
    assert mia.call("buy", between, key="k").outcome == "refused"
    assert mia.call("buy", {"amount": 40}, key="k").repeated
    assert bank == [("mia", 40)]


@pytest.mark.parametrize("days", [0, 8])
def test_each_thread_of_the_customer_is_told_that_a_write_was_found_done(make_machine, clock, days):
    desk = make_machine({"tools": {"buy": {}}})
    bank, gate = shop(desk)
    first = gate("mia", principal="mia")
    n = first.call("buy", {"amount": 80}).n
    clock.advance(days * 86400)
    desk.resolve(n, "happened")
    for mia in (gate("mia", principal="mia"), first):
        told, again = (mia.call("buy", {"amount": 80}, key="again") for _ in range(2))
        assert "did happen" in told.text and again.code == "approval"
    assert gate("bob", principal="bob").call("buy", {"amount": 80}).ok
    assert bank == [("mia", 80), ("bob", 80)]


def test_the_retry_of_an_edited_write_is_told_that_it_was_found_done(make_machine):
    desk = make_machine({"tools": {"buy": {"approval": True}}})
    bank, gate = shop(desk)
    mia = gate("mia")
    desk.approve(mia.call("buy", {"amount": 60}).n, set={"amount": 10})
    desk.resolve(mia.call("buy", {"amount": 60}).n, "happened")
    assert "did happen" in mia.call("buy", {"amount": 60}).text and bank == [("mia", 10)]


def test_a_denial_holds_for_another_spelling(make_machine):
    def pay(to: str):
        return "Paid."

    desk = make_machine({"tools": {"pay": {"approval": True}}})
    gate = desk.gate([pay], thread="chat")
    desk.deny(gate.call("pay", {"to": "ann"}).n)
    desk.approve(gate.call("pay", {"to": "bob"}).n, always=True)
    assert [gate.call("pay", {"to": to}).code for to in ("Ann ", "cy")] == ["approval", None]


@pytest.mark.parametrize("denies_first", [True, False])
def test_no_standing_approval_covers_a_call_that_was_denied(make_machine, denies_first):
    desk = make_machine({"tools": {"buy": {"approval": True}}})
    bank, gate = shop(desk, fails=0)
    mia = gate("mia")
    small, large = (mia.call("buy", {"amount": amount}).n for amount in (80, 9000))
    answers = [lambda: desk.deny(large), lambda: desk.approve(small, always=True)]
    assert all(answer().ok for answer in (answers if denies_first else answers[::-1]))
    assert [mia.call("buy", {"amount": 9000}).code for _ in range(2)] == ["denied", "approval"]
    assert mia.call("buy", {"amount": 70}).ok and bank == [("mia", 70)]
