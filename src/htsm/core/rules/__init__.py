"""Running the rules of the environment file.

A *lifecycle* is a kind's states and the *transitions* between them, and governs the machine's own objects. A
*timer* is a transition that fires by itself after a time. A *reaction* is a rule for news of an outside object.

Start with `lifecycle`.

    lifecycle     applying an action or a timer to an object
    transitions   choosing the transition for an action, and listing the verbs that an object allows
    reading_back  whether a sender has to confirm what a model took from their mail
    scope         the values that guards and templates see
    fields        checking values against a kind's field types
    consequences  what follows from a change: a rule's `do` and `send`, reactions, and handler calls
    supplied      the names in a rule's step that a model or a stranger wrote as text
    timers        when an object's next timer is due
"""
