"""CEL, the Common Expression Language, with its extensions for strings, lists, math, bindings and optional values.

htsm evaluates it itself for two reasons. No CEL library installs on every system that Python runs on, and a guard
must give one verdict everywhere. And guards have one kind of number, with exact decimals, which no library allows.
The tests compare it with Google's implementation.

Start with `compiling`.

    parsing     text to a tree
    compiling   a tree to a function: names, operators, loops and the checks that need no values
    functions   the table of functions, and those on lists, numbers and optional values
    strings     the functions on text
    file_paths  the methods of a path
    patterns    regular expressions
    character_sets  the sets of characters that those can name
    times       timestamps and durations
    numbers     exact arithmetic
    values      types, equality and order
    lone_objects  an object that may stand for a list of one
    errors      what can go wrong, in words for the person who wrote the expression
"""
