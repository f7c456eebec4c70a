"""Checking values against the field types that a kind declares."""

from htsm.core.outcome import Refusal
from htsm.environment.definition import ObjectType
from htsm.environment.expressions.field_types import described, fits
from htsm.text import brief, listed, nearest
from htsm.wire.message import Fields


def checked(kind: str, declared: ObjectType, fields: Fields) -> Fields:
    """The fields as they are to be stored."""
    if not (declared.fields and fields):
        return fields
    for name, value in fields.items():
        wanted = declared.fields.get(name)
        if wanted is None:
            close = nearest(name, declared.fields)
            hint = f" Did you mean {close}?" if close else ""
            raise Refusal(
                "unknown_field", f"{kind} has no field {name}; it has {listed(declared.fields)}.{hint}"
            )
        if not fits(value, wanted):
            hint = " Put it in quotes." if wanted == "string" else ""
            raise Refusal(
                "bad_value", f"{name} must be {described(wanted)}, and {brief(repr(value), 60)} is not.{hint}"
            )
    return {
        name: int(value) if declared.fields[name] == "integer" else value for name, value in fields.items()
    }
