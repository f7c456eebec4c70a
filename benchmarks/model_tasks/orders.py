"""An operator's requests, with their labels, all model-written. The two sets share no kind, verb or title."""

# A table reads best with one row on a line.
# ruff: noqa: E501

from typing import Any

from .tasks import NEW, Change, Task


def _kind(
    description: str, field: dict[str, str], initial: str, *verbs: tuple[str, str, str, str]
) -> dict[str, Any]:
    transitions = [
        {"on": on, "from": source, "to": to, "description": text} for on, source, to, text in verbs
    ]
    return {
        "description": description,
        "fields": {"title": "string", **field},
        "initial": initial,
        "transitions": transitions,
    }


def _do(verb: str, *ids: str) -> list[Change]:
    return [Change(verb, id) for id in ids]


def _set(id: str, **fields: object) -> list[Change]:
    return [Change("UPDATE", id, fields)]


def _new(kind: str, title: str, **fields: object) -> list[Change]:
    return [Change("MINT", kind, {"title": title, **fields})]


def _tell(id: str, word: str) -> list[Change]:
    return [Change("NOTIFY", id, {"says": word})]


PRINTER, LAPTOP, WIFI, BADGE = "TICKET#t1", "TICKET#t2", "TICKET#t3", "TICKET#t4"
RENT, CATERING = "INVOICE#i1", "INVOICE#i2"
_HELP_DESK = {
    "types": {
        "TICKET": _kind(
            "A problem to solve.", {"priority": "integer"}, "OPEN",
            ("CLOSE", "OPEN", "CLOSED", "It is solved."), ("REOPEN", "CLOSED", "OPEN", "It is back."),
            ("ESCALATE", "OPEN", "ESCALATED", "Pass it to a manager."),
        ),
        "INVOICE": _kind(
            "A bill from a supplier.", {"amount": "number"}, "DUE",
            ("PAY", "DUE", "PAID", "Settle it."), ("DISPUTE", "DUE", "DISPUTED", "It is wrong."),
        ),
    },
    "inventory": {
        PRINTER: {"title": "broken printer"}, LAPTOP: {"title": "slow laptop"}, WIFI: {"title": "wifi outage"},
        BADGE: {"title": "lost badge", "status": "CLOSED"},
        RENT: {"title": "March rent"}, CATERING: {"title": "office catering"},
    },
    "routes": {"CUSTOMER#ann": "outbox", "CUSTOMER#raj": "outbox"},
}  # fmt: skip
_TUNING = [
    ("I think we can close the printer ticket now", _do("CLOSE", PRINTER)),
    ("Pay March rent and escalate the wifi outage.", _do("PAY", RENT) + _do("ESCALATE", WIFI)),
    ("Is the slow laptop ticket closed yet?", []),
    ("Don't pay the office catering invoice.", []),
    ("Open a ticket for the leaking tap", _new("TICKET", "leaking tap")),
    ("Close slow laptop, reopen lost badge, and let Ann know her laptop is fixed", _do("CLOSE", LAPTOP) + _do("REOPEN", BADGE) + _tell("CUSTOMER#ann", "fixed")),
    ("Thanks for closing the wifi outage!", []),
    ("Close the slow scanner ticket.", []),
    ("Wifi outage should have priority 3", _set(WIFI, priority=3)),
    ("Dispute office catering but do not pay March rent yet", _do("DISPUTE", CATERING)),
    ("Add an invoice for window cleaning, amount 140, and pay it.", _new("INVOICE", "window cleaning", amount=140) + _do("PAY", NEW)),
    ("Who escalated the broken printer?", []),
    ("The laptop problem is solved.", _do("CLOSE", LAPTOP)),
    ("Could you close the printer and wifi tickets?", _do("CLOSE", PRINTER, WIFI)),
    ("Hold off on paying March rent", []),
    ("Set the amount of March rent to 950 and then pay it", _set(RENT, amount=950) + _do("PAY", RENT)),
    ("Morning! Lovely weather today.", []),
    ("Tell Raj that the wifi is back", _tell("CUSTOMER#raj", "back")),
    ("The badge is missing again, so reopen that ticket.", _do("REOPEN", BADGE)),
    ("New ticket: projector flickers, priority 2", _new("TICKET", "projector flickers", priority=2)),
    ("Did we pay the catering invoice?", []),
    ("go ahead and escalate slow laptop", _do("ESCALATE", LAPTOP)),
    ("Leave the wifi outage open for now.", []),
    ("Escalate the printer ticket and tell Raj that a manager will call", _do("ESCALATE", PRINTER) + _tell("CUSTOMER#raj", "manager")),
    ("Great work, that is all for today.", []),
    ("We were overcharged for the office catering. Dispute it.", _do("DISPUTE", CATERING)),
    ("Pay the electricity invoice", []),
    ("Make the priority of the broken printer 1", _set(PRINTER, priority=1)),
    ("Pay both March rent and office catering.", _do("PAY", RENT, CATERING)),
    ("Should I escalate the wifi outage?", []),
    ("TICKET#t3 can be closed", _do("CLOSE", WIFI)),
    ("Never dispute the March rent.", []),
    ("Please log an invoice for courier fees with amount 65", _new("INVOICE", "courier fees", amount=65)),
    ("Don't escalate slow laptop, just close it.", _do("CLOSE", LAPTOP)),
    ("When you have a minute, pay the March rent please", _do("PAY", RENT)),
    ("First reopen lost badge, then set its priority to 4", _do("REOPEN", BADGE) + _set(BADGE, priority=4)),
    ("What's the status of the printer ticket?", []),
    ("Close wifi outage. Dispute March rent. Escalate broken printer.", _do("CLOSE", WIFI) + _do("DISPUTE", RENT) + _do("ESCALATE", PRINTER)),
    ("I might close the laptop ticket next week.", []),
    ("Create a ticket for the jammed door and close the printer one", _new("TICKET", "jammed door") + _do("CLOSE", PRINTER)),
]  # fmt: skip

ROOF, BOILER, GATE, FENCE = "JOB#j1", "JOB#j2", "JOB#j3", "JOB#j4"
PAINT, TILES, TIMBER = "ORDER#o1", "ORDER#o2", "ORDER#o3"
_BUILDERS = {
    "types": {
        "JOB": _kind(
            "A piece of building work.", {"hours": "integer"}, "PLANNED",
            ("START", "PLANNED", "STARTED", "Work begins."), ("FINISH", "STARTED", "FINISHED", "Work is complete."),
            ("POSTPONE", "PLANNED", "POSTPONED", "Put it off until later."),
        ),
        "ORDER": _kind(
            "A purchase of materials.", {"cost": "number"}, "PROPOSED",
            ("APPROVE", "PROPOSED", "APPROVED", "Agree to buy it."), ("REJECT", "PROPOSED", "REJECTED", "Turn it down."),
        ),
    },
    "inventory": {
        ROOF: {"title": "roof repair"}, BOILER: {"title": "boiler service", "status": "STARTED"},
        GATE: {"title": "garden gate"}, FENCE: {"title": "garden fence", "status": "STARTED"},
        PAINT: {"title": "white paint"}, TILES: {"title": "kitchen tiles"}, TIMBER: {"title": "oak timber"},
    },
    "routes": {"CLIENT#lena": "outbox", "CLIENT#victor": "outbox"},
}  # fmt: skip
_REPORTED = [
    ("Go ahead and start the roof repair.", _do("START", ROOF)),
    ("Approve white paint and reject oak timber.", _do("APPROVE", PAINT) + _do("REJECT", TIMBER)),
    ("Has the boiler service been finished?", []),
    ("Do not approve the kitchen tiles.", []),
    ("Please add a job for gutter cleaning.", _new("JOB", "gutter cleaning")),
    ("finish the garden fence, then start the garden gate", _do("FINISH", FENCE) + _do("START", GATE)),
    ("Thanks a lot, that's all for today.", []),
    ("Approve the copper pipes order.", []),
    ("The roof repair will take 14 hours, please update it.", _set(ROOF, hours=14)),
    ("Postpone roof repair and tell Lena we are short of staff.", _do("POSTPONE", ROOF) + _tell("CLIENT#lena", "staff")),
    ("Why did nobody start the garden gate?", []),
    ("Would you mind rejecting the tiles order?", _do("REJECT", TILES)),
    ("Start garden gate, finish boiler service and approve oak timber.", _do("START", GATE) + _do("FINISH", BOILER) + _do("APPROVE", TIMBER)),
    ("Whatever you do, don't start the roof repair.", []),
    ("New order: brass hinges, cost 36.50", _new("ORDER", "brass hinges", cost=36.5)),
    ("Reject white paint, but don't reject the kitchen tiles.", _do("REJECT", PAINT)),
    ("Hi there, how was your weekend?", []),
    ("Mark JOB#j2 as finished.", _do("FINISH", BOILER)),
    ("Change the cost of oak timber to 820 and approve it.", _set(TIMBER, cost=820) + _do("APPROVE", TIMBER)),
    ("What is the cost of the white paint order?", []),
    ("Let Victor know the fence will be ready on Friday.", _tell("CLIENT#victor", "Friday")),
    ("Approve the paint and the tiles.", _do("APPROVE", PAINT, TILES)),
    ("Finish the garden shed job.", []),
    ("Create a job called attic insulation and start it.", _new("JOB", "attic insulation") + _do("START", NEW)),
    ("There's no need to postpone the garden gate.", []),
    ("The boiler service is complete.", _do("FINISH", BOILER)),
    ("Set garden gate to 6 hours. Also postpone the roof repair.", _set(GATE, hours=6) + _do("POSTPONE", ROOF)),
    ("Great job getting the oak timber approved.", []),
    ("kitchen tiles: approved", _do("APPROVE", TILES)),
    ("Add an order for roof felt and a job for chimney sweeping.", _new("ORDER", "roof felt") + _new("JOB", "chimney sweeping")),
    ("Should we reject the oak timber?", []),
    ("We need to put off the garden gate until spring.", _do("POSTPONE", GATE)),
    ("Finish boiler service, approve kitchen tiles, and tell Victor the boiler works again.", _do("FINISH", BOILER) + _do("APPROVE", TILES) + _tell("CLIENT#victor", "works")),
    ("Never approve white paint without asking me.", []),
    ("Thanks! Could you also finish the fence job?", _do("FINISH", FENCE)),
    ("Is roof repair started? And please reject oak timber.", _do("REJECT", TIMBER)),
    ("Show me the garden fence job.", []),
    ("Turn down the white paint order.", _do("REJECT", PAINT)),
    ("Don't start garden gate; start roof repair instead.", _do("START", ROOF)),
    ("Start the loft conversion and approve white paint.", _do("APPROVE", PAINT)),
]  # fmt: skip


def tasks(tuning: bool) -> list[Task]:
    environment, rows = (_HELP_DESK, _TUNING) if tuning else (_BUILDERS, _REPORTED)
    return [Task(environment, (text,), wanted) for text, wanted in rows]
