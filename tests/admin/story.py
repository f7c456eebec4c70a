"""A machine's life, long enough to use every kind of input, fact and record."""

import json

from htsm.api.actor import context_of
from htsm.core import inputs
from htsm.journal import export, replay
from tests.support import drop, htsm, message, receive

DAY = 86400
ENVIRONMENT = {
    "id": "MACHINE#desk01",
    "routes": {"CUSTOMER#ann": "../crm/inbox", "INVOICE#*": "../billing/inbox", "BANK#down": "../down/inbox"},
    "inventory": {"TASK#call": {"title": "Call back"}, "TASK#old": {}, "REFUND#big": {"amount": 900}},
    "types": {
        "PARCEL": {"key": "id", "fetch": "look"},
        "REFUND": {
            "fields": {"amount": "number", "customer": "CUSTOMER"},
            "initial": "REQUESTED",
            "transitions": [
                {"on": "APPROVE", "from": "REQUESTED", "to": "APPROVED", "if": "self.amount <= 100"},
                {"on": "APPROVE", "from": "REQUESTED", "to": "APPROVED", "approval": True},
                {"after": "1h", "from": "REQUESTED", "to": "EXPIRED", "if": "self.amount < 0"},
                {"after": "400d", "from": "REQUESTED", "to": "EXPIRED"},
            ],
        },
    },
    "tools": {
        "look": {"reads": True, "learn": {"$": "PARCEL"}},
        "ship": {"ids": {"$.id": "PARCEL"}, "approval": "args.to == 'abroad'"},
    },
    "limits": {"parcels": {"tools": ["ship"], "max": 100}},
    "config": {"read": "all", "hold_ttl": "500d"},
}
NEWS = message(
    "ENVIRONMENT", 'UPDATE CUSTOMER#ann : mood = "cross"', narrative="Zoë rang\u2028twice.", id="news-1"
)


def live(machine, clock):
    """Leaves held work, a timer, a tombstone, unread mail, undelivered mail and a waiting handler call."""
    (machine.home.parent / "down").write_text("A file where a folder should be.", encoding="utf-8")
    for peer in ("crm", "mia", "billing", "child"):
        (machine.home.parent / peer).mkdir()
    context = context_of(machine)
    context.submit(inputs.Subscribe("pay", "APPROVE"))
    drop(machine.home, NEWS)
    (machine.home / "inbox" / "wide.md").write_bytes(
        message("CUSTOMER#bob", narrative="Hello.").encode("utf-16")
    )
    drop(machine.home, "No header.")
    machine.tick()
    machine.inbox()
    machine.concept("the printer")
    machine.send("THE_BOSS", "NOTIFY", "Soon.")
    machine.route("USER#mia", "../mia/inbox")
    machine.bind("THE_BOSS", "USER#mia")
    machine.send("THE_BOSS", "NOTIFY", "Now.")
    receive(machine, "USER#mia", narrative="Thanks.", owns="[TICKET#t1]")
    refund = machine.mint("NEW_REFUND", {"amount": 500.0, "customer": "CUSTOMER#ann"}, key="first").id
    machine.approve(machine.acting("model").do(refund, "APPROVE").n)
    machine.deny(machine.send("THE_GHOST", "NOTIFY").n, "Nobody.")
    context.submit(inputs.DropHold(machine.send("THE_SHADE", "NOTIFY").n, "expired", "it expired"))
    context.submit(inputs.AddSpawnedMachine("THE_CHILD", "MACHINE#child01", "../child/inbox"))
    context.submit(inputs.Announce("continue", "An agent has reoriented"))
    context.submit(inputs.StopCascade("A cascade was stopped."))
    context.submit(inputs.AddEntry("note", "A note.", {"note": {"big": 2**70, "small": 1e-9}}))
    machine.do("TASK#old", "RETIRE")
    machine.send("BANK#down", "PAY", "Forty.")
    machine.retry(next(row.n for row in machine.pending().pending if row.kind == "delivery"))
    call_tools(machine)
    clock.advance("2h")
    machine.tick()
    machine.concept("the scanner")
    receive(machine, "ENVIRONMENT", refs="[TASK#call]", thread="CUSTOMER#ann")
    machine.acting("model").do("REFUND#big", "APPROVE")
    machine.send("THE_LAWYER", "NOTIFY", "A question.")
    receive(machine, "CUSTOMER#ann", "UPDATE THE_ORDER : late = true", narrative="Where is it?")
    receive(machine, "ENVIRONMENT", "UPDATE TASK#call : urgent = true", narrative="Before noon.")


def call_tools(machine):
    """Leaves a write that is done, one whose outcome is unknown, and one that waits for approval."""

    def ship(id, to):
        return 1 / 0 if to == "sea" else "Shipped."

    gate = machine.gate({"look": lambda id: {"kg": 2}, "ship": ship}, thread="chat", principal="ann")
    gate.hear("Where is my parcel?")
    gate.confirm(999)
    machine.revoke(999)
    gate.call("look", {"id": "#p 1"})
    gate.call("ship", {"id": "#p 1", "to": "home"}, key="call_1")
    machine.resolve(gate.call("ship", {"id": "p2", "to": "sea"}).n, "failed")
    held = gate.call("ship", {"id": "p2", "to": "abroad"})
    for input in (inputs.NotePause("call_2", held.n, ""), inputs.AnswerPause("call_2", False)):
        context_of(machine).acting("operator", "chat").submit(input)
    gate.call("ship", {"id": "p2", "to": "abroad"})
    chat = context_of(machine).acting("model", "chat")
    chat.submit(inputs.BeginCall("ship", {"id": "p2", "to": "home"}, runner="gone", lease=60))
    chat.submit(inputs.RenewLease(machine.log(limit=1).entries[-1].n, 90))
    machine.pending()


def mend_route(folder):
    (folder / "down").unlink(missing_ok=True)
    (folder / "down").mkdir()


def chatter(machine, count, start=0):
    """History that the state does not need."""
    with machine.batch():
        for n in range(start, start + count):
            machine.do("TASK#call", "UPDATE", {"n": n, "note": "x" * 500})


def answers(machine):
    """What the reading commands say of the present."""
    ids = [row.id for row in machine.list(retired=True, limit=1000).objects]
    results = [machine.pending(), machine.inbox(peek=True), machine.env(), machine.concept()]
    results += [ask(id) for id in ids for ask in (machine.status, machine.why)]
    shown = [result.as_json() for result in results]
    # Rejected files are in a folder, and not in the journal.
    shown[0]["counts"].pop("rejected", None)
    # A restore adds a warning to held work, and gives it a new mark.
    for row in shown[0]["pending"]:
        row.update(main=None, remedies=[each["line"] for each in row["remedies"]])
        row.update(text=None, notes=None, mark=None, detail=row["detail"].partition("\nIt waits because")[0])
    return [{key: value for key, value in each.items() if key not in ("text", "rejected")} for each in shown]


def head(machine):
    return machine.log(limit=1).entries[0].n


def exported(machine):
    with context_of(machine).runtime.journal.read() as view:
        return b"".join(export.lines(view))


def differences(machine):
    with context_of(machine).runtime.journal.read() as view:
        return replay.differences(view)


def operate(home, *arguments, status=0):
    """Run a subcommand on a machine, and return its JSON."""
    ran = htsm(*arguments, "--json", "--home", home, cwd=home.parent)
    assert ran.returncode == status, ran.stderr
    assert "Traceback" not in ran.stderr
    return json.loads(ran.stdout)
