"""Trying the gate on recorded conversations, which is behind `htsm replay` and `htsm draft`.

A *recording* is a log of conversations, in one of the formats that `logs` reads.
Start with `replaying`.

    logs/        from a recording to what the user said, the tool calls and their results
    timeline     those steps in the order of time, across conversations
    replaying    judging those calls with the core's own steps, in a journal that is thrown away
    report       the table of what would have been stopped
    history/     judging a machine's own stored calls by other rules
    drafts/      a first environment file, from recordings or an MCP server's list of tools
"""
