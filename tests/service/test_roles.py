import json

import pytest

from htsm import Machine
from htsm.admin import tokens
from tests.replicas import servers
from tests.service.desk import NAMES, RULES, Desk, ask, call_of, refund, token_for
from tests.support import eventually, htsm, message, write_environment

ALLOWED = {
    "/v1/pauses/note": {"app", "operator"},
    "/v1/pauses/answer": {"app", "operator"},
    "/v1/commands/": {"operator"},
    "/v1/mail": {"sender"},
    "/v1/": {"app"},
    "/metrics": {"app", "operator"},
    "/": {"operator"},
}
OPEN = ("/healthz", "/openapi.json")


def guarded_routes(desk):
    """Each with a body that is no JSON, so that a caller who is let in changes nothing either."""
    routes = [it for it in desk.server.app.routes if it.path not in OPEN]
    assert len(routes) > 65
    return [(it.path.replace("{name}", "main.js"), b"?" if it.method == "POST" else None) for it in routes]


@pytest.mark.parametrize("role", NAMES)
def test_each_route_lets_in_exactly_its_roles(desk, role):
    for path, body in guarded_routes(desk):
        allowed = next(roles for start, roles in ALLOWED.items() if path.startswith(start))
        let_in = 200 if body is None or path == "/api/sign-in" else 400
        assert (path, desk.ask(path, body, role).status) == (path, let_in if role in allowed else 403)


@pytest.mark.parametrize(
    "fault", ["missing", "expired", "revoked", "forged", "another machine's", "its digest"]
)
def test_no_route_answers_a_token_that_is(desk, clock, make_machine, fault):
    offered = []
    for role in NAMES:
        token = token_for(desk.machine, role, "OTHER", lasts=60 if fault == "expired" else None)
        assert ask(desk.url, "/v1/rules", token=token).status != 401
        if fault == "forged":
            token = token[:-1] + ("0" if token[-1] != "0" else "1")
        elif fault == "another machine's":
            token = token_for(make_machine(RULES, role), role)
        elif fault == "its digest":
            token = tokens.PREFIX + tokens._digest(token)
        offered.append(None if fault == "missing" else token)
    clock.advance(61)
    if fault == "revoked":
        tokens.revoke(desk.runtime, "OTHER")
    head = desk.runtime.head
    for path, body in guarded_routes(desk):
        for token in set(offered):
            answer = ask(desk.url, path, body, token)
            assert (path, answer.status, answer.headers["www-authenticate"]) == (path, 401, "Bearer")
    assert desk.runtime.head == head and [ask(desk.url, path).status for path in OPEN] == [200, 200]


def test_the_pages_cookie_fetches_its_files_and_nothing_else_until_it_expires(desk, clock):
    cookie = desk.ask("/api/sign-in", b"", "operator").headers["set-cookie"].partition(";")[0]
    for path, body in guarded_routes(desk):
        status = ask(desk.url, path, body, headers={"Cookie": cookie}).status
        assert (path, status) == (path, 200 if path in ("/", "/main.js") else 401)
    assert ask(desk.url, "/", headers={"Cookie": cookie.replace("=1", "=2")}).status == 401
    clock.advance(13 * 3600)
    assert ask(desk.url, "/", headers={"Cookie": cookie}).status == 401


def test_a_decision_has_the_tokens_name_whatever_name_it_gives(desk):
    gate, dana = desk.connect().gate([refund], thread="chat"), desk.connect("operator")
    assert dana.approve(gate.call("refund", {"order": "o1", "amount": 150}).n, by="the boss").ok
    assert dana.log(limit=1).entries[0].by == "dana"
    assert dana.route("BANK#b00001").ok and dana.log(limit=1).entries[0].author == "dana"


def test_a_sender_sends_only_as_itself_and_only_to_this_machine(desk):
    head = desk.runtime.head
    assert desk.ask("/v1/mail", message("ENVIRONMENT", narrative="Hi"), "sender").status == 403
    assert desk.runtime.head == head
    for _ in range(2):
        assert desk.ask("/v1/mail", message(NAMES["sender"], narrative="Hi", id="m1"), "sender").status == 200
        elsewhere = message(NAMES["sender"], narrative="Ho", id="m2", to="MACHINE#other1")
        assert desk.ask("/v1/mail", elsewhere, "sender").json["code"] == "misrouted"
    assert [mail.narrative for mail in desk.machine.inbox().mail if mail.sender == NAMES["sender"]] == ["Hi"]


@pytest.mark.parametrize("role", ["app", "operator"])
@pytest.mark.parametrize("way", ["yes", "edit"])
def test_only_an_operators_answer_to_a_pause_approves(desk, role, way):
    def begin(amount):
        return desk.ask("/v1/calls/begin", {"call": call_of(amount, key="c1")}).json

    def pause(what, **values):
        body = {"thread": "chat", "pause" if what == "note" else "answer": {"key": "c1"} | values}
        assert desk.ask(f"/v1/pauses/{what}", body, role).status == 200

    pause("note", n=begin(150)["verdict"]["n"], mark="m")
    if way == "yes":
        pause("answer", approved=True)
    else:
        pause("answer", approved=False, edit="other")
        pause("note", n=begin(160)["verdict"]["n"], mark="m", approves_edit=True)
    assert begin(150 if way == "yes" else 160)["next"] == ("run" if role == "operator" else "answer")


def test_an_app_cannot_pass_an_approval_off_as_a_confirmation(desk):
    n = desk.ask("/v1/calls/begin", {"call": call_of(150)}).json["verdict"]["n"]
    assert (
        desk.ask("/v1/threads/confirm", {"thread": "chat", "n": n, "yes": True}).json["outcome"] == "refused"
    )
    assert [row.n for row in desk.machine.pending().pending] == [n]


@pytest.mark.parametrize("values", ["first", "shown", "afresh"])
@pytest.mark.parametrize("meant", [150, 9000])
def test_an_approval_does_not_stretch_to_arguments_that_an_app_calls_validated(desk, values, meant):
    desk.machine.approve(desk.ask("/v1/calls/begin", {"call": call_of(150)}).json["verdict"]["n"])
    before = {"written": call_of(150)["args"], "meant": call_of(meant)["args"], "values": values}
    step = desk.ask("/v1/calls/begin", {"call": call_of(9000, before=before)})
    assert step.status == 200 and step.json["next"] != "run"


def test_an_app_cannot_claim_an_edit_a_lease_without_end_or_anothers_ticket(desk):
    assert desk.ask("/v1/calls/begin", {"call": call_of(150, edit_of="x")}).json["next"] == "answer"
    for lease in ("runner", 1e9):
        assert desk.ask("/v1/calls/begin", {"call": call_of(), "lease": lease}).status == 400
    ticket = desk.ask("/v1/calls/begin", {"call": call_of()}).json["ticket"]
    finish = {"call": call_of(150), "ticket": ticket, "reply": {"ending": "returned", "result": "ok"}}
    assert desk.ask("/v1/calls/finish", finish).json["code"] == "bad_ticket"


def test_the_command_prints_a_token_once_and_stores_none(tmp_path):
    write_environment(tmp_path, RULES)
    made = [
        htsm("token", "create", "dana", "--role", "operator", "--group", "finance", cwd=tmp_path)
        for _ in "12"
    ]
    first, second = json.loads(htsm("token", "list", "--json", cwd=tmp_path).stdout)["tokens"]
    assert (first["name"], first["groups"]) == ("dana", ["finance"])
    assert htsm("token", "revoke", first["id"], cwd=tmp_path).returncode == 0
    assert second["id"] in (left := htsm("token", "list", cwd=tmp_path).stdout) and first["id"] not in left
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert all(len(it.stdout.split()) == 1 and it.stdout.strip()[5:].encode() not in stored for it in made)
    assert "--role" in htsm("token", "create", "x", cwd=tmp_path).stderr
    assert "sends as" in htsm("token", "create", "x", "--role", "sender", cwd=tmp_path).stderr
    assert htsm("token", "revoke", "nobody", cwd=tmp_path).returncode == 1


def test_replicas_share_tokens_revocations_and_tickets(tmp_path, postgres, database, stack):
    desks = []
    for name in ("one", "two"):
        write_environment(tmp_path / name, RULES)
        url = servers.url(postgres.port, database)
        desks.append(Desk(stack.enter_context(Machine.open(tmp_path / name, journal=url)), stack))
    one, two = desks
    ticket = one.ask("/v1/calls/begin", {"call": call_of()}).json["ticket"]
    finish = {"call": call_of(), "ticket": ticket, "reply": {"ending": "returned", "result": "ok"}}
    assert ask(two.url, "/v1/calls/finish", finish, one.tokens["app"]).json["result"] == "done"
    tokens.revoke(one.runtime, "shop")
    assert two.ask("/v1/rules").status == 401


def test_tokens_a_renewed_write_and_an_unsent_announcement_outlive_a_prune(serve, stand_in):
    chat = stand_in()
    chat.answer = lambda _: (500, {})
    desk = serve(RULES | {"config": {"notify": chat.url.replace("http", "json")}})
    desk.ask("/v1/calls/begin", {"call": call_of(150)})
    running = {"call": call_of(), "ticket": desk.ask("/v1/calls/begin", {"call": call_of()}).json["ticket"]}
    assert desk.ask("/v1/calls/renew", running).json is True
    tokens.revoke(desk.runtime, "dana")
    (unsent,) = eventually(lambda: desk.machine.pending(kind="delivery").pending)
    for words in (["verify"], ["prune", "--before", "2100-01-01"], ["verify"]):
        assert (ran := htsm(*words, cwd=desk.machine.home)).returncode == 0, ran.stderr
    assert desk.machine.status().machine["pruned"] and desk.ask("/metrics", role="operator").status == 401
    finish = running | {"reply": {"ending": "returned", "result": "ok"}}
    assert desk.ask("/v1/calls/finish", finish).json["result"] == "done"
    assert desk.ask("/v1/calls/renew", running).json is False and desk.machine.deny(unsent.n).ok
