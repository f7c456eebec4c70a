"""The journal: a machine's history and its current state, in one SQLite file or shared through PostgreSQL.

The history is a list of numbered *entries*. Each records one input, how it went, and the *facts* that it
caused, such as "this object changed". The newest entry is the *head*. The state is a set of tables that change
only when a fact is applied to them, so applying every entry again, a *replay*, must give the same tables.
*Pruning* replaces old entries with a *snapshot*: a few entries whose facts rebuild the state at that point.

No rule runs here; `core` decides what the facts are. Start with `journal`, then `transaction` and `schema`.

Reading and writing:
    journal        `Journal`, which hands out write transactions and consistent reads
    entry          `JournalEntry`, and the encoding of stored records
    state          `State`: the reads that `core` needs in order to decide
    queries        `Queries`, a `State` that also has listings and the history
    transaction    `WriteTransaction`, a `Queries` that also appends entries and applies their facts
    calls          the tables of tool calls
    shares         the table of what calls have used of limits
    threads        finding the entries of one conversation, and those of the gate
    duties         work that one process at a time does, and telling whether that process is alive
    words          the index that finds objects by the words in their titles

Replicas:
    postgres       the entries in PostgreSQL, with the SQLite file as their cache

The file:
    schema         the tables, and their version
    ownership      keeping forked children and other tasks out of an open journal
    watermark      noticing that the file has been overwritten
    migrations     turning an older journal into one of this version
    flat_holds     what waits, as exports and older journals have it
    database       opening, creating and migrating the file; explaining SQLite's errors

Whole journals, for `admin`:
    replay         replaying entries into a temporary journal, and comparing two states
    snapshot       writing a state as facts
    pruning        choosing what a prune keeps
    export         the JSON Lines format
    copying        SQLite's integrity check, and safe copies of the file
"""
