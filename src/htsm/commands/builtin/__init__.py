"""The commands for objects, names, mail and held work. Each module holds records, functions and rows.

Start with `naming`.

    naming           /mint, /do, /bind, /route and /concept
    spawning         /spawn
    mail             /send and /inbox
    pending          /pending
    deciding         /approve, /deny, /revoke and /resolve
    retrying         /retry and /dismiss
    reading          /status, /list and /env
    history          /log and /why
    conversation     /threads and /conversation
    calls            /calls
    limits           /limits
    overview         /names, /lifecycle and /peers
    ask              /ask
    meta             /help and /quit

These serve them:

    actions          building the core's actions from a verb and fields
    answers          wording a step's answer, with where its mail went
    pending_results  what /pending, /approve, /deny and /retry answer
    pending_rows     one thing that waits, with the values that approving it would store
    entries          reading what an entry keeps of its input
    turns            an entry as turns of a conversation
    past             the option --at, and pruned history
"""
