"""/pending: what it shows of each thing that waits, and how it is narrowed."""

import json

import pytest

from tests.support import ROOT, drop, reads_all, receive
from tests.web.desk import ask_for_refund, environment, fill, spoil, wait_to_continue

RUN = {"on": "RUN", "to": "DONE", "approval": True}


def values(row):
    return [[(it.name, it.was, it.value, it.changed) for it in table.values] for table in row.tables]


def test_an_approval_shows_every_value_as_it_would_be_stored_and_what_changes(make_machine):
    desk = make_machine({"types": {"JOB": {"initial": "OPEN", "transitions": [RUN]}}})
    id = desk.mint("NEW_JOB", {"z": 10, "a": {"2": 1.0, "1": "x"}, "big": 2**60 + 1}).id
    n = desk.do(id, "RUN", {"z": 10.0, "new": None}).n
    [row] = desk.pending().pending
    assert values(row) == [
        [
            ("z", "10", "10.0", True),
            ("a", None, '{"2": 1.0, "1": "x"}', False),
            ("big", None, str(2**60 + 1), False),
            ("status", '"OPEN"', '"DONE"', True),
            ("new", None, "null", True),
        ]
    ]
    assert (row.main.line, desk.status(id).requested) == (f"/approve {n}", {"RUN": n})
    desk.approve(n, mark=row.mark)
    assert [(cause.field, cause.text) for cause in desk.why(id).causes] == [
        (name, value) for name, _, value, _ in values(row)[0]
    ]


@reads_all
def test_each_action_of_held_mail_has_a_table_and_no_id_is_made_up(make_machine):
    desk = make_machine(
        {"types": {"JOB": {"initial": "OPEN", "transitions": [RUN]}}, "inventory": {"BOX#a": {}}}
    )
    receive(
        desk, "USER#u", "MINT NEW_JOB : n = 1", "RUN NEW_JOB", "UPDATE BOX#a : size = 2", narrative="Please."
    )
    [row] = desk.pending().pending
    assert [(table.verb, table.target) for table in row.tables] == [
        ("MINT", "a new JOB"), ("RUN", "a new JOB"), ("UPDATE", "BOX#a"),
    ]  # fmt: skip
    assert (row.words, row.words_from) == ("Please.", "USER#u")
    assert desk.list("JOB").objects == [] and desk.pending().pending[0].mark == row.mark


def test_a_message_and_a_tool_call_show_their_values_too(make_machine):
    desk = make_machine(environment())
    desk.acting("model").send("MACHINE#billing", "PAY", "Now.", fields={"amount": 10.0})
    desk.gate({"wire": lambda b, a: None}).call("wire", {"b": 2.50, "a": "x"})
    mail, call = desk.pending().pending
    assert (values(mail), mail.words, mail.notes) == (
        [[("amount", None, "10.0", False)]], "Now.", ["It is a message to MACHINE#billing."],
    )  # fmt: skip
    assert values(call) == [[("b", None, "2.5", False), ("a", None, '"x"', False)]]


def test_it_is_searched_filtered_and_paged(make_machine):
    desk = make_machine(environment())
    bob = fill(desk)["bob"]
    ozil = ask_for_refund(desk, "mesut", '27\\" screen', 310, "ÖZIL says: dead pixels.")
    spoil(desk)
    wait_to_continue(desk, "night")

    def found(**filter):
        result = desk.pending(**filter)
        return [
            *(row.n for row in result.pending),
            *(it.session for it in result.sessions),
            *(it.file for it in result.rejected),
        ]

    assert found() == [1, 2, 3, 4, "night", "note.md"]
    assert found(search="özil") == found(search='27" SCREEN') == found(about=ozil) == [3]
    assert found(search="a-1077") == found(about=bob) == found(about="CUSTOMER#bob") == [1]
    assert (found(search="one parcel"), found(about="CARRIER#north")) == ([4], [4])
    assert (found(search="no header"), found(search="NIGHT"), found(search="zzz")) == (
        ["note.md"],
        ["night"],
        [],
    )
    assert (found(kind="approval"), found(kind="continue"), found(n=[3, 1])) == ([1, 3], ["night"], [1, 3])
    counts = {"approval": 2, "pointer": 1, "delivery": 1, "continue": 1, "rejected": 1}
    assert desk.pending(kind="pointer", limit=1).counts == counts
    assert desk.status().machine["waiting"] == sum(counts.values())
    pages = [desk.pending(limit=1)]
    while pages[-1].next:
        pages.append(desk.pending(limit=1, after=pages[-1].next))
    assert {row.n for page in pages for row in page.pending} == {1, 2, 3, 4}
    assert "One parcel." in desk.parse_input("pending 4").text
    assert "kind must be approval, confirm, pointer, " in desk.parse_input("pending --kind nope").text


def test_a_number_that_has_ended_says_why_and_only_to_the_operator(make_machine):
    desk = make_machine(environment())
    refund = fill(desk)["bob"]
    spoil(desk)
    receive(desk, "CUSTOMER#bob", f"WITHDRAW {refund}")
    desk.deny(3)
    assert [row.text for row in desk.pending([1, 3, 9]).ended] == [
        f"1 is no longer pending: {refund} changed while the approval waited.",
        "3 is no longer pending: the operator gave it up.",
        "Nothing is pending as 9.",
    ]
    assert desk.acting("model", "CUSTOMER#ann").pending(1).text == "Nothing is pending as 1."


def test_every_rejected_file_is_counted_listed_and_can_be_dismissed(make_machine):
    desk = make_machine()
    for n in range(35):
        drop(desk.home, "junk", f"junk {n}.md")
    desk.tick()
    assert (len(desk.pending().rejected), desk.status().machine["waiting"]) == (35, 35)
    assert "33 more files are rejected" in desk.pending(limit=2).text
    assert desk.dismiss("junk 1.md", "../inbox").code == "not_rejected"
    assert desk.parse_input('dismiss "junk 1.md" "junk 2.md"').ok
    assert desk.pending().counts == {"rejected": 33}
    drop(desk.home, "other junk", "junk 1.md")
    desk.tick()
    assert (desk.dismiss().code, desk.acting("model").dismiss(all=True).code) == ("usage", "forbidden")
    assert desk.dismiss(all=True).ok and desk.pending().text == "Nothing is pending."
    assert len(list((desk.home / "rejected" / ".dismissed").iterdir())) == 2 * 36


def test_an_agent_that_waits_is_listed_and_continued_by_its_session(make_machine):
    desk = make_machine()
    for session in (None, "night shift"):
        wait_to_continue(desk, session)
    default, named = desk.pending().sessions
    assert (default.session, named.session, named.next_action) == (None, "night shift", "Go on")
    assert desk.acting("model").continue_("night shift").code == "forbidden"
    assert desk.continue_("day").code == "wrong_phase"
    assert desk.parse_input(named.remedies[0].line).ok
    assert [row.session for row in desk.pending().sessions] == [None]
    assert desk.acting("model", session="night shift").mint("NEW_TASK").ok


def refund_mesh():
    return json.loads(
        (ROOT / "examples/refund-mesh/desk/state-machine-environment.json").read_text(encoding="utf-8")
    )


@pytest.mark.parametrize(
    ("line", "main", "others"),
    [
        ("mint NEW_REFUND reviewer=THE_REVIEWER", "/spawn THE_REVIEWER", ["bind", "deny"]),
        ("send THE_REVIEWER ASK", "/spawn THE_REVIEWER", ["bind", "deny"]),
        ("mint NEW_REFUND reviewer=THE_AUDITOR", "/bind THE_AUDITOR ID", ["spawn", "deny"]),
        ("send MACHINE#audit ASK", "/route MACHINE#audit", ["bind", "deny"]),
        ("mint NEW_NOTE about=THE_BUYER", "/mint THE_BUYER --kind CUSTOMER", ["bind", "deny"]),
        ("send THE_COURIER ASK", "/mint THE_COURIER", ["bind", "deny"]),
        ("send COURIER#north ASK", None, ["mint", "bind", "route", "deny"]),
    ],
)
def test_the_main_remedy_is_one_that_lets_the_work_run(make_machine, line, main, others):
    rules = refund_mesh()
    rules["types"]["NOTE"] = {"fields": {"about": "CUSTOMER"}}
    desk = make_machine(rules)
    (desk.home / "reviewer.json").write_text("{}", encoding="utf-8")
    assert desk.parse_input(line).outcome == "held"
    [row] = desk.pending().pending
    assert (row.main and row.main.line, [it.command for it in row.remedies if it != row.main]) == (
        main,
        others,
    )
    assert desk.parse_input(next(it.line for it in row.remedies if not it.needs)).ok
    assert desk.pending(1).ended[0].text == "1 is no longer pending: it was released."
