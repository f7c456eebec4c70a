"""/threads, /conversation and /calls."""

import contextlib

import pytest

from htsm import ToolError
from htsm.driver.driver import Driver
from tests.driver.desk import DESK, new_ticket, plan, step
from tests.driver.server import Server
from tests.support import receive
from tests.web.desk import ask_for_refund, environment, prune

BOB = "CUSTOMER#bob"
SHOP = {
    "types": {"ORDER": {"key": "id", "read": "self.user == principal", "fixed": ["user"]}},
    "tools": {
        "find": {"reads": True, "learn": {"$": "ORDER"}},
        "refund": {
            "repeatable": True,
            "ids": {"$.id": "ORDER"},
            "rules": {
                "positive": {"if": "args.amount > 0", "else": "Too little."},
                "even": {"if": "args.amount % 2 == 0", "else": "Odd."},
                "never": {"if": "true", "else": "No."},
            },
            "approval": "args.amount > 100",
        },
    },
}


def find(id: str):
    return {"id": id, "user": "mia" if id == "W1" else "bob"}


def refund(id: str, amount: int):
    if amount in (8, 10):
        raise ToolError("The card is closed.") if amount == 8 else TimeoutError()
    return {"paid": float(amount)}


def shop(make_machine, mode):
    desk = make_machine(SHOP | {"config": {"tools": {"mode": mode}}})
    gate = desk.gate([find, refund], thread="chat", principal="mia")
    for id in ("W1", "W2"):
        gate.call("find", {"id": id})
    for amount in (2, 2, -1, 200, 8, 10):
        gate.call("refund", {"id": "W1", "amount": amount}, key=f"k{amount}" if mode == "enforce" else None)
    return desk


def test_a_thread_reads_as_its_own_story_with_the_words_of_each_turn(make_machine, clock):
    desk = make_machine(environment())
    first = ask_for_refund(desk, "bob", "A-1", 480, "It leaks.")
    ask_for_refund(desk, "ann", "A-2", 500, "Mine is cracked.")
    desk.acting("model", BOB).send(BOB, "NOTIFY", "We are looking into it.")
    desk.deny(2, "Not Bob's business.")
    desk.approve(1, by="Dana")
    receive(desk, "MACHINE#billing", f'CONFIRM {first} : receipt = "R-1"', narrative="Paid today.")
    receive(desk, BOB, narrative="Thanks!")
    desk.send(BOB, "NOTIFY", "You are welcome.")
    receive(desk, BOB, "UPDATE THE_KETTLE : ok = false")
    desk.deny(3, "Which kettle?")

    turns = desk.conversation(BOB).turns
    assert [(turn.sort, turn.by or turn.who, turn.words) for turn in turns if turn.words or turn.by][:-1] == [
        ("mail in", BOB, "It leaks."),
        ("mail out", "model", "We are looking into it."),
        ("decision", "Dana", ""),
        ("mail out", "rule", "Your refund of 480 for order A-1 is approved."),
        ("mail in", "MACHINE#billing", "Paid today."),
        ("mail in", BOB, "Thanks!"),
        ("mail out", "operator", "You are welcome."),
        ("mail out", "machine", turns[-3].words),
        ("decision", "operator", "Which kettle?"),
    ]
    assert "Which kettle?" in turns[-1].words and turns[0].actions[1] == "SUBMIT THE_REFUND"
    text = desk.parse_input(f"conversation {BOB}").text
    assert "Noted" not in text and "A-2" not in text and "business" not in text

    pages = [desk.conversation(BOB, limit=4, after=0)]
    while pages[-1].later:
        pages.append(desk.conversation(BOB, limit=4, after=pages[-1].turns[-1].entry))
    assert [turn for page in pages for turn in page.turns] == turns
    latest = desk.conversation(BOB, limit=2)
    assert desk.conversation(BOB, before=latest.turns[0].entry).turns + latest.turns == turns
    assert f"{latest.earlier} earlier entries" in latest.text


def test_an_expiry_and_a_timers_mail_belong_to_the_thread_and_pruning_is_said(make_machine, clock):
    desk = make_machine(environment())
    ask_for_refund(desk, "bob", "A-1", 480, "It leaks.")
    receive(desk, BOB, "UPDATE THE_KETTLE : ok = false")
    clock.advance("1h")
    prune(desk, clock)
    assert [(row.thread, row.pending) for row in desk.threads(search="BOB").threads] == [(BOB, 2)]
    clock.advance("8d")
    desk.tick()
    result = desk.conversation(BOB)
    assert result.text.startswith(f"The history up to entry {result.pruned} has been pruned.")
    assert "A-1 has expired" in result.text and "it expired after 7d" in result.text


def test_threads_are_listed_and_an_unknown_one_is_explained(make_machine):
    desk = make_machine()
    for name, words in [("ann", "Grüße"), ("bob", "Hello")]:
        receive(desk, f"CUSTOMER#{name}", narrative=words)
    assert [(row.thread, row.words) for row in desk.threads(limit=1).threads] == [(BOB, "Hello")]
    assert (desk.threads(limit=1).more, desk.threads(search="GRÜSSE").threads[0].thread) == (
        1,
        "CUSTOMER#ann",
    )
    assert desk.conversation("CUSTOMER#bobb").text.endswith("Did you mean CUSTOMER#bob?")
    assert desk.conversation("Bob").text.endswith("Did you mean CUSTOMER#bob?")
    assert desk.acting(thread=BOB).conversation().thread == BOB
    model = desk.acting("model", BOB)
    assert {model.threads().code, model.conversation().code, model.calls().code} == {"forbidden"}


def test_each_step_of_a_model_and_its_closing_words_are_one_turn(make_machine):
    desk, server = make_machine(DESK), Server()
    try:
        server.say(plan("ticket", step("conclude", text="Nothing is open.")), *new_ticket("scanner"))
        with contextlib.closing(Driver(desk, server.url, "scripted")):
            desk.ask("The scanner jams. What is open?")
    finally:
        server.stop()
    turns = desk.conversation().turns
    assert [turn.words for turn in turns if turn.sort == "reply"] == ["Nothing is open."]
    assert ["Minted" in f"{turn.text} {turn.result}" for turn in turns].count(True) == 1


def test_tool_calls_are_turns_with_their_verdicts_and_results(make_machine):
    turns = shop(make_machine, "enforce").conversation("chat").turns[1:]
    assert [(turn.sort, turn.outcome, turn.rules, turn.result, turn.pending) for turn in turns] == [
        ("call", "done", [], '{"id": "W1", "user": "mia"}', None),
        ("call", "refused", [], None, None),
        ("call", "done", [], None, None),
        ("result", "done", [], '{"paid": 2.0}', None),
        ("call", "done", [], None, None),
        ("call", "refused", ["positive", "even"], None, None),
        ("call", "held", [], None, 1),
        ("call", "done", [], None, None),
        ("result", "failed", [], None, None),
        ("call", "done", [], None, None),
        ("result", "unknown", [], None, 2),
    ]
    assert (turns[5].actions, "The card is closed" in turns[8].text) == (['refund(id="W1", amount=-1)'], True)


@pytest.mark.parametrize(
    ("mode", "tools", "stopped"),
    [
        ("enforce", [("find", 1, 0, 1, 0, 0), ("refund", 1, 1, 1, 1, 0)], lambda n: (n, 0)),
        ("observe", [("find", 2, 0, 0, 0, 1), ("refund", 4, 0, 0, 1, 2)], lambda n: (0, n)),
    ],
)
def test_each_call_is_counted_once_by_its_tool_and_its_rules(make_machine, mode, tools, stopped):
    desk = shop(make_machine, mode)
    result = desk.calls()
    assert [(it.tool, it.ran, it.held, it.refused, it.failed, it.would) for it in result.tools] == tools
    assert {(it.tool, it.rule): (it.stopped, it.would) for it in result.rules} == {
        ("find", "unknown"): stopped(1),
        ("refund", "positive"): stopped(1),
        ("refund", "even"): stopped(1),
        ("refund", "never"): (0, 0),
        ("refund", "approval"): stopped(1),
    }
    [odd] = desk.calls("refund", rule="even").calls
    assert ("Odd." in odd.text, odd.would) == (True, "refused" if mode == "observe" else None)
    assert len(desk.calls(verdict="would").calls) == (3 if mode == "observe" else 0)
    assert desk.calls(limit=2).more == len(result.calls) - 2
    assert (result.since, "Counted from entry" in desk.calls(last=2).text) == (None, True)
    assert desk.acting(thread="other").calls().calls == []


@pytest.mark.parametrize(("ending", "verdict"), [("happened", "ran"), ("failed", "failed")])
def test_a_write_that_may_have_happened_is_never_called_failed(make_machine, ending, verdict):
    desk = shop(make_machine, "enforce")
    assert "model got no result (outcome unknown)" in desk.conversation("chat").text
    [unsure] = desk.calls(verdict="unknown").calls
    assert (unsure.pending, desk.calls().tools[-1].unknown) == (2, 1)
    desk.resolve(2, ending)
    last = desk.calls().calls[-1]
    assert (last.entry, last.verdict, last.pending, desk.calls().tools[-1].unknown) == (
        unsure.entry,
        verdict,
        None,
        0,
    )


def test_a_held_call_says_what_became_of_its_request(make_machine):
    desk = shop(make_machine, "enforce")
    assert [row.pending for row in desk.calls(verdict="held").calls] == [1]
    desk.deny(1, "Too much")
    [held] = desk.calls(verdict="held").calls
    assert (held.pending, held.text.endswith("Then the operator denied it: Too much.")) == (None, True)
