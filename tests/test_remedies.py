"""A refusal carries what would work as data, which each front end words for its own reader."""

import ast
import re

import pytest
from msgspec.structs import asdict

from htsm import Machine
from htsm.commands.parsing import parse_input
from htsm.commands.table import SPECS
from htsm.remedies import Advice, Blank, one_of, remedy
from tests.core.refunds import DESK, refund
from tests.support import ROOT, receive

SCRIPTS = [
    ["send THE_CUSTOMER NOTIFY"], ["send 'the new customer' NOTIFY"], ["do ORDER#Zv82q8 UPDATE of=TASK#x"],
    ["send MACHINE#m1 NOTIFY"], ["do ORDER#Zv82q9 UPDATE"], ["status NOBODY"], ["concept a task", "status 'a task'"],
    ["mint THE_TASK", "mint THE_TASK"], ["mint 12"], ["do ORDER#Zv82q9 QUERY"], ["approve 9"], ["retry 9"], ["retry"],
    ["send THE_BOSS NOTIFY", "approve 1"], ["send ENVIRONMENT NOTIFY --reply-to m9"], ["send ENVIRONMENT Hello you"],
    ["log --entry 99"], ["output 99"], ["status --at 1"], ["stats"], ["zzzzzz"], ["compact"],
    ["compact --force", "continue"],
    ["next Go", "rehydrate", "reorient Stop"], ["next --auto"], ["map decide --close 1"], ["subgoal close"],
    ["subgoal --close"], ["subgoal A", "subgoal B"], ["subgoal A", "subgoal --close"], ["plan --close 4"],
    ["subgoal A", "subgoal --abandon"], ["plan --close 1 x"], ["system a.py"], ["evidence --type check x"],
    ["cut plan"], ["cut --restore 9"], ["cut plan --restore 1"], ["cut reject 3"],
]  # fmt: skip


@pytest.mark.parametrize("script", SCRIPTS, ids=" ; ".join)
def test_a_remedy_is_a_real_command_and_stands_in_the_text_where_it_says(make_machine, script):
    desk = make_machine()
    receive(desk, "ENVIRONMENT", "UPDATE ORDER#Zv82q9 : n = 1")
    result = [desk.parse_input(line) for line in script][-1]
    assert result.remedies and result.as_json()["remedies"] == [asdict(each) for each in result.remedies]
    for each in result.remedies:
        spec = SPECS[each.command or script[-1].split()[0]]
        assert {*each.arguments, *each.needs} <= set(spec.record.__struct_fields__)
        assert each.at is None or result.text[each.at :].startswith(each.line)
        if each.command and not each.needs:
            assert asdict(parse_input(each.line)).items() >= each.arguments.items()


def run(actor, chosen, **values):
    return getattr(actor, chosen.command)(**chosen.arguments, **values)


def test_following_a_remedy_as_data_releases_the_work(make_machine):
    desk = make_machine(DESK | {"config": {}})
    receive(desk, "ENVIRONMENT", "UPDATE ORDER#Zv82q9 : n = 1")
    model = desk.acting("model")
    held = model.send("ORDER#Zv82q8", "CANCEL")
    assert [each.command for each in held.remedies] == ["bind", "list", "bind"]
    assert "Released 1" in run(model, held.remedies[0]).text

    asked = model.do(refund(desk, 500), "APPROVE")
    assert asked.remedies == []
    approve, deny = desk.pending().pending[0].remedies
    assert (deny.needs, run(desk, approve).ok) == ({"reason": "REASON"}, True)


def test_a_repeated_key_and_a_released_refusal_keep_their_remedies(make_machine):
    desk = make_machine()
    first = desk.do("THE_ORDER", "UPDATE", key="k")
    with Machine.open(desk.home) as again:
        assert again.do("THE_ORDER", "UPDATE", key="k").remedies == first.remedies != []
    desk.bind("THE_ORDER", desk.route("ORDER#o").id)
    ended = desk.do("THE_ORDER", "UPDATE", key="k")
    assert ended.text[ended.remedies[0].at :].startswith("/send ORDER#o VERB")


def test_a_tool_rewords_the_remedies_and_leaves_a_models_own_words_alone(make_machine):
    text = make_machine().call_tool("status", {"id": "try /list --new"})
    assert text == "Refused: try /list --new is not known. list() shows what is known."


@pytest.mark.parametrize("name", ["two words", 'a "quoted" one', "--new", "'tis", "é"])
def test_a_remedys_line_reads_back_as_its_arguments(name):
    assert parse_input(remedy("mint", name=name).line).name == name


def test_advice_keeps_the_places_of_remedies_however_it_is_nested():
    ways = one_of(remedy("list"), "luck", remedy("cut", {"restore": Blank("N")}))
    advice = Advice("Try ", Advice("either ", ways), ".")
    assert advice.text == "Try either /list, luck or /cut --restore N."
    assert [(each.at, each.needs) for each in advice.remedies] == [(11, {}), (26, {"restore": "N"})]


def test_no_refusal_spells_a_command_out_in_its_words():
    """A command may be the subject at the start of the text. Anywhere else it is advice, and must be data."""
    command = re.compile(rf"\s/(?:{'|'.join(SPECS)})\b")
    spelt = []
    for path in (ROOT / "src/htsm").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(call, ast.Call) and re.search(
                "Refusal|Error|Advice|refusal", ast.unparse(call.func)
            ):
                texts = [it.value for it in ast.walk(call) if isinstance(it, ast.Constant)]
                spelt += [f"{path.name}: {text}" for text in texts if command.search(str(text))]
    assert spelt == []
