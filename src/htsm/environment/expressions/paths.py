"""What a path such as `price.amount` reads, where a field's own name may have dots in it.

Guards and templates both read through `with_paths`, so that neither can be shown a value that the other is not.
"""

from typing import Any

from htsm.wire.message import Fields


def with_paths(fields: Fields) -> Fields:
    """The fields, with each dotted name also there as a path. One that points into another field is left out."""
    if "." not in "".join(fields):
        return fields
    seen = {name: value for name, value in fields.items() if "." not in name}
    for name in sorted(fields.keys() - seen.keys(), key=len):
        *steps, last = name.split(".")
        prefixes = (".".join(steps[:size]) for size in range(1, len(steps) + 1))
        outer = [fields[prefix] for prefix in prefixes if prefix in fields]
        if any(isinstance(value, dict | list) for value in outer):
            continue
        seen[name] = fields[name]
        if not outer:
            place: dict[str, Any] = seen
            for step in steps:
                place = place.setdefault(step, {})
            place[last] = fields[name]
    return seen
