"""First rules for the gate, guessed without a model. Each guess comes with its reason.

A draft never guards a tool less than no entry would: in doubt it is a write, and needs approval.
Start with `from_server`.

    from_server    from an MCP server's list of tools
    from_logs      from recorded conversations
    guesses        the draft itself, and writing it as YAML with a comment for each guess
    signatures     what is known of a tool: its description, annotations and fields
    naming         what the names of tools and arguments suggest
    named_things   paths, and things that go by a name rather than an ID
    outside        addresses, URLs, and tools that read what strangers wrote
    usual_rules    rules that suit any tool of a sort, such as one that takes SQL
"""
