"""A tool's JSON Schema together with its framework's validation, which may change a value before the tool gets it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from htsm.errors import UsageError
from htsm.gate.json_values import validated_as_json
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

    @property
    def schema(self) -> dict[str, Any]:
        return self.declared.schema

    def fit(self, arguments: dict[str, Any]) -> Fitted:
        values = Values(self.declared.fit(arguments).values)
        try:
            values.validated = self.validate(values)
            return Fitted(validated_as_json(dict(values.validated)), values)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            raise UsageError("; ".join(faults)) from None
