import base64
import json
import random
import re
import threading

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from htsm import EnvironmentFileError, Machine
from htsm.service.server import Server
from tests.service.desk import RULES, free_port, refund, token_for
from tests.support import eventually, outgoing, receive, write_environment

SECRET, OTHER = (f"whsec_{base64.b64encode(letter * 32).decode()}" for letter in (b"a", b"b"))
HOSTILE = "@everyone <!channel> <@U1> *b* _i_ `c` [x](https://evil.example) evil.example 1.2.3.4 :ok: \n# h <b>&amp;"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("HTSM_WEBHOOK_SECRET", SECRET)


def test_two_machines_exchange_mail_once_and_in_order_through_kills_of_either(tmp_path, start, stack):
    ids, ports, count = ("MACHINE#desk01", "MACHINE#bank01"), (free_port(), free_port()), 60
    machines = []
    for own, other in ((0, 1), (1, 0)):
        url = f"http://127.0.0.1:{ports[other]}/v1/mail"
        rules = {"id": ids[own], "routes": {ids[other]: url}, "config": {"route_tokens": {url: "PEER_TOKEN"}}}
        write_environment(tmp_path / str(own), rules)
        machines.append(stack.enter_context(Machine.open(tmp_path / str(own))))
        machines[own]._runtime._send_over_network = lambda *_: None  # Only the services deliver.
    given = [token_for(machines[1 - own], "sender", ids[own]) for own in (0, 1)]
    for own, machine in enumerate(machines):
        with machine.batch():
            assert all(machine.send(ids[1 - own], "NOTIFY", narrative=f"Letter {n}").ok for n in range(count))
    services = [start(machines[own].home, PORT=str(ports[own]), PEER_TOKEN=given[own]) for own in (0, 1)]

    def letters(own):
        mail = machines[own].inbox(peek=True, limit=500).mail
        return [it.narrative for it in mail if it.sender == ids[1 - own]]

    chance = random.Random(1)
    for turn in range(4):
        own, enough = turn % 2, min(count, len(letters(turn % 2)) + chance.randint(1, 5))
        eventually(lambda own=own, enough=enough: len(letters(own)) >= enough)
        services[own].kill()
        for each, machine in enumerate(machines):
            assert all(
                machine.send(ids[1 - each], "NOTIFY", narrative=f"Letter {count + n}").ok for n in range(20)
            )
        count += 20
        services[own].start()
    for own in (0, 1):
        eventually(lambda own=own: len(letters(own)) >= count)
        eventually(lambda own=own: not machines[1 - own].pending().pending)
        assert letters(own) == [f"Letter {n}" for n in range(count)]


def test_two_machines_that_answer_each_other_do_not_wait_for_each_other(make_machine, stack, monkeypatch):
    ids = ("MACHINE#desk01", "MACHINE#bank01")
    machines = [make_machine({"id": id}, id[-6:]) for id in ids]
    urls = [f"{stack.enter_context(Server(it, '127.0.0.1:0')).url}/v1/mail" for it in machines]
    for own, other in ((0, 1), (1, 0)):
        monkeypatch.setenv(f"TOKEN_{own}", token_for(machines[other], "sender", ids[own]))
        config = {"route_tokens": {urls[other]: f"TOKEN_{own}"}}
        write_environment(
            machines[own].home, {"id": ids[own], "routes": {ids[other]: urls[other]}, "config": config}
        )
        machines[own].tick()
    assert machines[0].send(ids[1], "QUERY").ok
    eventually(lambda: [it for it in machines[0].log().entries if (it.kind, it.author) == ("mail", ids[1])])
    assert [it.pending().pending for it in machines] == [[], []]


def test_webhooks_are_signed_retried_in_order_and_never_redirected(
    make_machine, stand_in, clock, monkeypatch
):
    monkeypatch.setenv("HTSM_WEBHOOK_SECRET", f"{OTHER} {SECRET}")
    hook = stand_in()
    hook.answer = lambda _: (307, {})
    machine = make_machine({"routes": {"BANK": f"{hook.url}/private?k=private"}})
    for n in range(3):
        machine.send("BANK", "NOTIFY", narrative=f"Letter {n}")
    (row,) = eventually(lambda: machine.pending().pending)
    assert "HTTP 307" in row.text and "private" not in row.text + machine.acting("model").env().text
    hook.answer = lambda _: (204, {})
    clock.advance(5)
    eventually(lambda: machine.tick() and len(hook.received) >= 4)
    texts = [Webhook(SECRET).verify(it.body, it.headers)["data"]["text"] for it in hook.received]
    assert [text.split()[-1] for text in texts] == ["0", "0", "1", "2"]
    assert {it.path for it in hook.received} == {"/private?k=private"}
    assert hook.received[0].headers["webhook-id"] == hook.received[1].headers["webhook-id"]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(hook.received[0].body + b" ", hook.received[0].headers)


def test_nothing_goes_out_unsigned(make_machine, stand_in, monkeypatch):
    monkeypatch.delenv("HTSM_WEBHOOK_SECRET")
    hook = stand_in()
    machine = make_machine({"routes": {"BANK": hook.url}})
    machine.send("BANK", "NOTIFY", narrative="Hi")
    assert (
        "HTSM_WEBHOOK_SECRET" in eventually(lambda: machine.pending().pending)[0].text and not hook.received
    )


def test_a_receiver_that_hangs_holds_up_no_command_and_no_other_route(make_machine, stand_in):
    slow, quick, released = stand_in(), stand_in(), threading.Event()
    slow.answer = lambda _: (released.wait(60), (200, {}))[1]
    machine = make_machine({"routes": {"SLOW": slow.url, "QUICK": quick.url, "NEAR": "near"}})
    assert all(machine.send(to, "NOTIFY", narrative="Hi").ok for to in ("SLOW", "QUICK", "NEAR"))
    eventually(lambda: slow.received and quick.received)
    assert outgoing(machine, "near") and machine.pending().pending == []
    released.set()


def test_a_request_reaches_a_webhook_and_a_chat_with_a_link_and_no_markup(
    make_machine, stand_in, monkeypatch
):
    hook, chat = stand_in(), stand_in()
    monkeypatch.setenv("CHAT_URL", f"mmost://{chat.url.removeprefix('http://')}/privatetoken")
    config = {"url": "https://desk.example.com", "notify": [hook.url, "$CHAT_URL", "OPERATOR"]}
    machine = make_machine(RULES | {"config": config})
    gate = machine.gate([refund], thread=HOSTILE[:30])
    pieces = [HOSTILE[at : at + 30] for at in range(0, len(HOSTILE), 10)]
    numbers = [gate.call("refund", {"order": piece, "amount": 150}).n for piece in pieces]
    eventually(lambda: len(hook.received) == len(chat.received) == len(numbers))
    for n, signed, said in zip(numbers, hook.received, chat.received, strict=True):
        link, data = (
            f"https://desk.example.com/#n={n}",
            Webhook(SECRET).verify(signed.body, signed.headers)["data"],
        )
        assert (data["n"], data["kind"], data["link"]) == (n, "approval", link)
        title, words, last = json.loads(said.body)["text"].splitlines()
        assert (title, last) == (f"Waiting for the operator of MACHINE#desk01: approval {n}", link)
        assert re.fullmatch(r"refund order=(?:[A-Za-z0-9 =]|(?<=\d)\.\d+ )*amount=150", words), words
    assert "everyone" in chat.received[0].body.decode() and len(outgoing(machine)) == len(numbers)
    assert "privatetoken" not in machine.log(limit=200).text + machine.env().text


def test_a_failed_announcement_is_not_announced_and_follows_a_mended_url(make_machine, stand_in):
    broken, mended = stand_in(), stand_in()
    broken.answer = lambda _: (500, {})
    machine = make_machine(RULES | {"config": {"notify": broken.url}})
    machine.gate([refund]).call("refund", {"order": "o1", "amount": 150})
    eventually(lambda: machine.pending(kind="delivery").pending)
    write_environment(machine.home, RULES | {"config": {"notify": mended.url}})
    eventually(lambda: machine.tick() and not machine.pending(kind="delivery").pending)
    machine.close()
    assert [json.loads(it.body)["data"]["kind"] for it in mended.received] == ["approval"]


def test_no_sender_or_model_can_name_a_url(make_machine, stand_in):
    hook = stand_in()
    machine = make_machine({"config": {"notify": hook.url}})
    model = machine.acting("model")
    assert not any(model.send(to, "NOTIFY", narrative="Hi").ok for to in (hook.url, "config.notify:0"))
    assert model.route("BANK", hook.url).code == "forbidden"
    receive(machine, "config.notify:0", narrative="Hello")
    machine.close()
    assert all(json.loads(it.body)["type"] == "waiting" for it in hook.received)


@pytest.mark.parametrize(
    "url", ["http://bank.example/mail", "https://me:pw@bank.example", "ftp://bank.example"]
)
def test_a_url_that_is_not_safe_is_refused_where_it_is_written(make_machine, url):
    with pytest.raises(EnvironmentFileError, match="routes"):
        make_machine({"routes": {"BANK": url}})
    assert make_machine({}, "other").route("BANK", url).code == "bad_path"
