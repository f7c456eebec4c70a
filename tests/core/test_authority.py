"""What was checked or approved is what runs, with the rights of whoever chose it."""

import json
import random

import pytest

from tests.support import outgoing, reads_all, receive

BANK = {"to": "BANK#b", "action": "PAY"}


def kind(*transitions, **more):
    return {"types": {"BUY": {"initial": "OPEN", "transitions": list(transitions), **more}}}


def paying(guard, template, **more):
    return kind(
        {"on": "GO", "to": "DONE", "if": guard, "send": [BANK | {"fields": {"sum": template}}]}, **more
    )


def paid(desk):
    return [sent.actions[0].fields["sum"] for sent in outgoing(desk) if sent.to == "BANK#b"]


@pytest.mark.parametrize(
    ("guard", "template"),
    [
        ("self.a.b <= 100", "{self.a.b}"),
        ("!has(self.a) || !has(self.a.b) || self.a.b <= 100", "{self.a.b}"),
        ("self['a.b'] <= 100", "{self.a.b}"),
        ("self.a.b.c <= 100", "{self.a.b.c}"),
        ("self.a.all(x, x <= 100)", "{self.a[0]}"),
        ("action.a.b <= 100", "{action.a.b}"),
        ("action.fields.a.b <= 100", "{action.a.b}"),
        ("action.target == 1 || type(action.target) == string", "{self.target}"),
    ],
)
def test_no_choice_of_field_names_gets_a_template_a_value_that_its_guard_did_not_see(
    make_machine, guard, template
):
    desk, chance = make_machine(paying(guard, template)), random.Random(guard)
    model = desk.acting("model")
    shapes = {
        "a": lambda x, y: chance.choice(
            [x, [], [x], {}, {"b": x}, {"b": {"c": x}}, {"b": {"c": x}, "b.c": y}]
        ),
        "a.b": lambda x, y: chance.choice([x, x, {"c": x}]),
        **dict.fromkeys(["a.b.c", "a.0", "target"], lambda x, y: x),
    }
    with desk.batch():
        for _ in range(150):
            names = chance.sample(sorted(shapes), chance.randint(1, 3))
            fields = {name: shapes[name](*chance.choices([1, 99999], k=2)) for name in names}
            model.do(model.mint("NEW_BUY", new=True).id, "GO", fields)
    sums = [each for each in paid(desk) if isinstance(each, int)]
    assert set(sums) == (set() if "target" in guard else {1})


def test_a_declared_field_named_target_is_what_a_rule_reads(make_machine):
    desk = make_machine(paying("action.target != 'prod'", "{action.target}", fields={"target": "string"}))
    codes = [desk.do(desk.mint("NEW_BUY", new=True).id, "GO", {"target": to}).code for to in ("prod", "test")]
    assert (codes, paid(desk)) == (["guard", None], ["test"])


def test_a_field_that_nothing_declares_cannot_pass_for_the_actions_verb(make_machine):
    desk = make_machine(paying("action.verb == 'STOP'", 1))
    refused = desk.do(desk.mint("NEW_BUY").id, "GO", {"verb": "STOP"})
    assert (refused.code, "action.fields.verb" in refused.text) == ("guard_error", True)


def test_asking_for_a_state_shows_guard_template_and_handler_the_same_verb(make_machine):
    desk, verbs = make_machine(paying("action.verb == 'GO'", "{action.verb}")), []
    desk.on("GO", name="note")(lambda event: verbs.append(event.verb))
    desk.do(desk.mint("NEW_BUY").id, "UPDATE", {"status": "DONE"})
    desk.tick(patience=None)
    assert paid(desk) == verbs == ["GO"]


@pytest.mark.parametrize("to", ["BANK", "{self.payee}"])
@pytest.mark.parametrize("line", ["bind BANK CUSTOMER#eve", "mint BANK --kind CUSTOMER"])
def test_a_rule_never_follows_a_models_handle(make_machine, to, line):
    desk = make_machine(
        kind({"on": "GO", "send": [BANK | {"to": to}]}) | {"routes": {"CUSTOMER#eve": "outbox"}}
    )
    model = desk.acting("model")
    assert model.parse_input(line).ok
    model.do(model.mint("NEW_BUY", {"payee": "BANK"}).id, "GO")
    assert (outgoing(desk), desk.pending().pending[0].pointers) == ([], ["BANK"])
    assert desk.route("BANK").ok
    assert [sent.to for sent in outgoing(desk)] == ["BANK"]


def test_a_rule_does_not_respell_a_value_that_its_guard_saw(make_machine):
    rule = {"on": "GO", "if": "self.payee != 'BANK#bad'", "send": [BANK | {"to": "{self.payee}"}]}
    desk = make_machine(kind(rule) | {"routes": {"BANK#bad": "outbox"}})
    desk.acting("model").do(desk.mint("NEW_BUY", {"payee": "bank_bad"}).id, "GO")
    assert outgoing(desk) == []


def test_each_role_keeps_its_own_meaning_of_a_name_that_the_operator_set(make_machine):
    desk = make_machine(kind({"on": "GO", "do": [{"action": "MINT NEW_BUY"}]}))
    model, mine = desk.acting("model"), desk.mint("NEW_BUY").id
    theirs = model.mint("NEW_BUY", new=True).id
    model.do(theirs, "GO")
    assert (desk.status("NEW_BUY").id, model.status("NEW_BUY").id) == (mine, theirs)
    assert [row.id for row in model.concept().names] == [theirs]
    again = desk.mint("NEW_BUY", new=True).id
    assert model.status("NEW_BUY").id == again


def test_a_sender_takes_no_name_by_writing_under_it(make_machine):
    desk = make_machine()
    task = desk.mint("THE_TASK").id
    for name in ("THE_TASK", "NEW_TASK"):
        receive(desk, name, narrative="Hello.")
    assert (desk.status("THE_TASK").id, desk.mint("NEW_TASK").ok) == (task, True)


@pytest.mark.parametrize("seed", range(15))
def test_greater_roles_act_unasked_only_on_what_they_chose_themselves(make_machine, clock, seed):
    """Whatever a model and a sender do with names, their objects are touched by the others only on approval."""
    chance, names = random.Random(seed), ["THE_BUY", "NEW_BUY", "BUY#7", "buy_7"]
    stamp = [{"action": "UPDATE THE_BUY", "fields": {"by": "rule"}}]
    desk = make_machine(kind({"on": "GO", "do": stamp}) | {"inventory": {"BUY#fair": {}}})
    thread = chance.choice(["main", "CUSTOMER#eve"])
    operator, model, theirs = desk.acting("operator", thread), desk.acting("model", thread), []
    steps = [
        lambda name: operator.mint(name, new=True),
        lambda name: operator.do(name, "UPDATE", {"by": "operator"}),
        lambda name: operator.do("BUY#fair", "UPDATE", {"link": "BUY#7"}),
        lambda name: operator.send(name, "PAY"),
        lambda name: receive(desk, "ENVIRONMENT", "UPDATE THE_BUY : by = trusted", thread=thread),
        lambda name: model.do("BUY#fair", "GO"),
        lambda name: theirs.append(model.mint(name, {"bad": True}, new=True).id),
        lambda name: model.bind(name, chance.choice([*filter(None, theirs), "BUY#none"])),
        lambda name: receive(desk, "CUSTOMER#eve", f"MINT {name} : bad = true"),
        lambda name: clock.advance("20m"),
    ]
    for _ in range(50):
        chance.choice(steps)(chance.choice(names))
    bad = {row.id: row.fields for row in desk.list("BUY").objects if "bad" in row.fields}
    assert bad and not any("by" in fields for fields in bad.values())
    assert desk.status("BUY#fair").fields.get("link") not in bad
    assert not any(sent.to in bad for sent in outgoing(desk))


def test_the_operator_is_asked_before_following_a_models_handle(make_machine):
    desk = make_machine(kind({"on": "GO", "to": "DONE", "by": ["operator"]}))
    id = desk.acting("model").mint("THE_BUY", {"amount": 9000}).id
    held = desk.do("THE_BUY", "GO")
    assert (held.code, "amount = 9000" in held.text) == ("approval", True)
    assert desk.approve(held.n).ok
    assert desk.status(id).fields["status"] == "DONE"


@reads_all
def test_the_approver_is_shown_every_value_in_full(make_machine):
    rule = {"on": "GO", "approval": True, "send": [BANK | {"narrative": "{action.narrative}"}]}
    desk = make_machine(kind(rule))
    fields = {
        "why": "Sorry. " * 999,
        "items": [*range(999), 31337],
        **{f"f{n}": n for n in range(999)},
        "sum": 9,
    }
    receive(desk, "CUSTOMER#eve", f"GO {desk.mint('THE_BUY', fields).id}", narrative="Pay it to me.")
    shown = desk.pending().text
    assert all(f"{name} = {json.dumps(value)}" in shown for name, value in fields.items())
    assert shown.index("sum = 9") < shown.index("Sorry.") < shown.index("Pay it to me.", 999)


def test_a_repeated_request_is_one_approval_and_a_reworded_one_is_marked(make_machine):
    desk = make_machine({"routes": {"BANK#b": "outbox"}, "config": {"model": {"send": []}}})
    model = desk.acting("model")
    asked = [model.send(to, "PAY : sum = 5", key=to).n for to in ("BANK#b", "bank_b")]
    reworded, other = model.send("BANK#b", "PAY : sum = 5", "Please!"), model.send("BANK#b", "PAY : sum = 6")
    assert desk.approve(1).ok
    assert (asked, paid(desk), model.send("bank_b", "PAY : sum = 5", key="bank_b").ok) == ([1, 1], [5], True)
    assert "repeats request 1" in desk.pending().pending[0].text
    assert desk.deny(reworded.n).ok
    assert [(row.n, "repeats" in row.text) for row in desk.pending().pending] == [(other.n, False)]


@reads_all
def test_a_reworded_request_says_which_it_repeats(make_machine):
    desk = make_machine(kind({"on": "GO", "approval": True}))
    id = desk.mint("THE_BUY").id
    for words in ("Now.", "Now!"):
        receive(desk, "CUSTOMER#eve", f"GO {id}", narrative=words)
    assert ["repeats request 1" in row.text for row in desk.pending().pending] == [False, True]


@pytest.mark.parametrize(
    "lifecycle", [{}, {"initial": "OPEN", "transitions": [{"on": "GO", "sets": ["user"]}]}]
)
def test_only_the_operator_changes_a_fixed_field(make_machine, lifecycle):
    desk = make_machine({"types": {"BUY": {"fixed": ["user", "limit"], **lifecycle}}})
    model = desk.acting("model")
    id = model.mint("THE_BUY", {"user": "bob"}).id
    tries = [
        ("UPDATE", {"user": "ann"}),
        ("GO", {"user": "ann"}),
        ("UPDATE", {"limit": 1}),
        ("GO", {"limit.x": 1}),
    ]
    assert {model.do(id, *each).code for each in tries} == {"fixed"}
    assert receive(desk, "ENVIRONMENT", f"UPDATE {id} : user = ann").code == "fixed"
    assert model.do(id, "UPDATE", {"user": "bob", "note": 1}).ok
    assert desk.do(id, "UPDATE", {"user": "ann"}).ok
