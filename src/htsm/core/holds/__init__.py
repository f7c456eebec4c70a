"""Held work: work that is stored because it cannot run yet.

A hold waits for a pointer to be made real, for the operator's approval, for a sender's yes, or for its author's
earlier work on the same object. A rule's step that is refused is *stalled*, and waits to be tried again.
A *doubt* is a reason
to think that an ID in the work is not what its author meant, and makes it wait for approval.
Each hold has a number, by which /pending lists it.

Start with `placing`.

    placing     deciding that work must wait, and storing its hold
    releasing   telling held work what its pointers mean
    ending      release, approval, denial and expiry, and telling the author
    confirming  asking a sender to confirm it, and knowing their answer
    denials     the verb that follows a denial
    explaining  the answer for held work: why it waits, and the remedies
    waits       the index keys by which a change finds the holds that it concerns
"""
