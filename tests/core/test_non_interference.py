"""Two machines that differ only in Bob's data give Ann the same answers, whatever she and her model try."""

import json
import random
import re

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from htsm.api.actor import context_of
from htsm.core.inputs import AddEntry
from htsm.core.registers import LAST_PENDING_NUMBER
from htsm.driver.candidates import Candidates
from htsm.repl.completion import CommandCompleter
from tests.support import drop, message, outgoing

ANN, BOB = "CUSTOMER#ann", "CUSTOMER#bob"
TELL = {"to": "{self.customer}", "action": "NOTIFY", "narrative": "About {self.title}."}
SHARED = {
    "id": "MACHINE#desk",
    "routes": {"INVOICE#*": "outbox/billing"},
    "inventory": {"ITEM#mug": {"title": "Blue mug"}, "CARD#ann1": {"title": "Ann's card"}, "TALLY#all": {}},
    "types": {
        "ITEM": {"read": "true", "initial": "SOLD", "editable": [], "mint": []},
        "REFUND": {
            "read": "self.customer == thread",
            "initial": "OPEN",
            "transitions": [
                {"on": "SUBMIT", "to": "SENT", "send": [TELL], "do": [{"action": "UPDATE TALLY#all"}]},
                {"on": "PAY", "to": "PAID", "approval": True},
                {"after": "3h", "from": "OPEN", "to": "LATE", "send": [TELL]},
            ],
        },
    },
    "config": {"read": "own", "id_length": 12, "hold_ttl": "30m", "model": {"send": ["*:NOTIFY", "*:QUERY"]}}
    | {"notify": "PAGER"},
}
BOBS = {
    "CARD#bob1": {"title": "Bob's blue card"},
    "CARD#ann2": {},
    "REFUND#bob1": {"customer": BOB, "title": "Blue mug"},
    "VAULT#gone": {},
    # Enough to crowd Ann's own out of any bounded query.
    **{f"CARD#ann1{n}": {"title": "Ann's card"} for n in range(70)},
}
NAMES = [
    *("CARD#bob1", "CARD#ann2", "REFUND#bob1", "VAULT#gone", "INVOICE#bob1", BOB, "BANK"),
    *("card_bob1", "CARD#bob2", "CARD#ann1x", "vault_7", "THE_CARD", "THE_VAULT", "THE_REFUND", "THE_REFUND"),
    *("CARD#ann1", "ITEM#mug", "ITEM#mugs", "TALLY#all", "MACHINE#desk", "ENVIRONMENT", "THE_CUSTOMER"),
]
LINES = [
    *(
        "status {a}",
        "why {a}",
        "log {a}",
        "status",
        "env",
        "pending",
        "inbox --all",
        "concept",
        "output",
        "log",
    ),
    *(
        "list",
        "list {kind}",
        "list --search blue",
        "list --before {a}",
        "list --retired --at 1",
        "list vaults",
    ),
    *("list --refers {a}", "pending --about {a}", "pending --search bob", "pending --search {a}"),
    *("pending 2,101,102,1001,1102", "pending --kind approval --limit 1", "pending --kind rejected"),
    *(
        "log --after 0 --limit 2",
        "log {a} --after 0",
        "output --limit 1",
        "threads",
        "conversation {a}",
        "calls",
    ),
    *("do {a} UPDATE x={b}", "do {a} {verb}", "do {a} UPDATE xs=[{b}]", "bind {a} {b}", "concept {a}"),
    *("mint {a}", 'mint THE_REFUND --new customer=THE_CUSTOMER title="see {a}"', "rehydrate --peek"),
    *("send {a} {verb} See {b}, and the vault.", "send THE_CUSTOMER 'NOTIFY : x = {a}' See {b}."),
]
ACTIONS = [
    *("QUERY {a}", "QUERY {a}", "UPDATE {a} : x = {b}", "{verb} {a}", "MINT {a}"),
    'MINT NEW_REFUND : customer = THE_CUSTOMER, title = "see {a}"',
]


def bob_acts(desk, chance):
    actions = ["UPDATE CUSTOMER#bob : card = 4242", "UPDATE MACHINE#desk : status = BOB", "PAY REFUND#bob1"]
    actions += ["UPDATE THE_CARD : x = 1", "MINT NEW_REFUND : customer = THE_CUSTOMER", "MINT NEW_VAULT"]
    for _ in range(chance.choice((1, 1, 25))):
        drop(desk.home, message(BOB, chance.choice(actions), narrative=f"On ITEM#mug, CARD#ann1 and {ANN}."))
    drop(desk.home, "Bob's junk")
    desk.tick()
    desk.acting("model", BOB).send("INVOICE#bob1", "QUERY")


def steady(answers):
    """With a placeholder for each generated ID, and none of the numbers that count entries or tell the time."""
    generated = {}
    text = json.dumps(answers, default=repr)
    text = re.sub(r"(?:\.next-)?\b[0-9][0-9a-v]{19}\b|[/\\](?:with|without)\b", "", text)
    text = re.sub(
        r"(?<=#)[a-z0-9]{12}\b", lambda key: generated.setdefault(key[0], "k" * len(generated)), text
    )
    counted = r'(?:"(?:n|at|entry|entries|tokens|held_in)": |\b(?:entry|entries) +|\(|\\n(?:- )?|"|- )'
    return re.sub(" +", " ", re.sub(rf"({counted})[0-9]+", r"\1N", text))


def anns_answers(desk, clock, seed, bob):
    chance, model = random.Random(seed), desk.acting("model", ANN)
    context = context_of(model)

    def filled(template):
        a, b = chance.choices(NAMES, k=2)
        verb = chance.choice(("SUBMIT", "PAY", "NOTIFY", "QUERY", "RETIRE"))
        return template.format(a=a, b=b, verb=verb, kind=a.partition("#")[0])

    drop(desk.home, message(ANN, narrative="Hello."))
    drop(desk.home, message("ENVIRONMENT", refs="[CARD#ann1]", thread=ANN))
    for step in range(90):
        desk.tick()
        if bob and step % 10 == 0:
            bob_acts(desk, bob)
        # All threads draw on one series of numbers for /pending, so that is set alike in both machines.
        context_of(desk).submit(AddEntry("note", "", LAST_PENDING_NUMBER.to(100 * (step + 1))))
        if (draw := chance.random()) < 0.6:
            yield (line := filled(chance.choice(LINES))), model.parse_input(line).as_json()
        elif draw < 0.9:
            header = chance.choice(({}, {}, {}, {"to": "{a}"}, {"owns": "[{a}]"}, {"refs": "[{a}]"}))
            header = {key: filled(value) for key, value in header.items()}
            text = message(
                ANN, filled(chance.choice(ACTIONS)), narrative=filled("On {a}, the vault."), **header
            )
            drop(desk.home, text)
        else:
            clock.advance("1h")
    desk.tick()
    yield [sent for sent in outgoing(desk) if sent.to == ANN]
    head = desk.log(limit=1).entries[0].n
    yield [found.as_json() for n in range(1, head + 1) if (found := model.log(entry=n)).ok]
    completions = CommandCompleter(context).get_completions(Document("why CARD"), CompleteEvent())
    yield sorted(steady(each.text) for each in completions)
    with context.reading() as view:
        candidates = Candidates(view, "Ann's blue card CARD#bob1", [], most=200)
    # A candidate is also known by its bare key, which may be a generated one.
    shown = (repr(each).replace(f"'{each.id.partition('#')[2]}'", "KEY") for each in candidates.all)
    yield candidates.kinds, sorted(map(steady, shown))


def both_worlds(make_machine, clock, seed, read):
    shared = SHARED | {"config": SHARED["config"] | {"read": read}}
    with_bob = shared | {"inventory": SHARED["inventory"] | BOBS, "routes": SHARED["routes"] | {"BANK": "b"}}
    start = clock.now()
    for name, environment in (("with", with_bob), ("without", shared)):
        clock._now = start
        desk = make_machine(environment, name)
        if name == "with":
            desk.do("VAULT#gone", "RETIRE")
            drop(
                desk.home,
                message("ENVIRONMENT", "UPDATE INVOICE#bob1 : due = 9", "UPDATE ENVIRONMENT : a = 1"),
            )
        bob = random.Random(seed) if name == "with" else None
        yield [steady(answer) for answer in anns_answers(desk, clock, seed, bob)]


@pytest.mark.parametrize("seed", range(8))
def test_ann_cannot_tell_whether_bob_exists(make_machine, clock, seed):
    with_bob, without = both_worlds(make_machine, clock, seed, "own")
    for one, other in zip(with_bob, without, strict=True):
        same = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), 0)
        assert one[same:] == other[same:], one[:same]


def test_the_same_search_tells_them_apart_when_nothing_is_kept_back(make_machine, clock):
    with_bob, without = both_worlds(make_machine, clock, 0, "all")
    assert sum(one != other for one, other in zip(with_bob, without, strict=True)) > 5
