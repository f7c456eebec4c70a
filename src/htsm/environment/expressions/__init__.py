"""The small languages inside an environment file.

A *guard* is the condition in a rule's `if`, written in CEL (the Common Expression Language). A *template* is
text with placeholders such as `{self.amount}`. Both read from a *scope*: a dict of `self`, `action` and the
other variables. Start with `guards.allows` and `templates.fill`.

    guards            compiling and evaluating a guard
    guard_syntax      finding what a guard reads
    guard_rewriting   rewriting its arithmetic and its `lets` before CEL compiles it
    guard_values      that arithmetic, and the values that CEL can be given safely
    guard_errors      rewording CEL's errors
    templates         filling placeholders
    paths             what a dotted path reads, in guards and templates alike
    json_paths        JSONPath, which finds keys and records in a tool's arguments and results
    field_types       which values fit a field's type, and when two values are equal
"""
