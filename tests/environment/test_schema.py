import json
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from htsm.environment.expressions.guard_syntax import VARIABLES
from htsm.environment.loading import load_environment
from htsm.environment.schema import environment_schema
from htsm.errors import EnvironmentFileError

SHIPPED = json.loads((files("htsm") / "environment.schema.json").read_bytes())
EXAMPLES = Path(__file__).parents[2].glob("examples/**/state-machine-environment.json")


def test_the_shipped_schema_is_current():
    assert environment_schema() == SHIPPED, (
        "Regenerate it: python -m htsm.environment.schema > src/htsm/environment.schema.json"
    )
    Draft202012Validator.check_schema(SHIPPED)


def test_every_key_has_a_description():
    schema = environment_schema()
    undescribed = [
        f"{part['title']}: {key}"
        for part in [schema, *schema["$defs"].values()]
        for key, key_schema in part["properties"].items()
        if not key_schema.get("description", "").strip()
    ]
    assert undescribed == [], 'Declare the field as Annotated[T, doc("…")].'


def test_the_description_of_a_guard_names_every_variable():
    description = environment_schema()["$defs"]["Transition"]["properties"]["if"]["description"]
    assert [name for name in VARIABLES if name not in description] == []


@pytest.mark.parametrize("path", [Path(__file__).with_name("desk.json"), *EXAMPLES], ids=str)
def test_the_examples_fit_the_schema(path):
    Draft202012Validator(SHIPPED).validate(json.loads(path.read_bytes()))


@pytest.mark.parametrize(
    "document",
    [
        {"rotues": {}},
        {"id": "desk"},
        {"routes": {"*#a": "x"}},
        {"config": {"id_length": 3}},
        {"config": {"hold_ttl": "soon"}},
        {"config": {"model": {"send": ["NOTIFY"]}}},
        {"config": {"model": {"context": 1}}},
        {"types": {"T": {"fields": {"n": "float"}}}},
        {"types": {"T": {"mint": ["admin"]}}},
        {"types": {"T": {"initial": "A", "transitions": [{"to": "B"}]}}},
        {"types": {"T": {"initial": "A", "transitions": [{"on": "MINT"}]}}},
    ],
)
def test_the_schema_rejects_what_the_loader_rejects(document):
    assert not Draft202012Validator(SHIPPED).is_valid(document)
    with pytest.raises(EnvironmentFileError):
        load_environment(json.dumps(document).encode())
