"""What other programs are connected to: the inspector's routes, the MCP server, hooks and `htsm serve`."""

import contextlib
import http.client
import json
import re
import subprocess
import tomllib
from urllib.parse import urlsplit

from tests.release.api import schema
from tests.release.recordings import at_least, label, steady
from tests.support import HTSM, drop, htsm, message, write_environment


@contextlib.contextmanager
def _running(*arguments, cwd):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([HTSM, *arguments], cwd=cwd, encoding="utf-8", **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def _fetch(url, path, body=None, token=True):
    headers = {"Authorization": f"Bearer {url.query.removeprefix('token=')}"} if token else {}
    with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        kind, data = response.headers.get_content_type(), response.read()
    found = {"status": response.status, "type": kind}
    return found | {"json": steady(json.loads(data))} if kind == "application/json" else found


def web(parent):
    folder = parent / "mesh"
    write_environment(folder / "desk", {"id": "MACHINE#desk", "inventory": {"TASK#a": {"n": 1}}})
    htsm("--exec", "status", cwd=folder / "desk")
    desk = {"machine": "desk"}
    with _running("ui", ".", "--port", "0", cwd=folder) as process:
        url = urlsplit(process.stdout.readline().strip())
        found = {
            "/?token=": _fetch(url, f"/?{url.query}", token=False),
            "/ without the token": _fetch(url, "/", token=False),
            "/index.html": _fetch(url, "/index.html"),
            "/api/start": _fetch(url, "/api/start", desk),
            "/api/run line": _fetch(url, "/api/run", desk | {"line": "status TASK#a"}),
            "/api/run elsewhere": _fetch(url, "/api/run", {"machine": "none", "line": "status"}),
            "/api/pulse": _fetch(url, "/api/pulse", desk),
            "/api/mesh": _fetch(url, "/api/mesh", desk),
        }
        for command, values in _VALUES.items():
            answer = _fetch(url, "/api/run", desk | {"command": command, "values": values})["json"]
            found[f"/api/run {command} {' '.join(values)}"] = [answer["outcome"], answer.get("code")]
    start = found["/api/start"]["json"]
    start["commands"] = {each["name"]: each for each in start["commands"]}
    return found


# The names of the values are those of each command's fields.
_VALUES = {
    "mint": {"name": "NEW_TASK", "fields": {"n": 1}, "kind": "TASK", "new": True, "key": "k", "thread": "t"},
    "do": {"id": "TASK#a", "verb": "UPDATE", "fields": {"n": 2}},
    "bind": {"name": "THE_JOB", "id": "TASK#a"},
    "route": {"id": "USER#b", "path": "out"},
    "concept": {"term": "the job"},
    "spawn": {"name": "THE_HELPER", "template": "none", "new": True},
    "send": {"id": "USER#b", "action": "NOTIFY", "narrative": "Hi.", "reply_to": None, "fields": {}},
    "inbox": {"all": True, "peek": True, "limit": 1},
    "pending": {"limit": 1},
    "approve": {"n": 9},
    "deny": {"n": 9, "reason": "No."},
    "retry": {"n": 9, "file": None},
    "status": {"id": "TASK#a", "at": 1},
    "list": {"kind": "TASK", "memory": "inventory", "status": "A", "search": "a", "stranded": False}
    | {"retired": True, "limit": 1, "before": None, "at": 1},
    "log": {"id": "TASK#a", "limit": 1, "before": 9, "entry": None, "by": "operator"},
    "why": {"id": "TASK#a", "at": 1},
    "names": {"search": "a", "limit": 1, "skip": 0, "at": 1},
    "lifecycle": {"kind": "TASK"},
    "peers": {"limit": 1},
    "next": {"text": "Go on", "auto": True},
    "ask": {"text": ""},
    "help": {"command": "mint"},
}


def mcp(folder):
    write_environment(folder, {"config": {"spawn": {"templates": {"helper": "helper.json"}}}})
    with _running("mcp", cwd=folder) as process:

        def tell(**request):
            print(json.dumps({"jsonrpc": "2.0"} | request), file=process.stdin, flush=True)

        def ask(method, **params):
            tell(id=1, method=method, params=params)
            return json.loads(process.stdout.readline())["result"]

        def fails(name, /, **arguments):
            return ask("tools/call", name=name, arguments=arguments).get("isError", False)

        client = {"name": "test", "version": "1"}
        hello = ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        tell(method="notifications/initialized")
        resources = {each["uri"]: schema(each) for each in ask("resources/list")["resources"]}
        return {
            "name": hello["serverInfo"]["name"],
            "tools": {each["name"]: schema(each) for each in ask("tools/list")["tools"]},
            "resources": resources,
            "contents": {uri: steady(ask("resources/read", uri=uri)["contents"]) for uri in resources},
            "is an error": {
                "done": fails("mint", name="NEW_TASK", fields={"n": 1}, key="k"),
                "held": fails("send", id="THE_BOSS", action="NOTIFY"),
                "refused": fails("status", id="TASK#none"),
                "no mail": fails("wait_for_mail", seconds=0),
            },
        }


def hooks(folder):
    def written(name, loads=json.loads):
        text = (folder / name).read_text(encoding="utf-8")
        return loads(re.sub(r'(?<=")[^"]*[/\\]htsm(\.exe|\.EXE)?(?=[ "])', "htsm", text))

    htsm("init", "--agent", "claude-code", "--strict", cwd=folder)
    htsm("init", "--agent", "codex", cwd=folder)
    htsm("--exec", "map objective Keep going", "--exec", "next Go on", cwd=folder)
    found = {name: written(name) for name in (".mcp.json", ".claude/settings.json")}
    # Later releases add groups of hooks after the released one.
    events = found[".claude/settings.json"]["hooks"]
    events |= {event: groups[:1] for event, groups in events.items()}
    found[".codex/config.toml"] = written(".codex/config.toml", tomllib.loads)
    for name in ("CLAUDE.md", "AGENTS.md"):
        found[name] = re.findall(r"htsm:(?:begin|end)", (folder / name).read_text(encoding="utf-8"))
    for name, rest in [
        ("PreCompact", {"trigger": "manual"}),
        ("SessionStart", {"source": "compact"}),
        ("PreToolUse", {"tool_name": "Edit"}),
        ("UserPromptSubmit", {}),
    ]:
        ran = htsm("hook", "--home", ".", cwd=folder, stdin=json.dumps({"hook_event_name": name} | rest))
        said = json.loads(ran.stdout) if ran.stdout.startswith("{") else bool(ran.stdout)
        found[label(found, name)] = [ran.returncode, steady(said, {"permissionDecisionReason"})]
    after = htsm("--json", "--exec", "reorient Go on", "--exec", "log", cwd=folder).stdout.splitlines()
    return found | {
        "phase afterwards": json.loads(after[0])["phase"],
        "entries": at_least(each["kind"] for each in json.loads(after[1])["entries"]),
    }


def serve(folder):
    write_environment(folder, {})
    drop(folder, message("ENVIRONMENT", "UPDATE USER#a : n = 1"))
    with _running("serve", "--json", cwd=folder) as process:
        return steady(json.loads(process.stdout.readline()))
