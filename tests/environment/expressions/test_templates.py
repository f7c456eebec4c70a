import pytest

from htsm.environment.expressions.templates import TemplateError, fill, fill_action, fill_text, placeholders
from htsm.wire.message import Action

SCOPE = {
    "self": {"id": "REFUND#a1", "amount": 40.0, "tags": ["x", 2], "note": "{sender}", "a.b": 1, "no": None},
    "action": {"fields": {"who": 'X#1 : status = "PAID"'}},
    "sender": "CUSTOMER#z",
}


def test_a_lone_placeholder_keeps_its_type_at_any_depth():
    template = {"{sender}": ["{self.tags}", {"n": "{ self.amount }"}, "{self.no}", 7, True]}
    assert fill(template, SCOPE) == {"{sender}": [["x", 2], {"n": 40.0}, None, 7, True]}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{self.amount} for {sender}", "40 for CUSTOMER#z"),
        ("{self.tags} {self.no}", '["x", 2] null'),
        ("{self.tags[0]}{self.tags.1}", "x2"),
        ("{{sender}} {{{sender}}}", "{sender} {CUSTOMER#z}"),
        ("={self.a.b}", "=1"),
        ("", ""),
    ],
)
def test_anything_else_is_text(template, text):
    assert fill(template, SCOPE) == fill_text(template, SCOPE) == text


def test_a_filled_value_is_never_parsed_again():
    assert fill(["{self.note}", "Re: {self.note}"], SCOPE) == ["{sender}", "Re: {sender}"]
    assert fill_action("PAY {action.fields.who}", {}, SCOPE) == Action("PAY", 'X#1 : status = "PAID"')


def test_an_action_takes_the_default_target_only_when_it_names_none():
    assert fill_action("PAY", {"n": "{self.amount}"}, SCOPE, "BANK#b") == Action("PAY", "BANK#b", {"n": 40})
    assert fill_action(" PAY  {self.id} ", {}, SCOPE, "BANK#b") == Action("PAY", "REFUND#a1")


@pytest.mark.parametrize("action", ["PAY", "", "PAY {self.no}", "PAY {self.tags}", "PAY {self.gone}"])
def test_an_action_without_a_usable_target_is_an_error(action):
    with pytest.raises(TemplateError):
        fill_action(action, {}, SCOPE)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{self.gone.x}", "self.gone is not set"),
        ("{self.tags[2]}", "self.tags.2 is not set"),
        ("{sender.__class__}", "sender.__class__ is not set"),
        ("{self.amount + 1}", "not a placeholder"),
        ("a { b", "no partner"),
        ("a }", "no partner"),
    ],
)
def test_a_bad_template_names_its_cause(template, cause):
    with pytest.raises(TemplateError, match=cause):
        fill(template, SCOPE)


def test_placeholders_are_listed_once_in_order():
    assert placeholders({"a": ["{sender} {{x}}", "{self.l[0]}{sender}"], "b": 1}) == ["sender", "self.l.0"]
