"""The command language, which the prompt, the tools, the inspector and the Python API all share.

A command is a typed record, such as `MintCommand`. Its *row* in the table names its arguments, its rights and
the function that runs it. That function reads through `Context.reading`, changes the machine through
`Context.submit`, and returns a `Result`.

Start with `spec`, then one module of `builtin`, such as `naming`.

    spec         what a row is made of
    table        all the rows
    parsing      a line of text, or values by name, to a command's record
    dispatch     running a record
    values       checking and converting the values that Python code passes
    rights       whether a model may run it
    context      who runs it, on which machine
    results      what commands answer
    layout       columns and quoting for a result's text
    builtin/     the commands for objects, names, mail and held work
    continuity/  the commands for the surfaces and compaction
"""
