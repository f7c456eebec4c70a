"""The small languages inside an environment file.

A *guard* is the condition in a rule's `if`, written in CEL (the Common Expression Language). A *template* is
text with placeholders such as `{self.amount}`. Both read from a *scope*: a dict of `self`, `action` and the
other variables. Start with `guards.allows` and `templates.fill`.

    guards          compiling and evaluating a guard, and rewording CEL's errors
    guard_syntax    finding what a guard reads, and rewriting its arithmetic before CEL compiles it
    guard_values    that arithmetic, and the values that CEL can be given safely
    templates       filling placeholders
    field_types     which values fit a field's type, and when two values are equal
"""
