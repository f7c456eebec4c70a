"""The gate: one protocol for taking a tool call past a machine's rules, and all that adapters share.

An *adapter* is any way in which calls arrive: `Gate`, the proxy, a framework. It only translates. It gives the gate a
`Toolbox`, hands each `ToolCall` to a `Conversation`, and turns the `Answer` back into its own terms. Every decision
is made by `core.calls`.

Start with `protocol`, which has the steps of a call, and then `steps`, which takes them in one process.

    protocol       beginning and finishing a call, from any process
    tickets        what an adapter holds between those steps
    operations     what else a conversation asks of its machine
    link           the way to that machine, in this process or another
    requests       the steps and the operations as requests over HTTP
    toolbox        what an adapter gives the gate
    conversation   one thread's way through the gate
    pauses         calls from a framework that pauses its run for a person's answer
    steps          one call from its arguments to its answer, written once for plain code and asyncio
    driving        carrying those steps out
    threads        tools that go on running on a thread after their caller has given up
    nesting        calls that are made inside another, as by a sub-agent
    answers        what an adapter gets back
    functions      Python functions as tools
    python_calls   a call of one of `gate.tools`
    annotations    checking arguments against their annotations
    schemas        checking arguments against a JSON Schema
    keys           keys in the types that a tool declares
    validated      what the rules see of the arguments that validation has changed
    pinning        giving a tool the values that a person was shown
    files          the text of a file that a tool gives
    injected       what a framework passes to a tool beside the model's arguments
    hosts          what `gate.tools` knows of the frameworks that may call it
    callers        whether an event loop still waits for a function that it has put on a thread
    streams        applying `read` to what a tool sends out while it runs
    json_values    arguments and results as JSON
    exceptions     what an exception says of how a call ended
    mcp_results    reading the result of an MCP tool
    screening      applying `read` to what comes beside any call's reply
    tracing        a call's OpenTelemetry span
"""
