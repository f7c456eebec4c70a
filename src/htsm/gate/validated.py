"""A call's arguments after validation, which may change the values that a model wrote and work out further fields."""

from typing import Any, NamedTuple

from htsm.core.calls.declared import without_defaults
from htsm.wire.message import Fields


class Arguments(NamedTuple):
    judged: Fields
    """With every field that validation has worked out, but without the tool's own defaults."""
    written: Fields | None
    """Without those fields, if there are any. One may be generated, and would hide that a call is a repeat."""


def compared(written: Fields, validated: Fields, schema: Fields) -> Arguments:
    judged, own = _compared(written, validated, lambda: without_defaults(validated, schema))
    return Arguments(judged, None if own == judged else own)


def _compared(written: Any, validated: Any, chosen: Any) -> tuple[Any, Any]:
    """`chosen` gives `validated` without its defaults. Few calls need that."""
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        pairs = [
            _compared(*pair, lambda at=at: _inside(chosen(), at))
            for at, pair in enumerate(zip(written, validated, strict=True))
        ]
        return [judged for judged, _ in pairs], [own for _, own in pairs]
    if not (isinstance(written, dict) and isinstance(validated, dict)):
        is_widened = type(written) is int and type(validated) is float and written == validated
        return (written, written) if is_widened else (validated, validated)
    judged, own = {}, {}
    # A name that validation did not keep may be an alias of one that it added.
    lost = {name: item for name, item in written.items() if name not in validated}
    for name, item in validated.items():
        if name in written:
            judged[name], own[name] = _compared(written[name], item, lambda at=name: _inside(chosen(), at))
        elif alias := next((other for other, value in lost.items() if value == item), None):
            del lost[alias]
            judged[name] = own[name] = item
        elif item not in (None, [], {}) and _inside(chosen(), name) is not None:
            judged[name] = item
    return judged, own | lost


def _inside(value: Any, step: str | int) -> Any:
    return value.get(step) if isinstance(value, dict) else value and value[step]
