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
    loop              closing subgoals and finishing objectives
    packet            building the packet
    audit, budgets    finding stale entries and oversized files
    cutting, cuts     removing entries, and keeping them so that they can be restored

Proof:
    checks, failures    running a configured check, and naming the tests that failed
    usual_check         guessing the command that runs a project's tests
    snapshot, file_ids  the fingerprint of a working tree
    worktree            the checkout that an agent is in, and what has changed in it
    proof               whether a check's result is still current

Branches:
    git_setup                          what git is to ignore, and the merge driver
    merging, three_way                 merging two versions of a surface
    map_merging, list_merging          merging the map, and one of its lists
    resolving                          mending a merge that git made without the driver

Underneath:
    surface                        where the files are; reading and safely rewriting one
    markdown                       a Markdown list as entries
    map_keys                       the map's keys, and their other names
    yaml_tree, yaml_edit, slips    parsing YAML, editing it in place, and repairing common mistakes in it
    words                          comparing sentences
    git                            asking git about the home
    working_marks                  telling a hook cheaply that a session is working
"""
