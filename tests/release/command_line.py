"""The subcommands, the slash commands, and who may run which."""

import json
import re

from htsm import Machine
from tests.release.api import schema
from tests.release.recordings import at_least, label, steady
from tests.support import drop, htsm, message, write_environment

_RIGHTS = """
mint NEW_TASK --new | do TASK#a UPDATE n=1 | bind THE_JOB TASK#a | route USER#b | concept | concept the job
spawn THE_HELPER | send USER#b NOTIFY | inbox | inbox --peek | pending | approve 99 | deny 99 | retry 99
status | list | env | log | why TASK#a | names | lifecycle TASK | peers | map | map constraint Small
subgoal | subgoal Parse | next | next Go on | next --auto Go on | scratch | scratch Note | plan | plan Step
system | system gone.py Claim | evidence | evidence Found | verify tests | output | audit | cut | cut plan 9
rehydrate --peek | ask Help | help | quit | continue | reorient Go on | rehydrate | compact
"""
_TO_PHASE = {
    "working": [],
    "compacted": ["compact"],
    "reorienting": ["compact", "rehydrate"],
    "ready": ["compact", "rehydrate", "reorient Go on"],
}
_RUNS = """
--version | init desk --id MACHINE#desk | init --home desk --id MACHINE#other | init shop --example refund-desk
init loop --example agent-loop | init net --example refund-mesh | check shop --json | check bad.json --json
diagram REFUND --home shop | parse good.md --json | parse bad.json --json | parse gone.md --json
verify --json --home desk | --json --home desk --exec status | --json --home desk --exec nonsense
--json --home desk --exec=send_THE_BOSS_NOTIFY | --json --home desk --exec=status_TASK#none
--json --home desk --role model --thread t --exec=approve_1 | --json --home desk --id MACHINE#other --exec status
--json --home new --id ?! --exec status | --json --env bad.json --exec status | --json --home good.md --exec status
--no-such-flag | no-such-subcommand | verify --json --env desk/state-machine-environment.json
backup a.db --json --home desk | backup a.db --json --home desk | backup a.db --force --json --home desk
export a.jsonl --force --json --home desk | import a.jsonl --json --home copy | import bad.json --json --home other
fork twin --at 1 --id MACHINE#twin --json --home desk | prune --before 30d --json --home desk
prune --before 0s --cache --unread --dry-run --json --home desk | prune --before 0s --json --home desk
mesh mesh --once --return-after 0 --json | hook --home desk
"""


def _split(text):
    return [each.strip() for each in re.split(r"[|\n]", text) if each.strip()]


def _usage(text):
    """The flags and positionals in a line of usage. Labels of values are prose."""
    flag = r"(?<![\w-])(--?[a-z][a-z-]*)( \{[^}]*\}| [A-Z][A-Z_]*)?"
    flags = {
        name: at_least(value.strip(" {}").split(",")) if "{" in value else bool(value)
        for name, value in re.findall(flag, text)
    }
    rest = re.sub(flag, "", text)
    required = re.sub(r"\[[^]]*\]", "", text)
    return {
        "flags, and whether each takes a value": flags,
        "positionals": {"begins with": ["value"] * len(re.findall(r"[A-Z][A-Z_]*|field=value", rest))},
        "required": {"at most": list(range(len(re.findall(r"[A-Z][A-Z_]*", required))))},
    }


def subcommands(folder):
    listing = htsm("--help", cwd=folder).stdout
    found = {}
    for name in ["", *re.findall(r"^  ([a-z]+)  +\S", listing, re.MULTILINE)]:
        text = htsm(*name.split(), "--help", cwd=folder).stdout
        found[f"htsm {name}".strip()] = _usage(text.partition("\n\n")[0])
    return found


def slash_commands(folder):
    with Machine.open(folder) as machine:
        listed = re.findall(r"^ +/([a-z]+)", machine.help().text, re.MULTILINE)
        lines = {name: machine.help(name).text.partition("\n")[0] for name in listed}
        lines |= {
            name: machine.help(name).text.partition("\n")[0] for name in ("exit", "?", "ls", "concepts")
        }
    return {name: {"is": line.split()[0]} | _usage(line) for name, line in lines.items()}


def rights(folder):
    """For each form of each command, what stops a model in each phase: in `main`, then in a sender's thread."""
    write_environment(folder, {"inventory": {"TASK#a": {}}})
    found = {line: {} for line in _split(_RIGHTS)}
    with Machine.open(folder) as machine, machine.batch():
        machine.map("objective", "Keep going")
        machine.next("Go on")
        models = [machine.acting("model"), machine.acting("model", "USER#b")]
        for phase, way in _TO_PHASE.items():
            for line, row in found.items():
                codes = []
                for model in models:
                    if machine.status().machine["phase"] != phase:
                        for step in ["rehydrate", "reorient Go on", "continue", *way]:
                            machine.parse_input(step)
                    codes.append(model.parse_input(line).code)
                row[phase] = " ".join(code if code in ("forbidden", "gated") else "-" for code in codes)
    return found


def runs(folder):
    """The exit status and the JSON of the subcommands. `_` stands for a space within an argument."""
    (folder / "bad.json").write_text('{"typse": {}}', encoding="utf-8")
    good = message(
        "USER#a", "UPDATE TASK#b : of = TASK#c", narrative="Hi.", id="m1", to="TASK#b", mood="glad"
    )
    (folder / "good.md").write_text(good, encoding="utf-8")
    write_environment(folder / "mesh/a", {"id": "MACHINE#a"})
    write_environment(folder / "mesh/b", {"id": "MACHINE#b", "routes": {"MACHINE#a": "outbox"}})
    with Machine.open(folder / "mesh/b") as machine:
        machine.send("MACHINE#a", "NOTIFY", "Hello.")
    drop(folder / "mesh/a", message("ENVIRONMENT", narrative="Hello."))
    found = {}
    for line in _split(_RUNS):
        ran = htsm(*(re.sub(r"(?<!THE)_", " ", word) for word in line.split()), cwd=folder)
        printed = [json.loads(each) for each in ran.stdout.splitlines()] if "--json" in line else []
        if line.startswith("mesh"):
            printed = {each["event"]: each | {"machine": None} for each in printed}
        found[label(found, line)] = {"status": ran.returncode, "json": steady(printed)}
    found["init writes"] = at_least(each.name for each in (folder / "desk").iterdir())
    return found


def environment_schema(folder):
    def resolved(node):
        if isinstance(node, list):
            return [resolved(each) for each in node]
        if not isinstance(node, dict):
            return node
        # The names under $defs are those of classes, and no environment file holds them.
        target = whole["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: resolved(each) for key, each in (target | node).items() if key not in ("$ref", "$defs")}

    whole = json.loads(htsm("check", "--schema", cwd=folder).stdout)
    return schema(resolved(whole))
