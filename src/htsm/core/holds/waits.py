"""The keys under which held work is filed, so that whatever it waits for can find it."""

from htsm.core.records import Hold

_SEPARATORS = str.maketrans("#:- ", "____")


def on_name(name: str) -> str:
    """All spellings of a name share a key. Waking too much work is harmless, since it is grounded again."""
    return f"name:{name.lower().translate(_SEPARATORS)}"


def on_name_in(thread: str, name: str) -> str:
    return f"{thread}\n{on_name(name)}"


def on_repeat(thread: str, mark: str) -> str:
    return f"same:{thread}:{mark}"


def on_target(author: str, target: str) -> str:
    return f"lane:{author}:{target}"


def on_change(id: str) -> str:
    return f"change:{id}"


def on_author(author: str) -> str:
    return f"author:{author}"


def keys(hold: Hold) -> set[str]:
    author = hold.author.key
    return {
        on_author(author),
        *map(on_name, hold.pointers),
        *(on_name_in(hold.author.thread, name) for name in hold.pointers),
        *([on_repeat(hold.author.thread, hold.mark)] if hold.mark else []),
        *map(on_change, hold.versions),
        *(on_target(author, target) for target in hold.queued_targets),
    }
