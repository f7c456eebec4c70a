"""The Python names, their signatures, and the tool definitions."""

import inspect

import htsm
from htsm import Action, HtsmError, Machine, Message, MessageError, compile_message, parse
from tests.release.recordings import at_least
from tests.support import write_environment

_PROTOCOLS = ("__enter__", "__exit__", "__bool__")
_WHOLE = Message(
    sender="MACHINE#a", to="TASK#b", id="m1", at="2026-01-31T00:00:00Z", refs=("TASK#b",), owns=("TASK#c",),
    via="MACHINE#b", by="model", thread="t", reply_to="m0", hops=2, cause="m0", trail=("MACHINE#a",),
    extra={"x": "1"}, actions=(Action("UPDATE", "TASK#b", {"n": 1, "of": "TASK#c"}, ("of",)),), narrative="Zoë.",
)  # fmt: skip


def signature(function):
    every = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    variadic = [each for each in every if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    named = [each for each in every if each not in variadic]
    return {
        "positional": {"begins with": [each.name for each in named if each.kind != each.KEYWORD_ONLY]},
        "keywords": at_least(each.name for each in named if each.kind != each.POSITIONAL_ONLY),
        "required": {"at most": [each.name for each in named if each.default is each.empty]},
        "defaults": {each.name: _default(each.default) for each in named if each.default is not each.empty},
        "variadic": at_least(each.kind.name for each in variadic),
    }


def _default(value):
    return repr(value) if value is None or isinstance(value, str | int | float | tuple) else "…"


def _class(kind):
    members = {}
    for name in dir(kind):
        if not (name.startswith("_") and name not in _PROTOCOLS) and not hasattr(Exception, name):
            member = getattr(kind, name)
            members[name] = signature(member) if inspect.isroutine(member) else "attribute"
    bases = [name for name in htsm.__all__ if getattr(htsm, name) in kind.__mro__[1:]]
    inherited = {name for base in bases for name in dir(getattr(htsm, base))}
    found = {
        "bases": at_least(bases + ["Exception"] * issubclass(kind, Exception)),
        "members": members,
        # Only these have a place. Keyword-only fields are pinned by name, among the members.
        "fields": {"begins with": list(getattr(kind, "__match_args__", ()))},
    }
    # Their arguments are of types that no user can make.
    if kind not in (Machine, htsm.Actor):
        found["call"] = signature(kind)
    if kind is Machine:
        found["members"] = {name: each for name, each in members.items() if name not in inherited}
    return found


def names(_):
    public = {name: getattr(htsm, name) for name in htsm.__all__}
    return {name: _class(each) if inspect.isclass(each) else signature(each) for name, each in public.items()}


def values(_):
    """What the public constructors and functions give."""
    error, text = MessageError("cause", "Remedy.", 3), compile_message(_WHOLE)
    made = [htsm.Result(), htsm.ObjectResult(), htsm.SendResult(), htsm.StatusResult()]
    return {
        "compile_message": text.decode(),
        "parse": parse(text) == parse(text.decode()) == _WHOLE,
        "MessageError": [error.code, error.cause, error.remedy, error.line],
        "HtsmError": [HtsmError("text").code, HtsmError("text", "other").code],
        "results": [[each.as_json(), each.ok, bool(each), str(each), each.exit_status] for each in made],
        "__version__": isinstance(htsm.__version__, str),
    }


def schema(node):
    """A JSON Schema without its prose, and with room to accept more."""
    if isinstance(node, list):
        return [schema(each) for each in node]
    if not isinstance(node, dict):
        return node
    if list(node) == ["anyOf"] and "anyOf" in node["anyOf"][0]:
        # A union that has been put first in a wider one still accepts all that it did.
        return schema(node["anyOf"][0])
    found = {key: schema(each) for key, each in node.items() if key not in ("description", "title")}
    if "properties" in node:
        found["properties"] = {name: schema(each) for name, each in node["properties"].items()}
        # Strict schemas list every property as required, and let an optional one be null.
        needed = [name for name in node.get("required", ()) if not _nullable(node["properties"][name])]
        found["required"] = {"at most": needed}
        found["listed as required"] = at_least(node.get("required", ()))
    if "enum" in node:
        found["enum"] = {"at least": node["enum"]}
    return found


def _nullable(node):
    return "null" in node.get("type", ()) or any(map(_nullable, node.get("anyOf", ())))


def tools(folder):
    write_environment(folder, {"config": {"spawn": {"templates": {"helper": "helper.json"}}}})

    def by_name(listed):
        return {each.get("function", each)["name"]: schema(each) for each in listed}

    with Machine.open(folder) as machine:
        found = {form: by_name(machine.tools(form)) for form in ("openai", "openai-responses", "anthropic")}
        found["in a thread"] = at_least(by_name(machine.acting("model", "CUSTOMER#ann").tools()))
        found["openai is the default"] = machine.tools() == machine.tools("openai")
    return found
