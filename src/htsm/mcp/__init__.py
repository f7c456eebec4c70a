"""`htsm mcp`: a machine as a Model Context Protocol server, which a coding agent uses with the model's rights.

The tools themselves are defined in `toolset`; this package only adapts them to the protocol. Start with `server`.

    server       serving over standard input and output, while a thread takes mail and fires timers
    tools        listing the tools, and running each call in its caller's session
    waiting      the extra tool `wait_for_mail`
    resources    the surfaces (see `continuity`) as resources to read
"""
