"""The list of subcommands."""

SUBCOMMANDS = {
    "init": "Set a folder up as a machine.",
    "demo": "Show mail and the gate on a throwaway machine.",
    "serve": "Run a machine with no prompt, and with --listen over HTTP.",
    "token": "Make, list and revoke the tokens for HTTP.",
    "parse": "Print what a message file says, as JSON.",
    "check": "Validate an environment file without running it.",
    "diagram": "Print lifecycles as Mermaid.",
    "mcp": "Serve a machine to a coding agent over MCP.",
    "proxy": "Put the gate in front of another MCP server.",
    "replay": "Judge logged conversations, or a machine's own calls, by some rules.",
    "draft": "Print first rules for the gate, from recordings or an MCP server.",
    "hook": "Answer a coding agent's hook.",
    "doctor": "Check a project's set-up for coding agents.",
    "trust": "Show and accept a change to a project's rules and checks.",
    "merge": "Resolve the conflicts that git left in the surfaces.",
    "mesh": "Run and route all the machines under a folder.",
    "ui": "Serve the inspector.",
    "verify": "Check the journal against its replay.",
    "backup": "Copy the journal of a running machine.",
    "export": "Write the journal as JSON Lines.",
    "import": "Build a journal from an export.",
    "prune": "Drop old history and give the disk back.",
    "fork": "Make a separate machine from an earlier entry.",
}
"""Each has a module here, named `_name`, with `configure(parser)` and `run(arguments) -> int`."""
