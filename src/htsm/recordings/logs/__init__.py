"""From the logs that people have to conversations: what the user said, and each tool call with its result.

No option names the format. Each value, message and part is known by its shape, and what looks like a call but has
no known shape is refused. Start with `reading`.

    reading        a file's conversations, whichever way it holds them
    values         the JSON values in a file: one a line, in an array, or indented
    conversation   the events of a log, and pairing calls with their results
    requests       finding the messages in a logged request, and joining requests that repeat a history
    messages       the messages of the models' APIs and of the frameworks
    parts          the parts of a message
    results        a tool's result as the gate would have seen it
    agents         the transcripts of Claude Code and Codex
    spans          OpenTelemetry's spans
"""
