"""From a model's step to a command of the table: handles are bound to IDs here, after the choice."""

from typing import Any

from htsm.commands.builtin import mail, naming, reading
from htsm.commands.layout import fields_text
from htsm.commands.spec import Command
from htsm.core.names.spelling import canonical
from htsm.core.records import NAMING_FIELDS
from htsm.driver.candidates import Candidates
from htsm.driver.choices import ChosenStep, Form, action_verb
from htsm.driver.memory import remember
from htsm.runtime.reading import StateView
from htsm.text import brief
from htsm.wire.ids import is_address, kind_of
from htsm.wire.message import Fields

_FOUND = 10


def command_for(
    form: Form, step: ChosenStep, candidates: Candidates, view: StateView, pointer: str
) -> tuple[Command[Any], str]:
    """The command, and one line that says what it is. `pointer` is the name that the last step waits for."""
    if form == "search":
        return reading.ListCommand(search=step.text, limit=_FOUND), f"search {step.text}"
    if form == "remember":
        return remember(step.surface, step.text), f"{step.surface}: {step.text}"
    if form == "create":
        return _mint(step, candidates, view)
    target = candidates.bind(view, step.name) or canonical(step.name)
    fields = _fields(step, kind_of(target), candidates, view)
    values = fields_text(fields)
    if form == "show":
        return reading.StatusCommand(target), f"status {target}"
    if form == "bind":
        return naming.BindCommand(pointer, target), f"bind {pointer} {target}"
    if form in ("tell", "delegate"):
        verb = "_".join(step.action.upper().split()) or "NOTIFY"
        return mail.SendCommand(
            target, verb, step.that, fields=fields
        ), f"send {target} {verb} {values} {step.that}"
    verb = action_verb(form, step)
    return naming.DoCommand(target, verb, fields), f"do {target} {verb} {values}"


def _mint(step: ChosenStep, candidates: Candidates, view: StateView) -> tuple[Command[Any], str]:
    kind, name = canonical(step.kind), canonical(brief(step.name, 120))
    fields = _fields(step, kind, candidates, view)
    declared = view.environment.types.get(kind)
    naming_fields = [
        field for field in NAMING_FIELDS if not (declared and declared.fields) or field in declared.fields
    ]
    if naming_fields and not is_address(step.name):
        fields = {naming_fields[0]: step.name} | fields
    # A title may be used again for a new object, but a name such as THE_CUSTOMER always means the same one.
    command = naming.MintCommand(name, fields, kind, new=not name.startswith("THE_"))
    return command, f"mint {name} --kind {kind} {fields_text(fields)}"


def _fields(step: ChosenStep, kind: str, candidates: Candidates, view: StateView) -> Fields:
    """The step's fields. Where a field's declared type is a kind, the model's words become a reference."""
    fields = {each.field: each.value for each in step.fields} | (
        {step.field: step.value} if step.field else {}
    )
    declared = view.environment.types.get(kind)
    for field, value in fields.items():
        if declared and isinstance(value, str) and field in declared.references:
            id = candidates.bind(view, value) or canonical(value)
            fields[field] = id if isinstance(declared.fields[field], str) else [id]
    return fields
