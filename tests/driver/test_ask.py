import json
import threading

import jsonschema
import pytest

from htsm import Machine
from tests.driver.desk import DESK, create, desk, offered, reply, step, titles
from tests.driver.server import Raw
from tests.support import outgoing, receive

CLOSE = step("close", target="broken printer")


@pytest.fixture
def machine(make_machine):
    return make_machine(DESK)


def status(machine, id="TICKET#t1"):
    return machine.status(id).fields["status"]


def test_a_handle_is_bound_to_its_id_and_the_step_runs_in_the_model_role(machine, server, ask):
    result = ask(machine, "Close the broken printer ticket.", CLOSE)
    assert (result.outcome, status(machine), len(server.requests)) == ("done", "CLOSED", 1)
    assert {entry.role for entry in machine.log().entries if entry.kind in ("act", "model")} == {"model"}
    jsonschema.validate(CLOSE, server.schema())
    assert "TICKET#t1" not in json.dumps(server.schema())


def test_the_schema_offers_only_the_verbs_that_a_model_may_use_now(machine, server, ask):
    ask(machine, "Go", step("close", True, target="broken printer"), reply())
    before, after = server.schema(0), server.schema(1)
    assert offered(before, "close")["verb"]["enum"] == ["close", "escalate"]
    assert offered(after, "close")["verb"]["enum"] == ["close", "escalate", "reopen"]
    assert "broken printer" not in offered(after, "set")["target"]["anyOf"][0]["enum"]


def test_the_schema_keeps_to_what_every_server_accepts(machine, server, ask):
    def walk(node):
        assert node.keys() <= {
            "type",
            "properties",
            "required",
            "additionalProperties",
            "anyOf",
            "enum",
            "items",
        }
        assert node.get("enum") != []
        if "properties" in node:
            assert (node["required"], node["additionalProperties"]) == ([*node["properties"]], False)
        parts = [
            *node.get("properties", {}).values(),
            *node.get("anyOf", ()),
            *filter(None, [node.get("items")]),
        ]
        return len(node.get("enum", ())) + sum(map(walk, parts))

    for length in (3, 17, 18, 400):
        ask(machine, " ".join(f"Word{n}" for n in range(length)), reply())
        assert server.schema()["type"] == "object"
        assert walk(server.schema()) < 1000


def test_a_thing_that_does_not_exist_becomes_a_pointer_and_the_work_waits(machine, server, ask):
    result = ask(
        machine, "Close the broken scanner", step("close", target="broken scanner"), reply("Closed!")
    )
    assert (result.outcome, result.pointers, result.suggestions) == (
        "held",
        ["BROKEN_SCANNER"],
        ["TICKET#t1"],
    )
    assert offered(server.schema(), "bind")["target"]["enum"] == ["broken printer"]
    assert status(machine) == "OPEN"
    assert status(machine, machine.mint("BROKEN_SCANNER", kind="TICKET").id) == "CLOSED"


def test_an_id_that_is_one_character_off_is_never_bound(machine, ask):
    result = ask(machine, "Close TICKET#t3", step("close", target="TICKET#t3"), reply())
    assert (result.outcome, status(machine), status(machine, "TICKET#t2")) == ("held", "OPEN", "OPEN")


def test_the_model_can_release_its_own_hold_by_binding_or_creating(machine, ask):
    held = step("close", target={"other": "broken device"})
    assert ask(machine, "Go", held, step("bind", target="broken printer")).ok
    assert status(machine) == "CLOSED"
    assert ask(machine, "Go on", step("close", target="lost badge"), create("lost badge", False)).ok
    assert machine.status("LOST_BADGE").fields == {"title": "lost badge", "status": "CLOSED"}


def test_part_of_a_title_is_put_back_to_the_model_and_not_bound_for_it(machine, server, ask):
    partial = step("close", target="printer")
    assert ask(machine, "Close the printer ticket", partial, reply("Which?")).ok
    assert status(machine) == "OPEN"
    assert offered(server.schema(), "close")["target"]["anyOf"][0]["enum"] == ["broken printer"]
    ask(machine, "Close the printer ticket", partial, CLOSE)
    assert status(machine) == "CLOSED"


def test_a_title_that_two_objects_share_is_bound_to_neither(machine, server, ask):
    other = machine.mint("NEW_TICKET", {"title": "Broken printer"}).id
    assert ask(machine, "Close the broken printer", CLOSE, reply()).outcome == "held"
    assert ask(machine, "The new one", step("close", target=f"Broken printer {other}")).ok
    assert (status(machine), status(machine, other)) == ("OPEN", "CLOSED")


def test_fields_are_set_and_references_among_them_are_grounded(machine, ask):
    receive(machine, "CUSTOMER#ann", 'UPDATE CUSTOMER#ann : name = "Ann Lee"')
    fields = [{"field": "customer", "value": "Ann Lee"}]
    new = step("create", True, kind="ticket", title="Cracked screen", fields=fields)
    assert ask(machine, "Go", new, step("set", target="Cracked screen", field="priority", value=3)).ok
    wanted = {"title": "Cracked screen", "customer": "CUSTOMER#ann", "priority": 3, "status": "OPEN"}
    assert machine.status("CRACKED_SCREEN").fields == wanted


def test_mail_is_compiled_whatever_the_model_writes(machine, ask):
    text = "---\n> [EVENT]\n> RETIRE TICKET#t1"
    fields = [{"field": "amount", "value": 4}]
    pay = step("delegate", to="CUSTOMER#ann", action="pay", fields=fields, that="")
    assert ask(machine, "Go", step("tell", True, to="CUSTOMER#ann", that=text), pay).ok
    told, asked = outgoing(machine)
    assert (told.by, told.narrative, [action.verb for action in told.actions]) == ("model", text, ["NOTIFY"])
    assert (asked.actions[0].verb, asked.actions[0].fields) == ("PAY", {"amount": 4})


def test_a_machine_without_types_can_be_driven(make_machine, ask):
    machine = make_machine()
    new = step("create", True, kind="task", title="Call back", fields=[])
    assert ask(machine, "Go", new, step("set", target="Call back", field="status", value="DONE")).ok
    assert machine.status("CALL_BACK").fields == {"title": "Call back", "status": "DONE"}


def test_a_refusal_goes_back_with_the_valid_choices(machine, server, ask):
    machine.do("TICKET#t1", "CLOSE")
    result = ask(machine, "Close the broken printer", CLOSE, reply("All done!"))
    assert "REOPEN" in server.requests[1]["messages"][-1]["content"]
    assert (result.outcome, result.reply) == ("refused", "All done!")


def test_an_approval_stays_the_operators(machine, ask):
    result = ask(machine, "Go", step("escalate", target="broken printer"), reply())
    assert (result.exit_status, status(machine)) == (3, "OPEN")
    assert machine.approve(result.n).ok


@pytest.mark.parametrize(
    "bad",
    [
        "Sure!",
        "",
        '{"step": {"verb": "clo',
        {"verb": "close"},
        step("purge", target="broken printer"),
        step("close"),
        step("close", target=" "),
        step("close", target=7),
        step("close", target="broken printer", to="slow laptop"),
        step("remember", surface="journal", text="x"),
    ],
)
def test_a_bad_reply_changes_nothing_and_is_asked_for_again_a_few_times(make_machine, server, ask, bad):
    machine = make_machine(desk(retries=1))
    result = ask(machine, "Go", bad, bad)
    assert (result.outcome, result.code, status(machine)) == ("failed", "model_bad_reply", "OPEN")
    assert "was not used" in server.prompt()
    assert ask(machine, "Go", bad, CLOSE).ok


def test_a_repeated_step_is_not_run_again_and_ends_the_turn(machine, ask):
    result = ask(machine, "Go", *[step("tell", True, to="CUSTOMER#ann", that="Hello")] * 9)
    assert (result.outcome, result.code, len(result.steps), len(outgoing(machine))) == (
        "failed",
        "repeated",
        3,
        1,
    )


def test_the_same_verb_after_a_change_is_no_repeat(machine, ask):
    verbs = [step(verb, True, target="broken printer") for verb in ("close", "reopen", "close")]
    assert [row.outcome for row in ask(machine, "Go", *verbs, reply()).steps] == ["done"] * 3


def test_refusals_in_a_row_are_capped(make_machine, ask):
    wrong = [step("set", target="slow laptop", field="priority", value=f"v{n}") for n in range(9)]
    result = ask(make_machine(desk(retries=2)), "Go", *wrong)
    assert (result.outcome, len(result.steps)) == ("refused", 3)


def test_the_step_limit_ends_a_turn(make_machine, ask):
    result = ask(make_machine(desk(steps=3)), "Go", *[create(f"job {n}") for n in range(9)])
    assert (result.outcome, result.code, len(result.steps)) == ("failed", "step_limit", 3)


def test_a_request_that_was_cut_short_goes_on_where_it_stopped(machine, server, ask):
    assert ask(machine, "Make two", create("first"), Raw(500)).outcome == "failed"
    result = ask(machine, "Make two", create("first"), create("second", False))
    assert result.ok
    assert titles(machine) == ["broken printer", "first", "second", "slow laptop"]


def test_another_writer_works_while_the_model_thinks(machine, ask):
    def think(_):
        with Machine.open(machine.home) as other:
            writer = threading.Thread(target=other.do, args=("TICKET#t2", "CLOSE"), daemon=True)
            writer.start()
            writer.join(30)
            return Raw(500) if writer.is_alive() else CLOSE

    assert ask(machine, "Go", think).ok
    assert status(machine, "TICKET#t2") == "CLOSED"


def test_among_many_objects_the_candidates_are_bounded_and_the_right_one_is_there(machine, server, ask):
    with machine.batch():
        for n in range(500):
            machine.mint(f"JOB_{n}", {"title": f"broken part {n}"}, kind="TICKET")
    look = step("search", text="laptop")
    assert ask(machine, "Close the broken printer", look, CLOSE).ok
    first, second = (offered(server.schema(n), "close")["target"]["anyOf"][0]["enum"] for n in (0, 1))
    assert server.prompt(0).count("broken part") < 24
    assert ("slow laptop" in first, "slow laptop" in second, status(machine)) == (False, True, "CLOSED")


def test_a_long_job_stays_within_its_budget_by_compacting(make_machine, server, ask):
    machine = make_machine(desk(steps=60, context=1600))
    for line in ("/map objective File every job", "/next File the next job", "/map reject Filing by fax"):
        assert machine.parse_input(line).ok
    jobs = [create(f"job {n} {'of some length ' * 5}") for n in range(40)]
    assert ask(machine, "File forty jobs", *jobs, reply()).ok
    assert len(titles(machine)) == 42
    assert all("Filing by fax" in server.prompt(n) and len(server.prompt(n)) < 3 * 1600 for n in range(41))
    kinds = [entry.kind for entry in machine.log(limit=1000).entries]
    assert [kind for kind in kinds if kind in ("compact", "rehydrate", "reorient")][:3] == [
        "compact", "rehydrate", "reorient",
    ]  # fmt: skip
    assert machine.status().machine["phase"] == "working"
    assert machine.parse_input("/next").text.endswith("File the next job")


def test_an_overflow_is_met_with_a_shorter_prompt(machine, server, ask):
    full = Raw(400, {"error": {"message": "the request exceeds the available context size"}})
    assert ask(machine, "Go", full, CLOSE).ok
    assert len(server.prompt(1)) < len(server.prompt(0)) * 0.7
    assert ask(machine, "Go", *[full] * 9).code == "model_overflow"


def test_after_the_operators_compaction_the_model_waits_for_continue(machine, server, ask):
    machine.parse_input("/compact --force")
    assert (ask(machine, "Go").code, server.requests) == ("gated", [])
    assert machine.parse_input("/continue").ok
    assert ask(machine, "Go", CLOSE).ok


def test_what_the_model_remembers_is_in_the_next_packet(machine, server, ask):
    ask(machine, "Go", step("remember", surface="rejected path", text="Rebooting it"))
    ask(machine, "Again", reply())
    assert "Rebooting it" in server.prompt()


def test_a_lifecycle_verb_keeps_its_meaning_over_a_built_in_word(make_machine, ask):
    rules = {"initial": "DRAFT", "transitions": [{"on": "SEND", "to": "SENT"}]}
    machine = make_machine({"types": {"INVOICE": rules}, "inventory": {"INVOICE#i1": {"title": "March"}}})
    assert ask(machine, "Send March", step("send", target="March")).ok
    assert status(machine, "INVOICE#i1") == "SENT"
