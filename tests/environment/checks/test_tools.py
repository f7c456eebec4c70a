import json

import jsonschema
import pytest

from htsm.environment.inspection import inspect_environment
from htsm.environment.schema import environment_schema
from tests.gate.shop import ENVIRONMENT, environment

REMOVE = object()


def changed(path, value):
    def change(content):
        *parents, last = path.split("/")
        for name in parents:
            content = content[name]
        content.pop(last) if value is REMOVE else content.update({last: value})

    return environment(change)


def test_a_sound_file_passes_the_checks_and_the_schema():
    assert inspect_environment(json.dumps(ENVIRONMENT).encode()) == []
    jsonschema.validate(ENVIRONMENT, environment_schema())


@pytest.mark.parametrize(
    ("path", "value", "place", "cause"),
    [
        ("tools/refund/ids/order_id", "ORDER", "error: tools.refund.ids.order_id", "not a JSONPath"),
        ("tools/refund/ids/$", "ORDER", "error: tools.refund.ids.$", "all the arguments"),
        ("tools/refund/ids/$.card_id", "CRAD", 'error: tools.refund.ids["$.card_id"]', 'did you mean "CARD"'),
        ("tools/search/learn/$[*]", "order", 'error: tools.search.learn["$[*]"]', "write ORDER"),
        ("tools/refund/let/order", "get('ORDER', args.order_id", "error: tools.refund.let.order", "not CEL"),
        ("tools/refund/let/order", "paid + 1", "error: tools.refund.let.order", "order needs paid"),
        (
            "tools/refund/let/order",
            "get('ORDRE', 1)",
            "error: tools.refund.let.order",
            'did you mean "ORDER"',
        ),
        (
            "tools/refund/approval",
            "size(writes('USER', 1)) > 0",
            "error: tools.refund.approval",
            "always empty",
        ),
        ("tools/refund/let/now", "1", "error: tools.refund.let.now", "cannot name a let"),
        (
            "tools/refund/rules/amount/if",
            "amount > 0",
            "error: tools.refund.rules.amount.if",
            "Write args.amount",
        ),
        (
            "tools/refund/rules/amount/if",
            "args.amount + 1",
            "error: tools.refund.rules.amount.if",
            "not true or false",
        ),
        (
            "tools/refund/rules/amount/else",
            "{payd}",
            "error: tools.refund.rules.amount.else",
            'did you mean "paid"',
        ),
        ("tools/refund/rules/amount/else", "", "warning: tools.refund.rules.amount.else", "what would work"),
        ("tools/refund/approval", "yes", "error: tools.refund.approval", "yes is unknown"),
        ("tools/refund/read", True, "error: tools.refund.read", 'did you mean "reads"'),
        ("tools/refund/secret", ["card_id"], 'error: tools.refund.ids["$.card_id"]', "cannot be `secret`"),
        ("types/ORDER/fetch", "getorder", "error: types.ORDER.fetch", 'did you mean "get_order"'),
        ("types/ORDER/fetch", "refund", "error: types.ORDER.fetch", '"reads": true'),
        ("types/ORDER/fresh", "soon", "error: types.ORDER.fresh", "not a duration"),
        ("types/CARD/pattern", "(", "error: types.CARD.pattern", "not a regular expression"),
        ("types/CARD/fresh", "1m", "warning: types.CARD.fresh", "without `fetch`"),
        ("types/ORDER/read", REMOVE, "warning: types.ORDER.fetch", "any conversation"),
        ("config/tools/fails", "args.x", "error: config.tools.fails", "a guard sees result, tool"),
        ("config/tools/mode", "watch", "error: config.tools.mode", "observe"),
    ],
    ids=lambda value: str(value)[:30] if value is not REMOVE else "removed",
)
def test_a_mistake_is_reported_once_with_its_place_and_remedy(path, value, place, cause):
    text = json.dumps(changed(path, value), indent=1)
    (problem,) = inspect_environment(text.encode())
    assert f"{place}: " in str(problem) and cause in problem.text
    assert problem.path.split(".")[-1].strip('"]')[-2:] in text.splitlines()[problem.line - 1]


@pytest.mark.parametrize(
    ("path", "value"),
    [("tools/refund/ids/order_id", "ORDER"), ("tools/refund/rules/x", {}), ("config/tools/mode", "watch")],
)
def test_the_schema_refuses_mistakes_in_tools(path, value):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(changed(path, value), environment_schema())
