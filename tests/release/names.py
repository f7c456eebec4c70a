"""The names that today's product has, by sort. A recording keeps those that its release's user docs showed.

Each name is a tuple of words, from the outside in, such as ("Machine", "mint", "fields").
"""

import inspect
import json
import re
from pathlib import Path

import htsm
from htsm import Machine
from tests import support
from tests.release import script

_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_FLAG = re.compile(r"(?<![\w-])(--[a-z][a-z-]*)(?: \{([^}]*)\})?")
_SPAWNS = {"config": {"spawn": {"templates": {"helper": "helper.json"}}}}
_INTEGRATIONS = {"langchain": "GateMiddleware", "openai_agents": "gated_tools", "pydantic_ai": "GatedToolset"}
_REPORTS = """
check --json | verify --json | backup ../a.db --json | export ../a.jsonl --json | import ../a.db --json --home ../copy
fork ../twin --json | prune --before 0s --json | parse letter.md --json
"""


def documented():
    """Every word that the user docs set as code."""
    pages = [support.ROOT / "README.md", *(support.ROOT / "docs").rglob("*.md")]
    texts = [page.read_text(encoding="utf-8") for page in pages if page.name != "architecture.md"]
    code = " ".join(span for text in texts for span in _CODE.findall(text))
    return set(re.findall(r"\w+", code)) | set(re.findall(r"[\w$-]+", code))


def _parameters(path, function):
    """Each parameter by its name, and by its place if it has one."""
    every = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(every, 1):
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield (*path, each.name)
        if each.kind == each.POSITIONAL_OR_KEYWORD:
            yield (*path, each.name, place)


def python(_):
    for module, name in _INTEGRATIONS.items():
        found = getattr(__import__(f"htsm.integrations.{module}", fromlist=[name]), name)
        yield from _parameters((module, name), found)
    for name in htsm.__all__:
        yield (name,)
        found = getattr(htsm, name)
        if inspect.isfunction(found) or found in (htsm.Driver, htsm.FakeClock, htsm.Message, htsm.Action):
            yield from _parameters((name,), found)
        for member in dir(found) if inspect.isclass(found) else ():
            if not member.startswith("_") and not hasattr(Exception, member):
                yield (name, member)
                if inspect.isroutine(getattr(found, member)):
                    yield from _parameters((name, member), getattr(found, member))


def _flags(path, usage):
    yield path
    for flag, choices in _FLAG.findall(usage):
        yield (*path, flag)
        yield from ((*path, flag, choice) for choice in choices.split(",") if choice)


def subcommands(folder):
    listing = support.htsm("--help", cwd=folder).stdout
    yield from _flags(("htsm",), listing.partition("\n\n")[0])
    for name in re.findall(r"^  ([a-z]+)  +\S", listing, re.MULTILINE):
        yield from _flags((name,), support.htsm(name, "--help", cwd=folder).stdout.partition("\n\n")[0])


def commands(folder):
    with Machine.open(folder) as machine:
        for name in re.findall(r"^ +/([a-z]+)", machine.help().text, re.MULTILINE):
            yield from _flags((name,), machine.help(name).text.partition("\n")[0])


def _fields(path, value):
    """What lies deeper than a row's own fields is the user's data, or the environment file's."""
    for key, each in value.items():
        yield (*path, key)
        for row in each if isinstance(each, list) else ():
            yield from ((*path, key, inner) for inner in (row if isinstance(row, dict) else ()))


def json_fields(folder):
    for line, answer in script.answers(folder):
        if "code" in answer:
            yield (line.split()[0], "code", answer["code"])
        yield from _fields((line.split()[0],), answer)
    letter = support.message("USER#a", "UPDATE TASK#b : of = TASK#c", narrative="Hi.", id="m1")
    (folder / "desk/letter.md").write_text(letter, encoding="utf-8")
    for words in map(str.split, re.split(r"[|\n]", _REPORTS.strip())):
        yield from _fields(("htsm", words[0]), json.loads(support.htsm(*words, cwd=folder / "desk").stdout))


def codes(_):
    """Many codes need a fault, a race or a broker to show, so this only looks for them in the source."""
    source = "".join(path.read_text(encoding="utf-8") for path in Path(htsm.__file__).parent.rglob("*.py"))
    known = (Path(__file__).parent / "codes.txt").read_text(encoding="utf-8").split()
    return [(code,) for code in known if f'"{code}"' in source]


def tools(folder):
    support.write_environment(folder, _SPAWNS)
    with Machine.open(folder) as machine:
        for tool in machine.tools("anthropic"):
            yield (tool["name"],)
            yield from ((tool["name"], name) for name in tool["input_schema"]["properties"])
    yield from (("mcp", *name) for name in script.mcp_names(folder))


def environment_keys(folder):
    whole = json.loads(support.htsm("check", "--schema", cwd=folder).stdout)

    def walk(path, node):
        if "$ref" in node:
            yield from walk(path, whole["$defs"][node["$ref"].rpartition("/")[2]])
        for key, each in node.get("properties", {}).items():
            yield (*path, key)
            yield from walk((*path, key), each)
        yield from ((*path, each) for each in node.get("enum", ()) if isinstance(each, str))
        for each in (*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")):
            if isinstance(each, dict):
                yield from walk(path, each)

    return walk((), whole)


SORTS = {
    each.__name__: each
    for each in (python, subcommands, commands, json_fields, codes, tools, environment_keys)
}


def spelt(name):
    return " ".join(map(str, name))


def shown_in_docs(names):
    words = documented() | {"mcp"}
    return sorted({spelt(name) for name in names if all(isinstance(w, int) or w in words for w in name)})
