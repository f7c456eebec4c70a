"""What an exception says of how a call ended."""

import asyncio
import opcode
import re
import sys
import traceback
from collections.abc import Iterator

from htsm.core.calls.error_shapes import is_status_of_doubt, was_cut_off
from htsm.core.calls.failures import is_same_tool
from htsm.core.calls.others import GATED_TWICE
from htsm.core.inputs import Reply
from htsm.errors import HtsmError, ToolError
from htsm.text import storable

_LOST = (
    "timeout",
    "disconnect",
    "connectionerror",
    "connectionclosed",
    "readerror",
    "protocolerror",
    "incompleteread",
    "eoferror",
    "writeerror",
    "decodeerror",
    "brokenresource",
)
"""HTTP and database libraries have classes of their own, with these words in their names.

An answer that cannot be decoded is as good as lost.
"""
_LONGEST_CHAIN = 20
_STATUS_NAMES = ("status_code", "status", "code", "http_status", "http_status_code")
_OF_A_DATABASE = ("DatabaseError", "InterfaceError", "OperationalError", "IntegrityError", "DBAPIError")
_TURNS_DOWN = re.compile(
    "Declin|Insufficient|Card|InvalidRequest|Reject|Denied|RateLimit|ToolEx|ToolFail|ModelRetry"
)
_PLUMBING = ("pydantic", "pydantic_core", "msgspec", "httpx", "httpcore", "requests", "urllib3", "aiohttp")
"""Like those of Python's own library, their errors may come after the work is done."""
_FRAMEWORKS = (
    "langchain", "langchain_core", "langchain_mcp_adapters", "langgraph", "pydantic_ai", "agents", "fastmcp", "mcp",
)  # fmt: skip
_RUNS_STEPS = ("langchain_core.runnables.base", "langgraph.pregel")
NOT_ACCEPTED = (-32601, -32602)
"""JSON-RPC's codes for a method and for parameters that a server does not take.

They also come from a tool that has run: for a result that does not fit, or from a server that it called itself.
"""
_BAD_ARGUMENTS = re.compile(
    r"(?i)(?:MCP error \S+ )?(?:input validation error: |invalid params: )?"
    r"(?:invalid (?:param|argument)\w* for tool ([^\s:]+)|\d+ validation errors? for (?:call\[(\w+)\]|(\w+)Arguments))"
)


class NotStarted(BaseException):
    """The caller gave up before the tool began."""


class NotAwaited(ToolError):
    """An async tool cannot be run from plain code inside an event loop. That says nothing of what exists."""


def chain_of(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _statuses(error: BaseException) -> Iterator[object]:
    response = getattr(error, "response", None)
    yield from (getattr(each, name, None) for each in (error, response) for name in _STATUS_NAMES)
    match response:
        case {"ResponseMetadata": {"HTTPStatusCode": status}}:  # As botocore has it.
            yield status


def has_cancelled_something(error: BaseException | None) -> bool:
    """As a time-out round async code has. What that code has put on a thread goes on."""
    for _ in range(_LONGEST_CHAIN):
        if error is None or isinstance(error, asyncio.CancelledError):
            break
        error = error.__cause__ or error.__context__
    return isinstance(error, asyncio.CancelledError)


def _is_interruption(inner: object) -> bool:
    """For an exception's arguments, where urllib puts the cause."""
    return isinstance(inner, TimeoutError | ConnectionError) and not isinstance(inner, ConnectionRefusedError)


def interruption_in(error: BaseException, opened: tuple[int, ...] = ()) -> BaseException | None:
    """The time-out, cancellation or lost connection that an exception is, or that it was raised over."""
    for each in chain_of(error):
        # An exception in a group can have been raised over that very group, so each is opened only once.
        for member in (
            each.exceptions if isinstance(each, BaseExceptionGroup) and id(each) not in opened else ()
        ):
            if found := interruption_in(member, (*opened, id(each))):
                return found
        names = (kind.__name__.lower() for kind in type(each).__mro__)
        is_lost = isinstance(each, asyncio.CancelledError) or any(
            word in name for name in names for word in _LOST
        )
        is_lost |= any(map(is_status_of_doubt, _statuses(each))) or any(map(_is_interruption, each.args))
        is_lost |= each is not error and was_cut_off(str(each), {})
        if is_lost and not isinstance(each, ConnectionRefusedError):
            return each
    return None


def blames_arguments(words: str, tool: str) -> bool:
    """Whether an error with a code of `NOT_ACCEPTED` says that this very tool never began.

    Middleware gives that code to a tool's own TypeError too, and a tool may pass on another server's.
    """
    named = _BAD_ARGUMENTS.match(words)
    return named is not None and is_same_tool(tool, named[named.lastindex or 0])


def words_of(error: BaseException) -> str:
    return storable(f"{type(error).__name__}: {error}".removesuffix(": "))


def _is_raised_on_purpose(error: BaseException) -> bool:
    """By a `raise` outside Python's own library, rather than by `float("1,20")` or `strptime`."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace is None:
        return True
    package = str(trace.tb_frame.f_globals.get("__name__")).partition(".")[0]
    is_raise = opcode.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
    return is_raise and not _is_plumbing(package)


def _is_plumbing(package: str) -> bool:
    return package in _PLUMBING or (package in sys.stdlib_module_names and package != "__main__")


def _may_be_a_bug(error: BaseException) -> bool:
    """A library that turns a request down gives its HTTP status, or says so in the name of its class."""
    kind, package = type(error), type(error).__module__.partition(".")[0]
    if any(type(status) is int and 400 <= status < 500 for status in _statuses(error)):
        return False
    if kind is ValueError:
        return not _is_raised_on_purpose(error)
    if package == "builtins":
        return not isinstance(error, ConnectionRefusedError)
    if _is_plumbing(package) or any(each.__name__ in _OF_A_DATABASE for each in kind.__mro__):
        return True
    is_a_librarys = "-packages" in str(getattr(sys.modules.get(kind.__module__), "__file__", ""))
    return is_a_librarys and not (isinstance(error, ToolError) or _TURNS_DOWN.search(kind.__name__))


def modules_of(error: BaseException) -> list[str]:
    """The names of the modules that it has come through, with the one that raised it last."""
    return [str(frame.f_globals.get("__name__", "")) for frame, _ in traceback.walk_tb(error.__traceback__)]


def is_from_an_inner_tool(error: BaseException) -> bool:
    """Whether it comes from one step of a tool, whose earlier steps may have done its work.

    That is so if a framework has raised it into a program's own function, or if the tool is a chain or a graph.
    """
    has_met_own = False
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module = str(frame.f_globals.get("__name__", ""))
        package = module.partition(".")[0]
        # A program may have a module of its own that is called `agents`.
        is_framework = package in _FRAMEWORKS and "-packages" in frame.f_code.co_filename
        if is_framework and (has_met_own or module.startswith(_RUNS_STEPS)):
            return True
        has_met_own |= not (is_framework or package in ("htsm", "anyio") or _is_plumbing(package))
    return False


def rejection(error: BaseException) -> Reply:
    """For an exception by which a tool's author says that nothing happened. After a time-out, nobody can know that."""
    words = storable(str(error)) or type(error).__name__
    cause = interruption_in(error)
    if cause is None:
        # A handler that catches everything also reports a bug that came after the work was done.
        is_over_a_bug = any(each is not error and _may_be_a_bug(each) for each in chain_of(error))
        is_over_a_bug |= _is_plumbing(type(error).__module__.partition(".")[0]) and not _is_raised_on_purpose(
            error
        )
        return Reply("error" if is_over_a_bug or is_from_an_inner_tool(error) else "rejected", words)
    return Reply("crashed", words_of(error) if cause is error else f"{words}, after {type(cause).__name__}")


def reply_for(error: BaseException, rejections: tuple[type[BaseException], ...]) -> Reply:
    if isinstance(error, NotStarted | NotAwaited) or (
        isinstance(error, HtsmError) and error.code == GATED_TWICE
    ):
        return Reply("not_begun", str(error))
    return (
        rejection(error) if isinstance(error, (ToolError, *rejections)) else Reply("crashed", words_of(error))
    )
