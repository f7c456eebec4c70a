"""What mail means to a machine. Its files are the business of `htsm.mailbox`, and its text of `htsm.wire`.

A *notice* is a message that only reports errors. A *cascade* is all the mail that one message causes,
directly or through others.

Start with `receiving`, which `core.work.receive` calls step by step.

    receiving  a message's header: its author, whether it is new, the IDs it introduces, what it answers
    sending    compiling and queueing mail, replies and notices, within the limits on a cascade
    routes     where mail for an address goes
"""
