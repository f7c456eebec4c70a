"""A running machine: it joins the core's decisions to the journal, the mailbox and the clock.

Two things move a machine on. `Runtime.submit` decides one request and commits it. `Runtime.tick` takes in
mail, fires deadlines and runs effects. An *effect* is a delivery or a handler call: it is stored with the step
that causes it, and carried out after the commit.

Start with `runtime`, then `step`.

    runtime        submit, tick, and their locks
    step           one request, and the requests that follow from it, inside a transaction
    commits        letting concurrent callers share a commit
    reading        the one view through which commands and front ends read
    tick           what a tick reports
    intake         taking a batch of files from the inbox
    delivery       writing committed mail to its folders
    couriers       the threads that deliver it over the network
    posting        one such delivery: a webhook, or a line in a chat
    web_requests   one HTTP request
    handlers       calling Python handlers
    batches        a transaction that stays open across awaits
    runners        telling whether the process that runs a write is alive
    serving        ticking for as long as a machine runs
    problems       telling a person of each problem once
    configuration  keeping the environment in force in step with its file
    trust           accepting a project's environment file
    settings       reading that file, and checking a machine's identity
    upgrade        converting the files of a machine that an earlier release ran
    opening        opening the journal that a home names
    losses         allowing for commits that a database has lost
    home           finding a machine's folder
    discovery      finding all the machines under a folder
    spawning       making the folder of a new machine
    clock          real and pretended time
"""
