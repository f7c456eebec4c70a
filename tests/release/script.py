"""Every slash command with its flags, and the refusals that a line can earn."""

import json
import subprocess

from tests.release.story import ENVIRONMENT, prepare
from tests.support import HTSM, drop, htsm, message

_MAIL = [
    message("ENVIRONMENT", 'UPDATE CUSTOMER#ann : mood = "cross"', narrative="She rang.", id="m1"),
    message("ENVIRONMENT", 'UPDATE CUSTOMER#ann : mood = "cross"', narrative="She rang.", id="m1"),
    message("ENVIRONMENT", narrative="Other words.", id="m1"),
    message("USER#mia", narrative="Mine.", owns="[TICKET#t9]"),
    message("USER#eve", narrative="Mine.", owns="[TICKET#t9]"),
    message("USER#eve", narrative="Astray.", to="MACHINE#far"),
    message("USER#eve", "QUERY TASK#none"),
    message("USER#eve", "PING TASK#call", id="far", hops=40),
    "No header.",
]
_OPERATOR = """
log --by mail
inbox --peek --limit 1
inbox
inbox --all --limit 1
concept the printer
concept
send THE_BOSS NOTIFY Soon.
route USER#boss ../crm/inbox
bind THE_BOSS USER#boss
bind THE_BOSS USER#nobody
send --reply-to m1 ENVIRONMENT 'UPDATE CUSTOMER#ann : n = 1' Sorry.
send --reply-to 999 CUSTOMER#ann NOTIFY
send CUSTOMER#ann 'UPDATE : = ='
send BANK#down PAY Forty.
retry 2
retry --file 08.md
retry --file none.md
mint NEW_REFUND amount=500 --key k1
mint NEW_REFUND amount=500 --key k1
mint NEW_REFUND amount=501 --key k1
mint NEW_REFUND amount=1
mint THE_THING --kind TASK --new --thread side
mint ??
do NEW_REFUND APPROVE
do TASK#cal UPDATE n=1
do TASK#cal UPDATE n=2
pending --limit 9
approve 4
approve 3
approve 3
deny 4 A slip.
do NEW_REFUND APPROVE
do NEW_REFUND UPDATE amount=2
do REFUND#big UPDATE amount=much
do REFUND#big UPDATE colour=red
do REFUND#big WAIVE
do REFUND#big DIVIDE
do REFUND#big TELL
do CUSTOMER#ann UPDATE n=1
do TASK#old RETIRE
do TASK#old UPDATE n=1
do LOOP#a SPIN
send --thread one THE_TWIN NOTIFY
send --thread two THE_TWIN NOTIFY
mint THE_TWIN
spawn THE_HELPER --from helper --new
spawn THE_OTHER --from none
status
status CUSTOMER#ann
status TASK#old --at 1
status TASK#none
status CUSTOMER#ann --at 1
list REFUND --memory inventory --status REQUESTED --search big --at 1
list TASK --retired --limit 1
list TASK --before TASK#old
list --stranded
calls
env
log REFUND#big --limit 1 --before 2
log --entry 2
log --entry 9999
why CUSTOMER#ann
why TASK#call --at 1
names --search THE_ --limit 1 --skip 1 --at 20
lifecycle REFUND
lifecycle TASK
peers --limit 1
compact
reorient Too soon
next --auto
map objective Read the exports
map current Quoted fields
map constraint Small
map invariant Nothing is lost
map decide Use csv
map reject A regex
map question Which bank?
map blocker No sample
map question --close 1 Ours
scratch Too soon
subgoal Parse
subgoal Another
subgoal --close
subgoal --abandon
scratch A note
scratch
verify fails
subgoal --close
verify passes
verify none
evidence --type measure It is slow
evidence --search slow --limit 1
subgoal --close Done
subgoal Guess
subgoal --abandon It cannot work
plan Use csv
plan Ask TASK#gone
plan --close 2
plan --close 9
plan
system code.py::scan It reads
system code.py::gone It reads
system gone.py It reads
system
audit
cut plan 1-2
cut --restore 1
cut --restore 1
cut
output --awaited --limit 2
next --auto Report bad rows
next
compact --force --budget 3000
rehydrate --peek --budget 3000
rehydrate
reorient Something else
reorient report bad rows
continue
ask Help
help mint
nonsense
log --limit 500
quit
"""
_MODEL = """
send CUSTOMER#ann PAY
spawn THE_FIRST --from helper
spawn THE_SECOND --from helper
do REFUND#big PURGE
route USER#x
compact
mint NEW_TASK
"""
_LINES = {"operator": _OPERATOR.strip().splitlines(), "model": _MODEL.strip().splitlines()}


def answers(folder):
    """Each line, with the JSON that the installed command printed for it."""
    home = prepare(folder, ENVIRONMENT)
    for n, text in enumerate(_MAIL):
        drop(home, text, f"{n:02}.md")
    for role, lines in _LINES.items():
        ran = htsm("--json", "--role", role, *(f"--exec={line}" for line in lines), cwd=home)
        yield from zip(lines, map(json.loads, ran.stdout.splitlines()), strict=True)


def mcp_names(home):
    """The tools that `htsm mcp` lists, with their arguments."""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([HTSM, "mcp"], cwd=home, encoding="utf-8", **pipes) as process:

        def tell(**request):
            print(json.dumps({"jsonrpc": "2.0"} | request), file=process.stdin, flush=True)

        hello = {"protocolVersion": "2025-06-18", "clientInfo": {"name": "test", "version": "1"}}
        tell(id=1, method="initialize", params=hello | {"capabilities": {}})
        process.stdout.readline()
        tell(method="notifications/initialized")
        tell(id=2, method="tools/list")
        listed = json.loads(process.stdout.readline())["result"]["tools"]
        process.kill()
    for tool in listed:
        yield (tool["name"],)
        yield from ((tool["name"], name) for name in tool["inputSchema"]["properties"])
