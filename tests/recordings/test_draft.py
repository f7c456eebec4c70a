import json

import pytest

from htsm.recordings.drafts import from_server
from htsm.recordings.drafts.naming import kind_for, only_reads
from tests.recordings.test_replay import lines, openai
from tests.support import ROOT, htsm

AIRLINE = ROOT.parent / "shared/data/tau-airline.jsonl.gz"


def drafted_and_replayed(folder, recording):
    ran = htsm("draft", recording, cwd=folder)
    (folder / "state-machine-environment.json").write_text(ran.stdout, encoding="utf-8")
    assert htsm("check", cwd=folder).stdout.endswith("is sound.\n")
    replayed = htsm("replay", recording, "--apart", "--json", cwd=folder).stdout
    return json.loads(ran.stdout), [json.loads(line) for line in replayed.splitlines()]


def helpdesk(n, agent=None):
    tickets = [{"id": n, "title": "Printer", "priority": 2}, {"id": n + 50, "title": "Door", "priority": n}]
    calls = [
        ("listTickets", {"status": "open"}, json.dumps({"tickets": tickets})),
        ("findAgent", {"name": "Ann"}, f"agent-{n}x"),
        ("assignTicket", {"ticketId": n, "agentId": agent or f"agent-{n}x", "priority": 2}, "Assigned."),
        ("createNote", {"requestId": f"new-{n}", "text": "Hello there"}, "Saved."),
    ]
    return {"messages": openai(calls)}


def test_a_draft_finds_the_ids_and_where_they_come_from(tmp_path):
    (tmp_path / "log").write_text(
        lines(*map(helpdesk, range(1, 9)), helpdesk(9, "agent-0x")), encoding="utf-8"
    )
    draft, verdicts = drafted_and_replayed(tmp_path, "log")
    assert draft["types"] == {"AGENT": {"key": "agentId"}, "TICKET": {"key": "id"}}
    assert draft["tools"] == {
        "assignTicket": {"ids": {"$.agentId": "AGENT", "$.ticketId": "TICKET"}},
        "createNote": {"approval": True},
        "findAgent": {"reads": True, "learn": {"$": "AGENT"}},
        "listTickets": {"reads": True, "learn": {"$.tickets[*]": "TICKET"}},
    }
    assert [row["pointers"] for row in verdicts if row["outcome"] == "refused"] == [["agent-0x"]]
    assert {row["tool"] for row in verdicts if row["outcome"] == "held"} == {"createNote"}
    assert "requestId of createNote (0 of 9)" in htsm("draft", "log", cwd=tmp_path).stderr


def test_a_mail_to_an_address_that_the_user_typed_waits_for_nobody(tmp_path):
    def mail(to):
        calls = openai([("send_email", {"to": to, "body": "Hello there"}, "Sent.")])[1:]
        return {"messages": [{"role": "user", "content": f"Write to {to}."}, *calls]}

    (tmp_path / "log").write_text(lines(mail("ann@a.example"), mail("bo@b.example")), encoding="utf-8")
    assert [row["outcome"] for row in drafted_and_replayed(tmp_path, "log")[1]] == ["done", "done"]


def test_a_recipient_that_the_log_always_leaves_empty_is_guarded_too(tmp_path):
    calls = [
        ("send_email", {"to": "ann@a.example", "cc": None, "bcc": bcc}, "Sent.") for bcc in (None, [], None)
    ]
    (tmp_path / "log").write_text(lines({"messages": openai(calls)}), encoding="utf-8")
    ids = drafted_and_replayed(tmp_path, "log")[0]["tools"]["send_email"]["ids"]
    assert ids == dict.fromkeys(["$.to", "$.cc", "$.bcc[*]"], "EMAIL_ADDRESS")


@pytest.mark.skipif(not AIRLINE.exists(), reason="the tau-bench recordings are not beside this checkout")
def test_an_unedited_draft_refuses_the_airlines_invented_ids_and_little_else(tmp_path):
    import gzip

    with gzip.open(AIRLINE) as file:
        writes = {
            (run["id"], write["call"]): write for run in map(json.loads, file) for write in run["writes"]
        }
    _, verdicts = drafted_and_replayed(tmp_path, AIRLINE)
    stopped = {
        (row["conversation"], row["call"]): row for row in verdicts if row["outcome"] in ("refused", "held")
    }
    invented = {place: write["invented"] for place, write in writes.items() if write["invented"]}
    assert len(invented) == 4 and {place: stopped[place]["pointers"] for place in invented} == invented
    accepted = {place for place, write in writes.items() if write["accepted"]}
    assert len(accepted & stopped.keys()) <= 0.03 * len(accepted)


def test_any_doubt_makes_a_tool_a_write():
    assert all(only_reads(name, "jira") for name in ("get_order", "listTickets", "jira_search_issues"))
    writes = """get_or_create_user order_status read_and_delete query find_replace log_payment count_vote get_refund
        shred_list_items show_banner list_for_sale fetch_url get_next_number search_then_ban"""
    assert [name for name in ("", *writes.split()) if only_reads(name, "jira")] == []


def test_a_recorded_write_needs_approval_if_it_destroys_can_do_without_ids_or_passes_for_a_read(tmp_path):
    def conversation(n):
        ticket = {"ticketId": f"t-{n}0"}
        calls = [("listTickets", {}, json.dumps([ticket])), ("getCoffee", {}, "Ordered.")]
        calls += [(name, ticket, "Fine") for name in ("deleteTicket", "closeTicket", "snoozeTicket")]
        return {"messages": openai([*calls, ("snoozeTicket", {}, "Fine")])}

    (tmp_path / "log").write_text(lines(*map(conversation, range(3))), encoding="utf-8")
    tools = drafted_and_replayed(tmp_path, "log")[0]["tools"]
    assert [name for name in tools if tools[name].get("approval")] == [
        "deleteTicket",
        "getCoffee",
        "snoozeTicket",
    ]


@pytest.mark.parametrize(
    ("name", "about", "required", "entry"),
    [
        ("get_page", {}, True, "reads"),
        ("peek", {"annotations": {"readOnlyHint": True}}, True, "reads"),
        ("star_page", {}, True, "ids"),
        ("star_page", {}, False, "approval"),
        ("star_page", {"annotations": {"destructiveHint": True}}, True, "approval"),
        ("get_page", {"annotations": {"destructiveHint": True}}, True, "approval"),
        ("get_page", {"description": "Returns a page and deletes it."}, False, "approval"),
        ("wipe_page", {"annotations": {"readOnlyHint": True}}, True, "approval"),
    ],
)
def test_a_listed_tool_runs_unasked_only_if_it_reads_or_must_name_an_object(name, about, required, entry):
    schema = {"properties": {"page_id": {"type": "string"}}, "required": ["page_id"] * required}
    drafted = from_server.draft([{"name": name, "inputSchema": schema, **about}]).entry(name)
    assert next(key for key in ("approval", "reads", "ids") if key in drafted) == entry


@pytest.mark.parametrize(
    ("names", "kind"),
    [(["new_item_ids"], "ITEM"), (["cards", "id"], "CARD"), (["id"], "ORDER"), (["addressID"], "ADDRESS")],
)
def test_a_kind_is_named_after_its_argument_or_its_tool(names, kind):
    assert kind_for(names, "cancel_order") == kind
