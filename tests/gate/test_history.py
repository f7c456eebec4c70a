"""What is stored of calls, and where people and models find it."""

import json

import pytest

from htsm import Machine
from tests.gate.shop import refund_of
from tests.support import htsm, receive

CARD, CODE = "4111111111111111", "7391"
PAY = {
    "types": {"WALLET": {"key": "id"}},
    "tools": {
        "pay": {
            "secret": ["card", "token"],
            "learn": {"$": "WALLET"},
            "rules": {
                "visa": {"if": "args.card.number.startsWith('4')", "else": "{args.card.number} is no Visa."}
            },
            "approval": "args.amount > 100",
        }
    },
}


def everything_stored(machine):
    return b"".join(file.read_bytes() for file in machine.home.rglob("*") if file.is_file())


@pytest.mark.parametrize("as_text", [False, True])
def test_a_secret_is_judged_and_passed_on_but_never_stored(desk_with, as_text):
    def pay(card, amount):
        if amount == 1:
            raise OSError(f"the bank lost {card['number']}")
        result = {"id": "w1", "echo": f"Paid with {card['number']}.", "more": [{"token": "tok_9zq"}]}
        return json.dumps(result) if as_text else result

    desk = desk_with(PAY)
    gate = desk.gate([pay])

    def call(amount, number=CARD):
        return gate.call(
            "pay", {"card": {"number": number, "code": int(CODE)}, "amount": amount}, key=str(amount)
        )

    assert "tok_9zq" in call(5).text and call(5).repeated
    assert call(1).code == "outcome_unknown" and call(5, "5500000000000004").rules == ["visa"]
    desk.approve(call(200).n)
    assert call(200, CARD[:-1] + "2").outcome == "held" and call(200).ok
    stored = everything_stored(desk)
    assert b"Paid with (secret)." in stored
    assert [
        word for word in (CARD[:-1], "5500000000000004", f":{CODE}}}", "tok_9zq") if word.encode() in stored
    ] == []


@pytest.mark.parametrize("wrap", [str, lambda text: [text], lambda text: {"id": "w", "n": 1, "text": text}])
def test_no_more_than_the_limit_is_stored_and_the_model_gets_everything(desk_with, wrap):
    tools = {"echo": {"learn": {"$": "WALLET"}}}
    desk = desk_with(PAY | {"tools": tools, "config": {"tools": {"size_limit": 1000}}})
    gate, large = desk.gate({"echo": lambda text: wrap(text)}), "é" * 100_000
    assert gate.call("echo", {"text": large}, key="k").value == wrap(large)
    again = gate.call("echo", {"text": large}, key="k")
    assert again.repeated and "not stored whole" in again.text and len(again.text.encode()) <= 1000
    assert not gate.call("echo", {"text": large + "!"}, key="k").repeated
    assert ("é" * 501).encode() not in everything_stored(desk)


def test_calls_and_results_are_in_the_log_and_in_why(desk, gate):
    gate.call("refund", refund_of(900))
    gate.call("refund", refund_of())
    entries = desk.acting("operator", gate.thread).log().entries
    assert [(entry.kind, entry.outcome) for entry in entries[1:]] == [
        ("call", "refused"),
        ("call", "done"),
        ("result", "done"),
    ]
    refused, _, result = (json.loads(desk.log(entry=entry.n).entries[0].input) for entry in entries[1:])
    assert (refused["args"], refused["rules"]) == (refund_of(900), ["amount"])
    assert (result["args"], result["result"]["refunded"]) == (refund_of(), 40)
    causes = {cause.field: cause.by for cause in desk.why("ORDER##W23").causes}
    assert causes["refunded"] == "refund"


def test_a_threads_packet_lists_its_writes_and_no_others(desk, gate, shop):
    gate.call("refund", refund_of())
    shop.during_refund = lambda: 1 / 0
    gate.call("refund", refund_of(7, "#W25"))
    packet = desk.acting("model", gate.thread).rehydrate(peek=True).text
    assert 'outcome unknown: refund(order_id="#W25"' in packet and 'done: refund(order_id="#W23"' in packet
    assert "refund(" not in desk.acting("model", "another").rehydrate(peek=True).text


@pytest.mark.parametrize("how", ["prune", "export"])
def test_once_still_holds_after_a_prune_or_an_import(desk, gate, shop, clock, tmp_path, how):
    gate.call("get_order", {"order_id": "#W23"})
    gate.call("refund", refund_of(), key="k")
    home = desk.home if how == "prune" else tmp_path / "copy"
    if how == "prune":
        assert htsm("prune", "--before", "2100-01-01", "--cache", cwd=home).returncode == 0
    else:
        exported = htsm("export", cwd=desk.home).stdout
        assert htsm("import", "-", "--home", home, cwd=tmp_path, stdin=exported).returncode == 0
    with Machine.open(home, clock=clock) as after:
        again = after.gate(shop.tools, thread=gate.thread)
        assert again.call("refund", refund_of(5)).rules == ["once"]
        repeat = again.call("refund", refund_of(), key="k")
        assert repeat.repeated and repeat.has_value == (how == "export")
    assert len(shop.refunds) == 1


def test_mail_and_tools_share_the_cache(desk_with):
    rule = {"if": "get('ITEM', args.id).stock > 0", "else": "Sold out."}
    tools = {
        "look": {"reads": True, "learn": {"$": "ITEM"}},
        "sell": {"ids": {"$.id": "ITEM"}, "rules": {"r": rule}},
    }
    desk = desk_with({"types": {"ITEM": {"key": "id"}}, "tools": tools, "config": {"settle": 0}})
    gate = desk.gate(
        {"look": lambda id: {"stock": 1, "odd name!": "a\nb", "": None}, "sell": lambda id: "sold"}
    )
    gate.call("look", {"id": "x"})
    receive(desk, "ENVIRONMENT", "UPDATE ITEM#x : stock = 0")
    assert gate.call("sell", {"id": "x"}).text == "Refused: Sold out."
    assert receive(desk, "ENVIRONMENT", "QUERY ITEM#x").outcome == "done"
    assert desk.status("ITEM#x").fields["odd name!"] == "a\nb"


LOG_IN = {"types": {"USER": {"key": "id"}}, "tools": {"log_in": {"secret": ["pin"], "learn": {"$": "USER"}}}}


@pytest.mark.parametrize(
    ("tool", "arguments", "answer"),
    [
        ("login", {"pin": "918273"}, None),
        ("log_in", {"PIN": "918273"}, None),
        ("log_in", {"pin": "918273"}, {"id": "u", "entered": 918273}),
        ("log_in", {"pin": '"918273\\'}, {"id": "u", "said": "Wrong: " + repr('"918273\\')}),
        ("log_in", {"pin": ""}, {"id": "u", "body": '{"pin": "918273"}'}),
    ],
)
def test_a_secret_is_not_stored_under_another_spelling(desk_with, tool, arguments, answer):
    desk = desk_with(LOG_IN)
    desk.gate({"log_in": lambda pin: answer}).call(tool, arguments)
    assert b"918273" not in everything_stored(desk)


def test_a_secret_hides_no_other_argument_and_spoils_no_field(desk_with):
    desk = desk_with(LOG_IN | {"tools": {"log_in": LOG_IN["tools"]["log_in"] | {"approval": True}}})
    gate, arguments = (
        desk.gate({"log_in": lambda to, pin: {"id": "u", "since": "2026-01-01"}}),
        {"to": "2026", "pin": "2026"},
    )
    gate.call("log_in", arguments)
    assert desk.pending().pending[0].detail == 'log_in(to="2026", pin="(secret)")'
    desk.approve(1)
    assert gate.call("log_in", arguments).ok and desk.status("USER#u").fields["since"] == "2026-01-01"


def test_arguments_too_large_to_show_cannot_be_approved(desk_with):
    result = desk_with({}).gate({"save": lambda text: "saved"}).call("save", {"text": "x" * 70_000})
    assert result.code == "bad_arguments" and "size_limit" in result.text
