"""The gate in front of a coding agent's own tools, for `htsm hook --guard`. A session is a thread.

Start with `adapter`.

    entrance    the events that concern no rule, and handing the others to the resident process
    answers     a refusal or a question, as each client wants it
    adapter     from events to the steps of the gate's protocol
    facts       what a call would do, for rules to read
    notes       what is kept between the hook before a call and the hook after it
    resident    a process that keeps the machine open, so that a verdict is quick
    rules       the rules that `htsm init --guard` writes
    rule_file   putting those in the environment file, and taking them out
"""
