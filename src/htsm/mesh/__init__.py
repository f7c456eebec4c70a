"""`htsm mesh`: running every machine under one folder, and carrying mail between them.

The machines found under that folder are the mesh's *members*. A *host* is one running mesh; several hosts can
exchange mail through a NATS broker. A *turn* is one short spell of work for one machine. The *transit* folder
is the mesh's own outbox, for its notices and for mail from other hosts.

Start with `mesh`, whose loop drives the rest, then `router` and `runner`.

    mesh         the loop, which follows folders and joins the parts below
    members      which machines belong to the mesh
    exclusion    the lock that allows one mesh on a folder
    reports      what the operator is told
    runner       giving machines their turns on a pool of threads
    hosting      one machine's turn
    router       choosing where each message goes, and sending it there in order
    outbox       reading the headers of the files in an outbox
    moving       delivery by rename, the router's fast path
    returning    mail that cannot be delivered
    remote       what the router needs of a transport to other hosts
    broker/      that transport, over NATS
"""
