"""The checks of an environment file. Each reports `problems.Finding`s: a place in the file, and what is wrong.

Start with `_check` in `environment.loading`, which runs them in this order. Every load runs these:

    shapes        unknown keys and wrong JSON types; only when msgspec has refused the file
    sizes         lifecycles too large to check or run
    values        misspelt IDs, verbs, states and roles; seeds that do not fit their type
    config        the `config` section; called by `values`

`environment.inspection` adds these, which need CEL and so are slower:

    rules         guards and templates, and actions that would always be refused
    lifecycles    rules that can never fire, and states that cannot be reached
    tools         paths, lets and rules of tools, and the kinds that they name
    limits        the tools, expressions and texts of limits
    history       rules over `calls` and `writes` that can never bind; called by `tools`, and by the gate
    trust         guards that can be satisfied by writing the fields that they read
"""
