"""The commands for the surfaces and for compaction. `htsm.continuity` defines those terms, and keeps the files.

Every process loads these modules to build the table, so each imports `htsm.continuity` only when it runs.

Start with `notes`, the simplest, then `changes`.

    notes       /scratch, /plan and /system
    mapping     /map, /subgoal and /next
    milestones  /checkpoint and /finish
    findings    /evidence and /verify
    output      /output
    upkeep      /audit and /cut
    compaction  /compact, /rehydrate, /reorient and /continue
    changes     what every change shares: the lock, an entry in the journal, and retry keys
    focus       the surfaces as one session has them
    reentry     putting one session's packet together
    situation   the part of the packet that nobody recorded: prompts, and changes to the code
    live        the part of the packet that comes from the journal
    results     what these commands answer
"""
