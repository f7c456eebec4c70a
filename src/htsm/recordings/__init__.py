"""Trying the gate on recorded conversations, which is behind `htsm replay` and `htsm draft`. No machine is opened.

A *recording* is a file with one conversation on each line, in OpenAI's chat format or Anthropic's.
Start with `replaying`.

    reading      from a recording to its tool calls and their results
    replaying    judging those calls with the core's own steps, in a journal that is thrown away
    report       the table of what would have been stopped
    drafting     a first environment file from recordings
    listing      a first environment file from an MCP server's list of tools
    naming       what the names of tools and arguments suggest
"""
