"""Operations on a whole journal, which are behind `htsm verify`, `backup`, `export`, `import`, `prune` and `fork`.

They open the journal directly, so they take no mail and fire no timers, and the machine may run meanwhile. Most
of them *replay*: they apply the entries again in a temporary journal, and then compare it with the real one or
put it in place. `journal` defines the other terms. Start with `verify`, the shortest, then `restore`.

    verify      checking the file, and checking the stored state against a replay
    saving      writing a backup (a SQLite file) or an export (JSON Lines)
    restore     building a journal from either
    prune       replacing old history with a snapshot
    fork        making a separate machine from an earlier entry
    tokens      the tokens of the HTTP service, which are made through a running machine
    journals    what these share: opening a journal, and installing one in a folder
"""
