"""Whether a call's arguments fit the JSON Schema of its tool. The extras that use this bring `jsonschema`."""

from functools import cached_property
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from htsm.api.functions import parameters_in
from htsm.core.inputs import Parameters
from htsm.text import brief


class ArgumentSchema:
    def __init__(self, tool: str, schema: dict[str, Any], only_values: bool = False) -> None:
        """With `only_values`, it is left to the tool to say which arguments it requires."""
        self._tool, self.schema, self._only_values = tool, schema, only_values

    @cached_property
    def parameters(self) -> Parameters:
        return parameters_in(self.schema)

    @cached_property
    def _validator(self) -> Any:
        """None for a schema that cannot be used. The tool then has the last word."""
        validator = validator_for(self.schema, Draft202012Validator)
        try:
            validator.check_schema(self.schema)
        except SchemaError:
            return None
        return validator(self.schema, registry=Registry())  # An empty registry follows no link.

    def misfit(self, arguments: dict[str, Any]) -> str | None:
        # Some servers ignore the case of a name, and would take an argument that no rule has looked at.
        properties = self.schema.get("properties", {})
        for name in arguments.keys() - properties.keys():
            if meant := next((each for each in properties if each.casefold() == name.casefold()), None):
                return f"{self._tool} has no argument {name}; it is spelt {meant}"
        try:
            errors = self._validator.iter_errors(arguments) if self._validator else ()
            error = best_match(
                each for each in errors if not (self._only_values and each.validator == "required")
            )
        except (Unresolvable, RecursionError):
            return None
        if error is None:
            return None
        return f"{error.json_path.removeprefix('$').lstrip('.') or self._tool} does not fit: {brief(error.message)}"
