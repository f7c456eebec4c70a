"""`htsm proxy`: the gate in front of another MCP server, which is called the *upstream*.

It passes JSON-RPC messages both ways, so it works with any version of the protocol that the client and the upstream
agree on. `tools/call` goes through the gate, and all else that the upstream says is screened by `read`. Start with
`relay`.

    relay        passing messages between the client and the upstream
    guarding     one `tools/call`, from the client's request to its answer
    confirming   putting a question to the user
    tasks        calls that the upstream runs as tasks
    resources    what a request for a resource, a prompt or a completion names
    catalogue    the upstream's tools and their schemas
    client       standard input and output, and what may go out there
    connection   the upstream through its restarts
    session      one run of the upstream, or one HTTP session with it
    transports   the SDK's ways of reaching it
    messages     the parts of a JSON-RPC message
    upstream     which server that is
"""
