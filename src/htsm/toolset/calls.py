"""Running one tool call, for a model in an agent loop that is not htsm's own."""

from msgspec.structs import replace

from htsm.commands.context import Context, from_error
from htsm.commands.dispatch import execute
from htsm.commands.results import Result
from htsm.core.outcome import Refusal
from htsm.core.retry_keys import digest
from htsm.errors import HtsmError
from htsm.toolset.arguments import find_tool, read_call
from htsm.toolset.table import tools_of
from htsm.toolset.wording import tool_text


def run_tool(context: Context, name: str, arguments: object, key: str | None = None) -> tuple[Result, str]:
    """A call's result, and its text for the model."""
    context = context.as_model()
    tools, tool = tools_of(context), None
    try:
        tool = find_tool(name, tools)
        command = read_call(tool, arguments)
        if tool.spec.access_of(command) == "read":
            command = replace(command, key=None)
        elif key:
            # Some servers number their calls from 0 in each reply, so an id alone does not tell calls apart.
            command = replace(command, key=f"{key}:{digest([tool.spec.name, command])}")
        if not context.runtime.holds_lock:
            context.runtime.drain()
        result = execute(context, command)
    except (Refusal, HtsmError) as error:
        result = from_error(Result, error)
    return result, tool_text(result, tools, tool)
