"""Mail as files: taking it from an inbox, and delivering it to a folder. No message is parsed here.

A file in an inbox has *settled* once it has been still for `config.settle`, so that its writer has probably
finished. It is then *claimed*: renamed to a hidden name, under which it stays until the journal has committed
it. A claim that outlives a crash is offered again. Start with `inbox`, then `outbox`.

Taking mail:
    inbox          claiming files, each once and in order
    listing        listing a folder in the order in which its files were written
    names          which names are mail, and how a claim is named
    hints          the files that were renamed into place whole, and so need not settle
    failures       how long a file has been impossible to read or claim
    rejected       the folder of files that could not be read
    watcher        waking a machine when mail may have arrived

Delivering mail:
    outbox         writing messages into folders, durably and in order
    destination    a cache of what already waits in such a folder

Both:
    disk           the file system, behind one class that the simulator replaces
"""
