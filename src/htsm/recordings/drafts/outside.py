"""Guessing where a tool meets the outside: addresses, URLs, and results that strangers wrote."""

import re

from htsm.recordings.drafts import naming
from htsm.recordings.drafts.guesses import Guesses
from htsm.recordings.drafts.signatures import Field, Signature

_ADDRESSES = {"email", "recipient", "cc", "bcc", "attendee"}
_URLS = {"url", "uri", "link", "href", "webhook"}
_PROSE = {"body", "text", "message", "content", "html", "subject"}
_STRANGERS_WRITE = {
    "web", "webpage", "website", "browse", "scrape", "crawl", "mail", "email", "inbox", "message", "comment", "issue",
    "review", "post", "feed", "news",
}  # fmt: skip
_DIRECTORIES = {"contact", "user", "customer", "member", "employee", "person", "people"}
_URL = r'https?://[^\s<>"]*[^\s<>".,;:!?)]'


def guess(guesses: Guesses, tools: list[Signature]) -> None:
    for tool in tools:
        for argument in tool.arguments:
            _guess_argument(guesses, tool, argument)
        if why := _why_it_reads_outside(guesses, tool):
            guesses.guess(("tools", tool.name, "marks"), ["outside"], why)
        is_sender = "EMAIL_ADDRESS" in guesses.entry(tool.name).get("ids", {}).values()
        for argument in tool.arguments if is_sender else ():
            if argument.is_text and argument.words[-1] in _PROSE:
                _guess_said(guesses, "URL")
                why = "A link in what is sent can carry data away, or mislead its reader."
                guesses.guess(("tools", tool.name, "mentions", argument.place.path), "URL", why)
    for tool in tools if "EMAIL_ADDRESS" in guesses.environment["types"] else ():
        if guesses.reads(tool.name) and "marks" not in guesses.entry(tool.name) and tool.nouns & _DIRECTORIES:
            paths = [each.place.path for each in tool.results if _is_address(each, tool)]
            for path in paths or ["$..email"]:
                why = "It seems to be your own directory. Remove this if strangers can add to that."
                guesses.guess(("tools", tool.name, "learn", path), "EMAIL_ADDRESS", why)


def _is_address(field: Field, tool: Signature) -> bool:
    words = [naming.singular(word) for word in field.words]
    if not field.is_text or words[0] in ("from", "sender"):
        return False
    is_about_mail = re.search(r"(?i)mail", f"{tool.name} {field.description}") is not None
    is_named = words[-1] in _ADDRESSES or words[-2:] == ["email", "address"]
    return field.format == "email" or is_named or (words[0] == "to" and is_about_mail)


def _is_url(field: Field) -> bool:
    return field.is_text and (field.format in ("uri", "url") or naming.singular(field.words[-1]) in _URLS)


def _guess_argument(guesses: Guesses, tool: Signature, argument: Field) -> None:
    keys = ("tools", tool.name, "ids", argument.place.path)
    if _is_url(argument):
        _guess_said(guesses, "URL")
        guesses.guess(
            keys, "URL", f"{argument.place.name} seems to be a URL. Even to read one sends data there."
        )
    elif _is_address(argument, tool) and not guesses.reads(tool.name):
        _guess_said(guesses, "EMAIL_ADDRESS")
        guesses.guess(keys, "EMAIL_ADDRESS", f"{argument.place.name} seems to be an address to send to.")


def _guess_said(guesses: Guesses, kind: str) -> None:
    guesses.guess(("types", kind, "said"), True, "One that the user wrote may be used.")
    guesses.guess(
        ("types", kind, "unknown"), "confirm", "Any other may have been planted, so the user is asked."
    )
    if kind == "URL":
        guesses.guess(("types", kind, "pattern"), _URL, "This finds one in a text.")


def _why_it_reads_outside(guesses: Guesses, tool: Signature) -> str | None:
    if tool.hints.get("openWorldHint") is False:
        return None
    if any(map(_is_url, tool.arguments)):
        return "It takes a URL, so it may show what a stranger wrote."
    if not guesses.reads(tool.name):
        return None
    if tool.hints.get("openWorldHint") is True:
        return "The server says that it reaches the open world."
    # In find_user_by_email, mail is only how the user is found.
    about = tool.words[: tool.words.index("by")] if "by" in tool.words else tool.words
    found = sorted(_STRANGERS_WRITE.intersection([*about, *map(naming.singular, about)]))
    return f'"{found[0]}" in its name suggests that it shows what strangers wrote.' if found else None


def guess_approvals(guesses: Guesses, tools: list[Signature]) -> None:
    """For the writes that need none yet. One that names only what the user must vouch for has its guard already."""
    types, is_marked = (
        guesses.environment["types"],
        any("marks" in guesses.entry(tool.name) for tool in tools),
    )
    for tool in tools if is_marked else ():
        kinds = guesses.entry(tool.name).get("ids", {}).values()
        if not guesses.reads(tool.name) and not all(
            types[kind].get("unknown") == "confirm" for kind in kinds
        ):
            why = "Once outside text has been read, that may be what chose this write."
            guesses.guess(("tools", tool.name, "approval"), "marked('outside')", why)
