"""The Python API. Its public names are imported from `htsm` itself.

An `Actor` has a method for each command. A `Machine` is the operator's actor, which also opens, ticks and
closes. The async classes take their methods from these, and run them on threads.

Start with `machine`.

    machine, actor               the plain classes
    work_methods                 their methods that change objects, names, mail or held work
    reading_methods              those that show the state
    continuity_methods           those for the surfaces and compaction
    subscribing                  naming a handler
    async_machine, async_actor   the classes for asyncio
    workers                      the threads that keep their work off the event loop
    callbacks                    running their handlers on that loop
    gate                         a machine's rules in front of a user's own functions
    call_results                 what a call through it answers
    remote_machine               `connect`: the commands and the gate of a machine that is served over HTTP
    remote_link, connection      the gate's way to it, and the requests themselves
    extras                       saying which optional package is missing
"""
