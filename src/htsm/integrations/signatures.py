"""A tool's JSON Schema together with its framework's validation, which may change a value before the tool gets it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from htsm.core.calls.declared import with_defaults
from htsm.errors import UsageError
from htsm.gate.json_values import validated_as_json
from htsm.gate.pinning import holds_other_state, pinned
from htsm.gate.schemas import Schema
from htsm.gate.toolbox import Fitted


class Values(dict[str, Any]):
    """Arguments as a framework takes them."""

    validated: Any
    """What its validation made of them for the rules. Validating again could give something else."""


@dataclass
class Validated:
    """A `Signature` by which the rules see each value as validation leaves it."""

    declared: Schema
    validate: Callable[[dict[str, Any]], Any]
    """From the arguments to what the tool will get."""
    has_other_state: bool = False
    """Validation also gives the tool something that the rules must not see."""
    listed: Schema | None = None
    """What the model was shown, if that may differ from `declared`."""

    @property
    def schema(self) -> dict[str, Any]:
        return self.declared.schema

    def fit(self, arguments: dict[str, Any], shown: dict[str, Any] | None = None) -> Fitted:
        values = Values(self.declared.fit(arguments).values)
        try:
            values.validated = pinned(self.validate(values), shown)
            # A default need not be JSON, as an infinite limit is not.
            seen = {
                name: item
                for name, item in dict(values.validated).items()
                if name in values or _is_json(item)
            }
            has_other_state = self.has_other_state or holds_other_state(values.validated)
            fitted = Fitted(validated_as_json(seen), values, has_other_state)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            raise UsageError("; ".join(faults)) from None
        if self.listed:
            self.listed.require_either(arguments, fitted.validated)
        return fitted


def listed_defaults(function: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """Those of a hand-written schema where its function has others. Rules see the schema's, so the tool gets them."""
    try:
        own = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    except (TypeError, ValueError):
        return {}
    listed = with_defaults({}, schema)
    return {name: item for name, item in listed.items() if name in own and own[name] != item}


def _is_json(value: Any) -> bool:
    try:
        validated_as_json({"value": value})
    except UsageError:
        return False
    return True
