"""The environment file, in which a user declares what a machine knows and does. Nothing here does I/O.

The file is JSON or YAML. It holds *routes* (where mail goes), *seeds* (the objects that the machine owns from the
start), *types* (the fields of a kind of object, and its *lifecycle* of states and transitions), *reactions*
(what to do on news about an outside object), *tools* (what the gate requires of a tool call) and `config`.

Start with `definition`, then `loading`.

    definition, config    the file as Structs
    tools, limits         its sections for a user's own tools
    entries               one entry for a tool that several fit
    descriptions          `doc`, which attaches to a field its description in the schema
    durations             `30m`, `7d` and the like, and dates
    urls                  telling a URL from a folder, and which URLs may be used
    loading               bytes to an `Environment`, or an error that lists every mistake
    inspection            loading plus the slower checks, for `htsm check`
    json_text             parsing JSON with a line number for every key and every slip
    yaml_nodes            parsing YAML, and refusing what it would silently misread
    yaml_text             those nodes as values of the types that their keys declare
    problems              what a check reports, and helpers for wording it
    checks/               the checks themselves
    expressions/          the guards, templates and field types that rules are written with
    schema, diagram       the JSON Schema for editors; lifecycles drawn in Mermaid
"""
