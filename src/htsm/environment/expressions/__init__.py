"""The small languages inside an environment file.

A *guard* is the condition in a rule's `if`, written in CEL (the Common Expression Language). A *template* is
text with placeholders such as `{self.amount}`. Both read from a *scope*: a dict of `self`, `action` and the
other variables. Start with `guards.allows` and `templates.fill`.

    guards            the variables of each sort of guard; checking and evaluating one
    guard_syntax      finding what a guard reads
    guard_programs    a guard as a function of its scope and its world
    let_order         the order in which a tool's `let`s are worked out
    history           `calls` and `writes`: reading only the calls that can matter to a rule
    cel/              the language itself
    templates         filling placeholders
    paths             what a dotted path reads, in guards and templates alike
    json_paths        JSONPath, which finds keys and records in a tool's arguments and results
    field_types       which values fit a field's type, and when two values are equal
"""
