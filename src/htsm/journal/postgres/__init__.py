"""A journal that replicas share. PostgreSQL holds the entries, and each replica's SQLite file is a cache of them.

The state is a function of the entries, so the database needs no table of state and knows no kind of fact. A write:

1. locks the machine's row, and applies the entries that the cache lacks;
2. decides in the cache, exactly as a machine in one folder does;
3. appends the new entries and commits. Only then does it commit the cache.

A replica that has had the machine to itself skips the first step. Its append then counts only if the log is still
where it was, and otherwise the write is decided again.

The *log* is the entries as PostgreSQL stores them, in *pages*. Each page has a random *mark*, so the mark of the
last page stands for a whole history. By it a replica learns how a commit ended whose answer was lost, and that
its cache has entries which the database has lost.

Start with `replica`, then `log` and `tables`.

    replica       `ReplicaJournal`: the steps above, and reads that see every earlier commit
    log           reading and appending pages, and locking the machine
    tables        the tables and functions in the database
    pages         entries as the bytes of a page
    cache         the SQLite file, and how far in the log it has come
    history       fetching the entries from before a cache began
    snapshots     the copy of the state from which a new cache begins
    losses        the entries that a cache had and the database has not
    leases        who is alive, by the database's clock
    seniority     which replica's rules are in force
    connection    one connection, with a time limit on every answer
    address       the URL, and keeping its password to itself
"""
