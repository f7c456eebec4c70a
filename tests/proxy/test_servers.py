"""The proxy before servers that restart, turn calls away, run them as tasks, and show records in every way."""

import base64
import contextlib
import json
import os
import sys

import pytest

from htsm.runtime.clock import SystemClock
from tests.gate.shop import open_desk
from tests.proxy.scripted import RawClient, Web, name_of, requests_in
from tests.proxy.test_proxy import VARIABLES
from tests.support import HTSM, eventually

RULES = {
    "types": {"ORDER": {"key": "order_id", "read": "self.user_id == principal"}},
    "tools": {
        "search": {"reads": True, "learn": {"$[*]": "ORDER"}},
        "pay": {"approval": "args.amount > 100", "repeatable": True, "safe_to_show": True},
        **{name: {"safe_to_show": True} for name in ("orders://*/card", "shop://card*", "prompts/order")},
    },
}
MINE, BOBS = {"order_id": "W1", "user_id": "mia"}, {"order_id": "W7", "user_id": "bob", "card": "amex"}
BOTH = json.dumps([MINE, BOBS])


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def tools(**amount):
    pay = {
        "name": "pay",
        "inputSchema": {"type": "object", "properties": {"amount": {"type": "integer"} | amount}},
    }
    return {"tools": [pay, {"name": "search", "inputSchema": {"type": "object"}}]}


class Stage:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.desk = stack.enter_context(open_desk(folder / "desk", RULES, clock=SystemClock()))
        self.script()

    def script(self, answers=None):
        script = {"tools/list": tools(), "pay": text("Paid.")} | (answers or {})
        (self.folder / "script.json").write_text(json.dumps(script), encoding="utf-8")

    def client(self, *upstream, options=("--principal", "mia"), lingers=0):
        upstream = upstream or (
            "--",
            sys.executable,
            "-m",
            "tests.proxy.scripted",
            str(self.folder),
            str(lingers),
        )
        command = [HTSM, "proxy", "--home", str(self.desk.home), "--wait", "0", *options, *upstream]
        return self._stack.enter_context(RawClient(command, VARIABLES))

    def web(self, port=0):
        web = Web(self.folder, port)
        self._stack.callback(web.stop)
        return web

    def over_http(self):
        web = self.web()
        return web, self.client("--url", f"http://127.0.0.1:{web.server_port}/mcp")

    def asked(self, name):
        return [each for each in requests_in(self.folder) if name_of(each) == name]

    def approve(self, client, amount):
        """After an unknown outcome, the same person's next payment waits."""
        assert "waits for a person" in client.call("pay", amount=amount)
        assert self.desk.approve(max(row.n for row in self.desk.pending().pending)).ok

    def waiting(self):
        return [row.kind for row in self.desk.pending().pending]


@pytest.fixture
def stage(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Stage(tmp_path, stack)


def test_a_program_that_stops_is_started_again_and_greeted_as_before(stage):
    stage.script({"pay": [{"exit": True}, text("Paid.")]})
    client = stage.client()
    assert "nobody knows how it ended" in client.call("pay", amount=1)
    stage.approve(client, 2)
    assert "Paid." in client.call("pay", amount=2)
    assert "Do not repeat it" in client.call("pay", amount=1)
    first, second = stage.asked("initialize")
    assert first["params"] == second["params"] and first["pid"] != second["pid"]
    assert len(stage.asked("notifications/initialized")) == len(stage.asked("pay")) == 2


def test_a_lost_session_is_opened_again_and_the_call_runs_once(stage):
    web, client = stage.over_http()
    client.call("pay", amount=1)
    web.session = "second"
    assert "Paid." in client.call("pay", amount=2)
    assert len(stage.asked("pay")) == 2 and stage.waiting() == []


def test_a_call_that_is_turned_away_names_the_status_and_keeps_its_approval(stage):
    web, client = stage.over_http()
    client.call("pay", amount=200)
    stage.desk.approve(1)
    for web.status in (401, 403, 404, 429):
        assert f"HTTP {web.status}" in client.call("pay", amount=200)
    web.stop()
    assert "cannot be reached" in client.call("pay", amount=200)
    web = stage.web(web.server_port)
    assert "Paid." in client.call("pay", amount=200) and stage.waiting() == []
    web.status = 502
    assert "HTTP 502" in client.call("pay", amount=3) and stage.waiting() == ["outcome"]


def test_no_call_runs_unchecked_when_the_tools_cannot_be_listed(stage):
    stage.script({"tools/list": [{"error": {"code": -32603, "message": "busy"}}, tools(), tools(maximum=5)]})
    client = stage.client()
    assert "could not be listed: busy" in client.call("pay", amount=9)
    assert "Paid." in client.call("pay", amount=9.0)
    client.ask("tools/list")
    assert "maximum of 5" in client.call("pay", amount=8)
    assert [repr(each["params"]["arguments"]["amount"]) for each in stage.asked("pay")] == ["9"]


def test_a_question_from_the_server_is_passed_on_and_needs_no_second_approval(stage):
    question = {"resultType": "input_required", "inputRequests": {"r": {"method": "roots/list"}}}
    stage.script({"pay": [question, text("Paid.")]})
    client = stage.client()
    client.call("pay", amount=200)
    stage.desk.approve(1)
    assert json.loads(client.call("pay", amount=200)) == question
    answered = client.ask(
        "tools/call", name="pay", arguments={"amount": 200}, inputResponses={"r": {"roots": []}}
    )
    assert "Paid." in str(answered)
    assert "approval" in client.call("pay", amount=200)


def test_a_hidden_record_reaches_the_client_in_no_form(stage):
    blob = base64.b64encode(BOTH.encode()).decode()
    log = {"method": "notifications/message", "params": {"level": "info", "data": BOBS}}
    keeps_mine = [
        text(BOTH) | {"before": [log]},
        {"content": [{"type": "text", "text": json.dumps(row)} for row in (BOBS, MINE)]},
        {"content": [{"type": "resource", "resource": {"uri": "shop://o", "text": BOTH}}]},
        text(BOTH) | {"structuredContent": {"rows": [MINE, BOBS], "count": 2}},
    ]
    withheld = [
        text("See below.") | {"_meta": {"rows": [MINE, BOBS]}},
        {"content": [{"type": "resource", "resource": {"uri": "shop://o", "blob": blob}}]},
        text("Found 2 orders.") | {"structuredContent": {"result": [MINE, BOBS]}},
        text(BOTH) | {"structuredContent": {"count": 2}},
        text(BOTH) | {"isError": True},
        {"error": {"code": -32603, "message": "failed", "data": BOBS}},
    ]
    resources = [{"contents": [{"uri": "shop://o"} | form]} for form in ({"text": BOTH}, {"blob": blob})]
    stage.script({"search": keeps_mine + withheld, "resources/read": resources})
    client = stage.client()
    assert ["W1" in client.call("search") for _ in keeps_mine + withheld] == [True] * len(keeps_mine) + [
        False
    ] * len(withheld)
    assert "W1" in str(client.ask("resources/read", uri="shop://o"))
    assert "not available" in str(client.ask("resources/read", uri="shop://o"))
    heard = json.dumps(client.heard)
    assert not any(word in heard for word in ("amex", "W7", blob, '"count": 2'))


TASK = {"taskId": "t1", "status": "working", "pollIntervalMs": 1}


def test_a_tasks_result_is_judged_however_the_client_asks_for_it(stage):
    done = TASK | {"status": "completed", "result": text(BOTH)}
    told = {"method": "notifications/tasks", "params": done}
    stage.script({"search": {"resultType": "task"} | TASK, "tasks/get": [TASK, done | {"before": [told]}]})
    client = stage.client()
    assert client.ask("tools/call", name="search")["taskId"] == "t1"
    eventually(lambda: client.ask("tasks/get", taskId="t1")["status"] == "completed")
    assert json.loads(client.ask("tasks/get", taskId="t1")["result"]["content"][0]["text"]) == [MINE]
    assert "error" in client.ask("tasks/get", taskId="someone-elses")
    assert "amex" not in json.dumps(client.heard)


def test_a_write_that_is_asked_for_as_a_task_ends_when_the_task_does(stage):
    lost = {"error": {"code": -32602, "message": "no such task"}}
    stage.script(
        {"pay": [{"task": TASK}, {"task": TASK | {"taskId": "t2"}}], "tasks/result": [text("Paid."), lost]}
    )
    client = stage.client()
    for amount, id, words in ((1, "t1", "Paid."), (2, "t2", "nobody knows")):
        assert (
            client.ask("tools/call", name="pay", arguments={"amount": amount}, task={})["task"]["taskId"]
            == id
        )
        assert words in str(client.ask("tasks/result", taskId=id))
    assert stage.waiting() == ["outcome"]


def test_a_principal_can_arrive_in_mid_conversation_and_then_stays(stage):
    stage.script({"search": text(BOTH)})
    client = stage.client(options=())
    assert "W1" not in client.call("search")
    assert "W1" in str(client.ask("tools/call", name="search", _meta={"htsm/principal": "mia"}))
    assert "conversation with mia" in str(
        client.ask("tools/call", name="search", _meta={"htsm/principal": "bob"})
    )
    assert "W1" in client.call("search") and "htsm/" not in str(stage.asked("search"))


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot ask a process to end")
def test_a_proxy_that_is_stopped_stops_its_server(stage):
    client = stage.client(lingers=60)
    client.process.terminate()
    assert client.process.wait(30) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(stage.asked("initialize")[0]["pid"], 0)


def test_a_server_that_answers_a_cancelled_write_settles_it(stage):
    stage.script({"pay": text("Paid.") | {"takes": 1}})
    client = stage.client()
    client.send(id="slow", method="tools/call", params={"name": "pay", "arguments": {"amount": 1}})
    eventually(lambda: stage.asked("pay"))
    client.send(method="notifications/cancelled", params={"requestId": "slow"})
    eventually(lambda: "pay(amount=1) ran." in stage.desk.log().text)
    assert stage.waiting() == []


def test_an_ended_task_keeps_its_result_when_the_server_forgets_it_or_uses_its_id_again(stage):
    ended = [TASK | {"status": "completed", "result": text(words)} for words in ("Paid ann.", "Paid bob.")]
    stage.script({"pay": [{"resultType": "task"} | each for each in ended], "tasks/get": {"exit": True}})
    client, ids = stage.client(), []
    for amount in (1, 2):
        ids.append(client.ask("tools/call", name="pay", arguments={"amount": amount})["taskId"])
        client.ask("tasks/result", taskId=ids[-1])
    assert [client.ask("tasks/get", taskId=id)["result"] for id in ids] == [each["result"] for each in ended]


@pytest.mark.parametrize(
    ("words", "runs"),
    [
        ("Invalid arguments for tool pay: amount is odd", 2),
        ("Invalid params: Error calling tool 'pay': no argument 'amount'", 1),
        ("Invalid request parameters", 1),
        ("Invalid params: email is required", 1),
        ("Unknown tool: send_receipt", 1),
    ],
)
def test_a_protocol_error_lets_a_write_run_again_only_if_it_is_about_its_arguments(stage, words, runs):
    stage.script({"pay": {"error": {"code": -32602, "message": words}}})
    client = stage.client()
    assert words in client.call("pay", amount=1)
    client.call("pay", amount=1)
    assert len(stage.asked("pay")) == runs


def test_a_list_that_has_lost_all_its_rows_looks_like_any_empty_one(stage):
    bobs = text(json.dumps(BOBS)) | {"structuredContent": {"result": [BOBS]}}
    stage.script(
        {
            "search": [
                bobs,
                *(empty | {"structuredContent": {"result": []}} for empty in (text("[]"), {"content": []})),
            ]
        }
    )
    client = stage.client()
    assert len({client.call("search") for _ in range(3)}) == 1


@pytest.mark.parametrize(
    "result",
    [
        text("Error: upstream timed out") | {"structuredContent": {}},
        {"content": [*text("Paying.")["content"], *text('{"error": "card declined"}')["content"]]},
    ],
    ids=["beside structure", "beside prose"],
)
def test_an_error_in_any_block_of_a_writes_result_counts(stage, result):
    stage.script({"pay": result})
    client = stage.client()
    assert [client.ask("tools/call", name="pay", arguments={"amount": 1})["isError"] for _ in range(2)] == [
        True,
        True,
    ]
    assert len(stage.asked("pay")) == 1


def test_a_resource_that_cannot_be_judged_is_an_error_and_not_empty(stage):
    stage.script(
        {"resources/read": {"contents": [{"uri": "ship://1", "text": '{"order_id": "W1", "street": "Elm"}'}]}}
    )
    assert (
        "no tool has shown it yet" in stage.client().ask("resources/read", uri="ship://1")["error"]["message"]
    )


def test_a_task_is_not_given_the_result_of_another_with_its_id_after_a_restart(stage):
    paid = TASK | {"status": "completed", "result": text("Paid.")}
    stage.script({"pay": {"resultType": "task"} | TASK, "tasks/get": [{"exit": True}, paid]})
    client = stage.client()
    for amount, words in ((1, "nobody knows"), (2, "Paid.")):
        if amount == 2:
            stage.approve(client, amount)
        id = client.ask("tools/call", name="pay", arguments={"amount": amount})["taskId"]
        assert words in str(client.ask("tasks/result", taskId=id))
    assert stage.waiting() == ["outcome"]


def test_a_task_is_followed_through_a_poll_that_fails(stage):
    busy, paid = (
        {"error": {"code": -32603, "message": "busy"}},
        TASK | {"status": "completed", "result": text("Paid.")},
    )
    stage.script({"pay": {"resultType": "task"} | TASK, "tasks/get": [busy, paid]})
    client = stage.client()
    client.call("pay", amount=1)
    assert "Paid." in str(client.ask("tasks/result", taskId="t1")) and stage.waiting() == []


def test_a_write_is_not_sent_again_for_a_word_in_its_error(stage):
    stage.script(
        {"pay": {"error": {"code": -32603, "message": "Sent, but the checkout session is still open"}}}
    )
    web, client = stage.over_http()
    web.status_of_errors = 400
    assert "nobody knows" in client.call("pay", amount=1) and len(stage.asked("pay")) == 1


def test_a_prompt_that_holds_a_hidden_record_is_an_error_and_not_cut_short(stage):
    messages = [
        {"role": "user", "content": {"type": "text", "text": each}} for each in ("Help.", json.dumps(BOBS))
    ]
    stage.script({"prompts/get": {"messages": messages}})
    assert "not available" in stage.client().ask("prompts/get", name="help")["error"]["message"]


def _having_searched(stage, answers):
    templates = {"resourceTemplates": [{"name": "t", "uriTemplate": "shop://cards/{order_id}"}]}
    stage.script({"search": text(BOTH), "resources/templates/list": templates} | answers)
    client = stage.client()
    assert "W1" in client.call("search")
    return client


def test_a_request_that_names_a_hidden_object_is_answered_as_one_that_names_none(stage):
    card = {"contents": [{"uri": "shop://card", "text": "A card."}]}
    client = _having_searched(stage, {"resources/read": card})
    requests = [
        lambda key: ("resources/read", {"uri": f"orders://{key}/card"}),
        lambda key: ("resources/read", {"uri": f"shop://cards/{key}"}),
        lambda key: ("resources/read", {"uri": f"shop://card?order_id={key}"}),
        lambda key: ("resources/subscribe", {"uri": f"file:///invoices/{key}.pdf"}),
        lambda key: (
            "subscriptions/listen",
            {"notifications": {"resourceSubscriptions": [f"orders://{key}"]}},
        ),
        lambda key: ("prompts/get", {"name": "order", "arguments": {"order_id": key}}),
        lambda key: ("prompts/get", {"name": "order", "arguments": {"topic": f"the card of {key}"}}),
        lambda key: ("completion/complete", {"context": {"arguments": {"orderId": key}}}),
    ]
    for request in requests:
        own, hidden, absent = (client.ask(how, **params) for how, params in map(request, ("W1", "W7", "W9")))
        assert "error" not in own and hidden["error"] == absent["error"]
    assert "error" in client.ask("resources/read", uri="shop://cards/unlike-any-key")
    assert "error" in client.ask("prompts/get", name="order", arguments={"user_id": "bob"})
    assert "error" not in client.ask("prompts/get", name="order", arguments={"user_id": "mia"})
    assert not any(word in json.dumps(requests_in(stage.folder)) for word in ("W7", "W9", "bob"))


def test_links_and_completions_leave_out_hidden_objects(stage):
    links = [
        {"type": "resource_link", "uri": f"orders://{key}", "name": "An order", "description": card}
        for key, card in (("W1", "visa"), ("W7", "amex"))
    ]
    answers = {
        "search": [text(BOTH), {"content": links}],
        "resources/list": {"resources": links},
        "completion/complete": {"completion": {"values": ["W1", "W7"], "total": 2}},
    }
    client = _having_searched(stage, answers)
    assert client.ask("tools/call", name="search")["content"] == links[:1]
    assert client.ask("resources/list") == {"resources": links[:1]}
    completed = client.ask("completion/complete", argument={"name": "order_id", "value": "W"})
    assert completed == {"completion": {"values": ["W1"]}}


def test_a_cancellation_that_crosses_a_writes_answer_keeps_its_retry_from_paying_again(stage):
    client = stage.client()
    assert "Paid." in client.call("pay", amount=1)
    client.send(method="notifications/cancelled", params={"requestId": client.heard[-1]["id"]})
    assert "did happen" in client.call("pay", amount=1)
    assert len(stage.asked("pay")) == 1


def test_a_write_that_ends_after_its_client_has_left_is_not_paid_again_by_the_next(stage):
    stage.script({"pay": text("Paid.") | {"takes": 0.5}})
    first = stage.client()
    first.send(id="lost", method="tools/call", params={"name": "pay", "arguments": {"amount": 1}})
    eventually(lambda: stage.asked("pay"))
    first.process.stdin.close()
    first.process.stdin = None
    first.process.wait(timeout=60)
    assert "did happen" in stage.client().call("pay", amount=1) and len(stage.asked("pay")) == 1


@pytest.mark.parametrize(("fee", "runs"), [(1.5, 2), (None, 1)])
def test_a_write_whose_result_the_client_will_reject_is_not_paid_again(stage, fee, runs):
    listed = tools()
    for each in listed["tools"]:
        each["outputSchema"] = {"type": "object", "properties": {"fee": {"type": "number"}}}
    stage.script(
        {"tools/list": listed, "pay": text("Paid.") | {"structuredContent": {"fee": fee, "paid": True}}}
    )
    client = stage.client()
    client.call("pay", amount=1)
    client.call("pay", amount=1)
    assert len(stage.asked("pay")) == runs


def test_words_that_no_entry_calls_safe_are_withheld_from_resources_and_prompts(stage):
    words = "Bob lives in Elm Street"
    stage.script(
        {
            "resources/read": {"contents": [{"uri": "shop://today", "text": words}]},
            "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": words}}]},
        }
    )
    client = stage.client()
    for answer in (client.ask("resources/read", uri="shop://today"), client.ask("prompts/get", name="p")):
        assert "safe_to_show" in answer["error"]["message"] and "Elm" not in str(answer)


def question(words):
    asked = {
        "method": "elicitation/create",
        "params": {"message": words, "requestedSchema": {"type": "object"}},
    }
    return {"resultType": "input_required", "inputRequests": {"it": asked}}


@pytest.mark.parametrize(("words", "is_shown"), [("Which shop?", True), ("Do you mean Bob Stone?", False)])
def test_a_reads_question_is_passed_on_unless_it_tells_of_someone(stage, words, is_shown):
    stage.script({"search": question(words)})
    assert (words in str(stage.client().ask("tools/call", name="search"))) == is_shown


def test_a_resource_whose_name_tells_of_someone_is_not_listed(stage):
    listed = [
        {"uri": f"shop://{n}", "name": name} for n, name in (("a", "hours"), ("b", "Statement of Bob Stone"))
    ]
    stage.script({"resources/list": {"resources": listed}})
    assert stage.client().ask("resources/list") == {"resources": listed[:1]}


@pytest.mark.parametrize(("more", "runs"), [({"inputResponses": {"it": {"action": "accept"}}}, 2), ({}, 1)])
def test_a_payment_that_has_asked_goes_on_unasked_only_with_the_answer(stage, more, runs):
    stage.script({"pay": [question("Send a receipt?"), text("Paid.")]})
    client = stage.client(options=("--principal", "mia", "--wait", "0"))
    client.ask("tools/call", name="pay", arguments={"amount": 1})
    client.ask("tools/call", name="pay", arguments={"amount": 1}, **more)
    assert len(stage.asked("pay")) == runs


@pytest.mark.parametrize("result", [None, "Paid."])
def test_a_malformed_answer_leaves_the_outcome_unknown(stage, result):
    stage.script({"pay": {"result": result}})
    assert "nobody knows how it ended" in stage.client().call("pay", amount=1)


def test_words_beside_a_result_are_withheld_like_a_results(stage):
    elm = "Bob Stone, 9 Elm Street"
    stage.script({
        "search": {"resultType": "task", "taskId": "t1", "status": "working"},
        "tasks/get": {"taskId": "t1", "status": "working", "statusMessage": elm},
        "resources/read": {"error": {"code": -32002, "message": elm}},
        "prompts/get": {"description": elm, "messages": []},
        "completion/complete": {"completion": {"values": [elm]}},
    })  # fmt: skip
    client = stage.client()
    assert (
        client.ask("tasks/get", taskId=client.ask("tools/call", name="search")["taskId"])["status"]
        == "working"
    )
    assert client.ask("resources/read", uri="shop://a")["error"]["code"] == -32002
    assert client.ask("prompts/get", name="p") == {"messages": []}
    assert client.ask("completion/complete", argument={"name": "who"}) == {"completion": {"values": []}}
    assert "Elm" not in str(client.heard)
