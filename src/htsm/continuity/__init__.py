"""The files that let an agent resume its work after it has lost its context.

Each file is a *surface*. Surfaces are plain text in the machine's home, and people edit them too, so a change
keeps the rest of the file as it was. Most are lists of numbered *entries*. The *packet* is a summary of them
all that fits a budget of tokens. *Compaction* saves the packet just before an agent's context is cleared.

Start with `map`, then `loop` and `packet`.

The surfaces:
    map           the objective, what must hold, what is ruled out, and what comes next (YAML)
    plan          ordered steps
    scratch       notes for the open subgoal
    evidence      findings, and the results of checks
    system_map    claims about the code, each tied to a file
    handoff       the packet of the last compaction

Working with them:
    loop              opening and closing subgoals
    checks            running a configured check, to get verified evidence
    packet            building the packet
    audit, budgets    finding stale entries and oversized files
    cutting, cuts     removing entries, and keeping them so that they can be restored

Underneath:
    surface                        reading and safely rewriting one file
    markdown                       a Markdown list as entries
    yaml_tree, yaml_edit, slips    parsing YAML, editing it in place, and repairing common mistakes in it
    words                          comparing sentences
    git                            asking git about the home
"""
