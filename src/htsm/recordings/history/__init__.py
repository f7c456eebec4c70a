"""Judging a machine's own stored calls by other rules, which is behind `htsm replay --history`.

The entries are applied to a scratch journal that has the other rules in force, and each call is judged just before
its own entry. The past stays as it was: a call that ran counts afterwards, whatever the other rules say of it.

The journal does not hold all that a live gate knew, such as a tool's schema. So a verdict counts as changed only if
the rules of its own time, judged in the same way, give the verdict that is stored. Start with `comparing`.

    comparing    the calls whose verdict changes, and those that cannot be judged
    stored       what an entry says of a call, and of the look-ups that were made for it
    judging      one call, decided again by the core
    trial        going through the entries, with the facts that the other rules would have drawn from them
    report       the changes as text
"""
