"""`htsm proxy`: the gate in front of another MCP server, which is called the *upstream*.

It passes JSON-RPC messages both ways as they are, so it works with any version of the protocol that the client
and the upstream agree on. Only `tools/call` goes through the gate. Start with `relay`.

    relay        passing messages between the client and the upstream
    guarding     one `tools/call`, from the client's request to its answer
    catalogue    the upstream's tools and their schemas
    requests     the proxy's own requests to the upstream
    upstream     which server that is
    transports   reaching it over standard input and output, or HTTP
"""
