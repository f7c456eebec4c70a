"""Each recording's name, and the function that makes it in an empty folder."""

from tests.release import api, command_line, front_ends, script, story

PROBES = {
    "names": api.names,
    "values": api.values,
    "tools": api.tools,
    "subcommands": command_line.subcommands,
    "runs": command_line.runs,
    "slash-commands": command_line.slash_commands,
    "rights": command_line.rights,
    "environment-schema": command_line.environment_schema,
    "script": script.through_the_command,
    "story": story.told,
    "web": front_ends.web,
    "mcp": front_ends.mcp,
    "hooks": front_ends.hooks,
    "serve": front_ends.serve,
}
