"""A machine's life, told through its Python methods, that stores every kind of input, fact and register."""

from htsm import FakeClock, Machine
from tests.release.scripted_model import driving, step
from tests.support import drop, htsm, message, receive, write_environment

START = 4_000_000_000
"""Far ahead, so that the installed command, which has the real clock, finds nothing due."""
ENVIRONMENT = {
    "id": "MACHINE#desk",
    "routes": {"CUSTOMER#ann": "../crm/inbox", "INVOICE#*": "../billing/inbox", "BANK#down": "../down/inbox"},
    "inventory": {
        "TASK#call": {"title": "Call back"},
        "TASK#old": {},
        "REFUND#big": {"amount": 900},
        "REFUND#late": {"amount": 800},
        "LOOP#a": {},
    },
    "types": {
        "REFUND": {
            "fields": {"amount": "number", "customer": "CUSTOMER"},
            "initial": "REQUESTED",
            "transitions": [
                {"on": "APPROVE", "from": "REQUESTED", "to": "APPROVED", "if": "self.amount <= 100"},
                {"on": "APPROVE", "from": "REQUESTED", "to": "APPROVED", "approval": True},
                {"on": "WAIVE", "from": "REQUESTED", "if": "self.amount < 5"},
                {"on": "DIVIDE", "from": "REQUESTED", "if": "1 / 0 > 1"},
                {"on": "TELL", "from": "REQUESTED", "send": [{"to": "{self.customer}", "action": "NOTIFY"}]},
                {"on": "PURGE", "from": "REQUESTED", "by": ["operator"]},
                {"after": "1h", "from": "REQUESTED", "to": "EXPIRED", "if": "self.amount < 0"},
                {"after": "90m", "from": "REQUESTED", "to": "EXPIRED", "if": "1 / 0 > 1"},
                {"after": "400d", "from": "REQUESTED", "to": "EXPIRED"},
            ],
        },
        "LOOP": {"initial": "ON", "transitions": [{"on": "SPIN", "do": [{"action": "SPIN {self.id}"}]}]},
    },
    "reactions": [
        {"on": "BREAK", "kind": "CUSTOMER", "if": "1 / 0 > 1", "do": [{"action": "MINT NEW_TASK"}]}
    ],
    "config": {
        "read": "all",
        "hold_ttl": "500d",
        "concept_ttl": "30d",
        "id_length": 12,
        "cascade_limit": 3,
        "handler_attempts": 1,
        "checks": {"passes": ["git", "--version"], "fails": ["git", "--no-such-flag"]},
        "model": {"send": ["*:NOTIFY"], "context": 16000},
        "spawn": {"templates": {"helper": "helper.json"}, "limit": 1},
    },
}
NEWS = message("ENVIRONMENT", 'UPDATE CUSTOMER#ann : mood = "cross"', narrative="Zoë rang twice.", id="news")
NEXT = "Report bad rows"
REQUEST = "Make a task to mend the roof"
STEPS = [
    step("create", kind="task", title={"other": "mend the roof"}, fields=[]),
    step("search", text="roof"),
]
KEYED_LINES = [
    "mint NEW_NOTE n=1 --key mint",
    "do TASK#call UPDATE n=1 --key do",
    "send --key send CUSTOMER#ann NOTIFY Hello.",
    "send --key held THE_LAWYER NOTIFY A question.",
    "bind THE_CALL TASK#call --key bind",
    "route USER#max ../crm/inbox --key route",
    "concept --key concept the scanner",
    "spawn THE_CHILD --from helper --key spawn",
    "map --key map objective Read the exports",
    "subgoal --key subgoal Parse",
    f"next --key next --auto {NEXT}",
    "scratch --key scratch A note",
    "plan --key plan Read a sample",
    "system --key system code.py::scan It reads",
    "evidence --key evidence It is slow",
    "verify passes --key verify",
    "cut plan 1 --key cut",
    "compact --key compact",
    "rehydrate",
    f"reorient --key reorient {NEXT}",
    "continue --key continue",
]
KEYED_CALLS = {
    "mint": {"name": "NEW_IDEA", "fields": {"n": 1}},
    "do": {"id": "TASK#call", "verb": "UPDATE", "fields": {"m": 1}},
    "send": {"id": "CUSTOMER#ann", "action": "NOTIFY", "narrative": "From the model."},
    "bind": {"name": "THE_JOB", "id": "TASK#call"},
    "concept": {"term": "the roof"},
    "spawn": {"name": "THE_AIDE", "template": "helper"},
    "map": {"part": "decide", "text": "Use csv"},
    "subgoal": {"text": "It parses", "close": True},
    "next": {"text": NEXT},
    "plan": {"text": "Write it up"},
    "system": {"file": "code.py", "text": "It is short"},
    "evidence": {"text": "It is the sort"},
    "verify": {"check": "passes"},
    "cut": {"surface": "plan", "numbers": ["1"]},
    "compact": {},
}


def prepare(folder, environment):
    home = folder / "desk"
    write_environment(home, environment)
    (home / "helper.json").write_text("{}", encoding="utf-8")
    (home / "code.py").write_text("def scan(): ...\n", encoding="utf-8")
    (folder / "down").write_text("A file where a folder should be.", encoding="utf-8")
    for peer in ("crm", "billing"):
        (folder / peer).mkdir()
    return home


def resume(machine):
    machine.rehydrate()
    machine.reorient(NEXT)
    assert machine.continue_().phase == "working"


def _prologue(home):
    """What only the installed command can store. It happens long before the rest, so its concept expires."""
    with Machine.open(home) as machine:
        machine.concept("the fax")
    drop(home, message("ENVIRONMENT", "UPDATE TASK#call : early = true", narrative="Before the prune."))
    for line in ("mesh .. --once", "prune --before 0s"):
        ran = htsm(*line.split(), cwd=home)
        assert ran.returncode == 0, ran.stderr
    write_environment(home, ENVIRONMENT)


def _mail(desk):
    drop(desk.home, NEWS)
    drop(desk.home, "No header.", "bad.md")
    desk.tick()
    desk.inbox()
    desk.concept("the printer")
    desk.send("THE_BOSS", "NOTIFY", "Soon.")
    desk.route("USER#mia", "../crm/inbox")
    desk.bind("THE_BOSS", "USER#mia")
    receive(desk, "USER#mia", narrative="Thanks.", owns="[TICKET#t1]")
    receive(desk, "USER#mia", "QUERY TASK#call", id="relayed", hops=1, cause="root")
    receive(desk, "ENVIRONMENT", "BREAK CUSTOMER#ann")
    desk.do("TASK#old", "RETIRE")
    desk.do("LOOP#a", "SPIN")
    desk.send("INVOICE#no", "NOTIFY")
    asked = desk.send("INVOICE#no", "QUERY").message
    receive(desk, "MACHINE#bill", 'ERROR INVOICE#no : code = "unknown"', reply_to=asked)
    desk.send("INVOICE#open", "QUERY")
    desk.deny(desk.send("THE_GHOST", "NOTIFY").n, "Nobody.")
    desk.spawn("THE_HELPER", "helper", new=True)


def _handlers(desk):
    def pay(event):
        raise RuntimeError("The bank is shut.")

    desk.on("APPROVE", name="pay", kind="REFUND", state="APPROVED")(pay)
    desk.on(name="gone")(print)
    desk.off("gone")
    refund = desk.mint("NEW_REFUND", {"amount": 500, "customer": "CUSTOMER#ann"}, kind="REFUND").id
    desk.approve(desk.acting("model").do(refund, "APPROVE").n)
    desk.tick(patience=None)


def _surfaces(desk):
    desk.map("question", "Which bank?")
    desk.map("reject", "A regex")
    desk.subgoal("Count the rows")
    desk.scratch("Mind the header")
    desk.plan("Ask TASK#gone")
    desk.system("code.py", "It has one function")
    desk.evidence("Ten rows", type="measure")
    desk.verify("fails")
    desk.audit()
    desk.cut("evidence", 1)
    desk.next(NEXT, auto=True)


def _leave_work(desk):
    """Held work of every sort, a failed delivery, a waiting call and unread mail."""
    desk.mint("NEW_REFUND", {"amount": 40}, new=True)
    desk.do("NEW_REFUND", "APPROVE")
    desk.acting("model").do("REFUND#big", "APPROVE")
    desk.acting("model", "side").send("CUSTOMER#ann", "PAY", "Asked for.")
    desk.do("THE_PLAN", "UPDATE", {"n": 1})
    desk.do("TASK#call", "UPDATE", {"order": "ORDER#o1"})
    desk.do("TASK#call", "UPDATE", {"queued": True})
    desk.mint("NEW_BILL", {"order": "ORDER#o1"})
    desk.send("THE_NOBODY", "NOTIFY", "Never.")
    receive(desk, "CUSTOMER#ann", "UPDATE THE_ORDER : late = true", narrative="Where is it?")
    desk.send("BANK#down", "PAY", fields={"amount": 40})
    desk.retry(next(row.n for row in desk.pending().pending if row.kind == "delivery"))


def live(folder):
    """Leaves a compacted machine in `desk`, and returns the first answer to each retry key."""
    home, clock = prepare(folder, ENVIRONMENT | {"inventory": {"TASK#call": {}}}), FakeClock(START)
    _prologue(home)
    with Machine.open(home, clock=clock) as desk:
        _mail(desk)
        _handlers(desk)
        clock.advance("2h")
        desk.tick()
        first = {line: desk.parse_input(line).as_json() for line in KEYED_LINES}
        first |= {name: desk.call_tool(name, each, key=name) for name, each in KEYED_CALLS.items()}
        desk.rehydrate()
        desk.reorient(NEXT)
        desk.continue_()
        _surfaces(desk)
        with driving(desk, step("conclude", False, text="Hello."), *STEPS):
            desk.ask("Say hello")
            desk.ask(REQUEST)
    with Machine.open(home, clock=clock) as desk:
        _leave_work(desk)
        desk.compact()
    htsm("hook", "--home", home, cwd=home, stdin='{"hook_event_name": "UserPromptSubmit"}')
    drop(home, message("ENVIRONMENT", "UPDATE CUSTOMER#ann : waited = true"), "waiting.md")
    return first
