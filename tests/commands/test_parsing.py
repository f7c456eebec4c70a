import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from htsm import Actor
from htsm.cli.subcommands import SUBCOMMANDS
from htsm.commands.builtin import mail, naming
from htsm.commands.parsing import parse_input
from htsm.commands.table import SPECS
from htsm.errors import UsageError


@pytest.mark.parametrize(
    ("line", "command"),
    [
        (
            '/send A NOTIFY It\'s  "fine" --key x \\n',
            mail.SendCommand("A", "NOTIFY", 'It\'s  "fine" --key x \\n'),
        ),
        ("SEND --key k A NOTIFY 'tis so\r\n", mail.SendCommand("A", "NOTIFY", "'tis so", key="k")),
        ("send A 'UPDATE : s = \"it' s\"' Hi", mail.SendCommand("A", 'UPDATE : s = "it\' s"', "Hi")),
        ('send A "UPDATE : s = \\"x\\""', mail.SendCommand("A", 'UPDATE : s = "x"')),
        ("send A NOTIFY --verbose is broken", mail.SendCommand("A", "NOTIFY", "--verbose is broken")),
        ("send A NOTIFY -- --key is broken", mail.SendCommand("A", "NOTIFY", "--key is broken")),
        ("route A#b 'C:\\my mail\\new'", naming.RouteCommand("A#b", "C:\\my mail\\new")),
        ("mint X --kind=Y --new --thread t", naming.MintCommand("X", kind="Y", new=True, thread="t")),
    ],
)
def test_a_line_becomes_a_typed_command(line, command):
    assert parse_input(line) == command


@pytest.mark.parametrize(
    ("written", "fields", "links"),
    [
        ('a=1 b="x y=2" c=true', {"a": 1, "b": "x y=2", "c": True}, ()),
        (": a = 1.5, b = 'two words'", {"a": 1.5, "b": "two words"}, ()),
        ("title=Call Ann's bank due=today", {"title": "Call Ann's bank", "due": "today"}, ()),
        ('tags=["a ]", {"b": 1}] who=USER#u', {"tags": ["a ]", {"b": 1}], "who": "USER#u"}, ("who",)),
        ('who="USER#u" empty=""', {"who": "USER#u", "empty": ""}, ()),
    ],
)
def test_fields_read_as_they_do_in_a_message(written, fields, links):
    assert parse_input(f"do X UPDATE {written} --key k") == naming.DoCommand(
        "X", "UPDATE", fields, links, key="k"
    )


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("/mnit X", "Did you mean /mint?"),
        ("send A", "needs ACTION"),
        ("send --replyto 3 A B", "Did you mean --reply-to?"),
        ("mint X a=1 a=2", "a is set twice"),
        ("mint X a= b=2", "a has no value"),
        ("mint X amount=12,50", "12.50"),
        ("mint X oops", "field=value"),
        ('mint X a="open', "not closed"),
        ("approve two", "whole number"),
        ("why A B", "too many"),
        ("list --limit", "needs a value"),
        ("", "/help"),
    ],
)
def test_a_mistake_is_explained(line, advice):
    with pytest.raises(UsageError) as error:
        parse_input(line)
    assert advice in str(error.value)


@pytest.mark.parametrize("value", [float("nan"), 2**70, object(), "\ud800", {1: 2}])
def test_a_value_that_no_message_could_carry_is_refused(make_machine, value):
    desk = make_machine()
    assert desk.mint("THE_TASK", {"x": value}).outcome == "refused"
    assert desk.list().objects == []


def test_a_send_without_a_verb_is_not_sent_with_its_first_word_as_one(make_machine):
    desk = make_machine({"inventory": {"TASK#t": {}}})
    refused = desk.parse_input("/send TASK#t Cancel that, we will keep it")
    assert (bool(refused), "NOTIFY Cancel" in str(refused)) == (False, True)
    assert "sets no field" in desk.parse_input("/send TASK#t UPDATE status=DONE").text


@pytest.mark.parametrize(
    ("line", "advice"),
    [("list TASKS", "Did you mean TASK?"), ("subgoal close", "--close"), ("ui", "from the shell")],
)
def test_a_slip_that_would_pass_unnoticed_gets_a_hint(make_machine, line, advice):
    assert advice in make_machine({"inventory": {"TASK#t": {}}}).parse_input(line).text


def test_each_subcommand_typed_at_the_prompt_is_sent_to_the_shell():
    for name in SUBCOMMANDS.keys() - SPECS.keys():
        with pytest.raises(UsageError, match="run from the shell"):
            parse_input(f"/{name}")


def test_a_result_passed_in_place_of_its_id_is_explained(make_machine):
    desk = make_machine()
    assert ".id" in desk.do(desk.mint("THE_TASK"), "UPDATE").text


def test_changing_a_result_or_an_argument_does_not_change_the_machine(make_machine):
    desk, fields = make_machine(), {"tags": ["a"]}
    id = desk.mint("THE_TASK", fields).id
    fields["tags"].append("b")
    desk.status(id).fields["tags"].append("c")
    desk.do(id, "PING")
    assert desk.status(id).fields == {"tags": ["a"]}


def test_every_example_parses_and_every_command_has_help_and_a_method(make_machine):
    desk = make_machine()
    for name, spec in SPECS.items():
        assert spec.usage in desk.help(name).text
        assert {arg.name for arg in spec.args} <= set(spec.record.__struct_fields__)
        assert not spec.example or type(parse_input(spec.example)) is spec.record
        assert name == "quit" or hasattr(Actor, name) or hasattr(Actor, f"{name}_")


def test_any_line_gets_an_answer_and_none_breaks_the_machine(make_machine):
    desk = make_machine({"inventory": {"TASK#t": {}}})
    words = st.sampled_from(
        [
            "TASK#t",
            "THE_X",
            "UPDATE",
            "MINT",
            "a=1",
            "'",
            '"',
            "--key",
            "--at",
            "--limit",
            "0",
            "-1",
            "9" * 30,
            "\0",
            "\udc80",
        ]
    )

    @settings(max_examples=600, derandomize=True, deadline=None, database=None)
    @given(
        st.sampled_from(sorted(SPECS.keys() - {"route"})), st.lists(words | st.text(max_size=6), max_size=4)
    )
    def check(name, rest):
        result = desk.parse_input(" ".join([name, *rest]))
        assert result.outcome != "failed" or result.code == "audit", result.text
        assert result.ok or (result.code and result.text)

    check()
