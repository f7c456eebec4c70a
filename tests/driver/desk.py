"""A small machine, and the steps that a scripted model takes on it."""

DESK = {
    "types": {
        "TICKET": {
            "fields": {"title": "string", "priority": "integer", "customer": "CUSTOMER"},
            "initial": "OPEN",
            "transitions": [
                {"on": "CLOSE", "from": "OPEN", "to": "CLOSED"},
                {"on": "REOPEN", "from": "CLOSED", "to": "OPEN"},
                {"on": "PURGE", "from": "OPEN", "to": "PURGED", "by": ["operator"]},
                {"on": "ESCALATE", "from": "OPEN", "to": "ESCALATED", "approval": True},
            ],
        }
    },
    "inventory": {
        "TICKET#t1": {"title": "broken printer", "priority": 1},
        "TICKET#t2": {"title": "slow laptop", "priority": 2},
    },
    "routes": {"CUSTOMER#ann": "outbox"},
}


def desk(**model):
    return DESK | {"config": {"model": model}}


def step(verb, more=False, **parts):
    return {"step": {"verb": verb, **parts}, "more": more}


def reply(text="Done."):
    return step("conclude", text=text)


def create(title, more=True):
    return step("create", more, kind="ticket", title={"other": title}, fields=[])


def offered(schema, verb):
    """The part of a schema for one verb, or None."""
    branches = (branch["properties"] for branch in schema["properties"]["step"]["anyOf"])
    return next((branch for branch in branches if verb in branch["verb"]["enum"]), None)


def titles(machine):
    return sorted(row.fields["title"] for row in machine.list("TICKET", limit=1000).objects)
