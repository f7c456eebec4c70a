"""Carrying mail between hosts over NATS JetStream.

The broker keeps two streams. One holds mail until the receiving host acknowledges it. The other holds
*claims*: each is a host's statement that it has a certain machine. (They are unrelated to an inbox's claims.)
Every host reads all the claims, so it knows where to send mail, and which host may speak for a sender.

Start with `link`, then `session`.

    link         the router's `Remote`, with a thread that connects and reconnects
    session      one connection: publishing claims and mail, and checking the mail that comes in
    feed         reading one stream in order
    copies      this host's copies of posted mail, in case the broker loses its store
    directory    which host has which machine, from the claims
    streams      the streams' settings and subjects
    access       the broker's addresses, credentials and TLS; this host's name
"""
