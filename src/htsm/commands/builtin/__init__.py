"""The commands for objects, names, mail and held work. Each module holds records, functions and rows.

Start with `naming`.

    naming    /mint, /do, /bind, /route and /concept
    spawning  /spawn
    mail      /send and /inbox
    pending   /pending, /approve, /deny and /retry
    reading   /status, /list and /env
    history   /log and /why
    overview  /names, /lifecycle and /peers
    ask       /ask
    meta      /help and /quit

These are shared by several:

    actions   building the core's actions from a verb and fields
    answers   wording a step's answer, with where its mail went
    past      the option --at
"""
