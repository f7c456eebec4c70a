import inspect
import pickle
import subprocess
import sys
import typing
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from types import MappingProxyType

import msgspec
import pytest

import htsm
from htsm import Actor, ArgumentError, Driver, FakeClock, Machine
from htsm.commands.table import SPECS
from tests.core.refunds import DESK, refund
from tests.support import outgoing


def public_callables():
    for name in htsm.__all__:
        thing = getattr(htsm, name)
        if inspect.isfunction(thing):
            yield name, thing
        else:
            for member, function in inspect.getmembers(thing, inspect.isroutine):
                if not member.startswith("_") and getattr(function, "__module__", "").startswith("htsm"):
                    yield f"{name}.{member}", function


def test_every_public_name_has_a_docstring_of_its_own():
    assert [name for name in htsm.__all__ if not getattr(htsm, name).__doc__] == []


def test_every_command_has_a_method():
    assert [name for name in SPECS if not hasattr(Actor, name) and not hasattr(Actor, f"{name}_")] == ["quit"]


@pytest.mark.parametrize(
    ("name", "function"), list(public_callables()), ids=lambda it: it if type(it) is str else ""
)
def test_a_public_function_documents_each_of_its_arguments(name, function):
    text = inspect.getdoc(function)
    arguments = [each for each in inspect.signature(function).parameters if each != "self"]
    assert text and [each for each in arguments if f"{each}: " not in text] == []


def test_every_type_that_a_result_can_hold_is_exported():
    found, waiting = set(), [spec.result for spec in SPECS.values()]
    while waiting:
        kind = waiting.pop()
        if isinstance(kind, type) and issubclass(kind, msgspec.Struct) and kind not in found:
            found.add(kind)
            waiting += [kind.__base__, *(field.type for field in msgspec.structs.fields(kind))]
        waiting += typing.get_args(kind)
    found.remove(msgspec.Struct)
    assert len(found) > 30
    assert [kind for kind in found if getattr(htsm, kind.__name__, None) is not kind] == []


def test_errors_are_raised_as_exported_types(tmp_path, make_machine):
    (tmp_path / "state-machine-environment.json").write_text("{", encoding="utf-8")
    with pytest.raises(htsm.EnvironmentFileError):
        Machine.open(tmp_path)
    desk = make_machine()
    with pytest.raises(htsm.UsageError):
        desk.acting("king")
    with pytest.raises(htsm.ModelError):
        Driver(desk, "nowhere").url  # noqa: B018
    desk.close()
    with pytest.raises(htsm.JournalError):
        desk.tick()


def test_importing_the_machine_loads_no_front_end_and_no_asyncio():
    code = "import sys; from htsm import Machine; print(*sorted({'asyncio', 'htsm.driver'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


def test_raise_for_outcome_returns_what_is_done_and_raises_the_rest(make_machine):
    desk = make_machine(DESK | {"config": {"checks": {"no": [sys.executable, "-c", "exit(1)"]}}})
    done = desk.mint("THE_TASK")
    assert done.raise_for_outcome() is done
    for result, kind in (
        (desk.send("THE_CUSTOMER", "NOTIFY"), htsm.HeldError),
        (desk.do(refund(desk, 40), "PAY"), htsm.RefusedError),
        (desk.verify("no"), htsm.FailedError),
    ):
        with pytest.raises(kind) as caught:
            result.raise_for_outcome()
        error = pickle.loads(pickle.dumps(caught.value))
        assert isinstance(error, htsm.OutcomeError) and isinstance(error, htsm.HtsmError)
        assert (error.result, error.code, str(error)) == (result, result.code, result.text)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (datetime(2026, 1, 31, 9, 30, tzinfo=UTC), "2026-01-31T09:30:00Z"),
        (datetime(2026, 1, 31, 9, 30, tzinfo=timezone(timedelta(hours=2))), "2026-01-31T09:30:00+02:00"),
        (datetime(2026, 1, 31, 9, 30), "2026-01-31T09:30:00"),
        (date(2026, 1, 31), "2026-01-31"),
        (Decimal("62.50"), 62.5),
        (Decimal("0.1"), 0.1),
        (Decimal("40"), 40),
        (Decimal("4E+2"), 400),
        ((1, ("a", Decimal("2.5"))), [1, ["a", 2.5]]),
        (MappingProxyType({"due": (date(2026, 1, 31),)}), {"due": ["2026-01-31"]}),
    ],
    ids=repr,
)
def test_a_python_value_is_stored_and_sent_in_its_json_form(make_machine, given, stored):
    desk = make_machine()
    id = desk.mint("THE_TASK", {"a": given}).id
    desk.do(id, "UPDATE", {"b": given})
    desk.send("ENVIRONMENT", "UPDATE", fields={"c": given})
    found = desk.status(id).fields | outgoing(desk)[0].actions[0].fields
    assert repr(found) == repr(dict.fromkeys("abc", stored))


def test_guards_judge_a_decimal_as_a_number_and_a_datetime_as_a_time(make_machine):
    guard = "self.amount <= 100 && timestamp(self.due) < timestamp('2026-06-01T00:00:00Z')"
    desk = make_machine({"types": {"BILL": {"initial": "OPEN", "transitions": [{"on": "PAY", "if": guard}]}}})

    def pays(amount, month):
        fields = {"amount": Decimal(amount), "due": datetime(2026, month, 1, tzinfo=UTC)}
        return desk.do(desk.mint("BILL", fields, new=True).id, "PAY").code

    assert [pays("100.00", 5), pays("100.01", 5), pays("1", 7)] == [None, "guard", "guard"]


@pytest.mark.parametrize(
    "text", ["0.12345678901234567890", "NaN", "sNaN", "Infinity", "1E+999999", "1E-999999"]
)
def test_a_decimal_is_never_rounded_silently(make_machine, text):
    desk = make_machine()
    result = desk.mint("THE_BILL", {"amount": Decimal(text)})
    assert (result.code, "in amount" in result.text, desk.list().objects) == ("bad_action", True, [])


def test_a_value_that_holds_itself_is_refused(make_machine):
    loop = []
    loop.append(loop)
    assert "nested" in make_machine().mint("THE_TASK", {"a": loop}).text


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda _: Machine("desk"), "Machine.open"),
        (lambda _: Actor("desk"), "machine.acting"),
        (lambda _: htsm.AsyncMachine("desk"), "AsyncMachine.open"),
        (lambda _: Machine.open(7), "home of open() must be a path, not int"),
        (lambda desk: Machine.open(desk.home, clock=FakeClock), "clock"),
        (lambda desk: desk.status(123), "id of status() must be a string, not int (123)"),
        (lambda desk: desk.mint("THE_TASK", "title"), "fields of mint() must be a dict"),
        (lambda desk: desk.do("TASK#t", {"a": 1}), "verb of do() must be a string, not dict"),
        (lambda desk: desk.send("ENVIRONMENT", "NOTIFY", b"hi"), "narrative of send()"),
        (lambda desk: desk.approve("one"), "n of approve() must be a whole number"),
        (lambda desk: desk.deny(1.5), "n of deny()"),
        (lambda desk: desk.next(["Go"]), "text of next()"),
        (lambda desk: desk.parse_input(None), "parse_input()"),
        (lambda desk: desk.run("/status"), "parse_input takes a line"),
        (lambda desk: desk.acting("model", 17), "thread of acting()"),
        (lambda desk: desk.on("PAY", kind=1), "kind of on()"),
        (lambda desk: desk.on("PAY", name="pay")("pay"), "must be a function"),
        (lambda desk: desk.off(print), "the handler's name"),
        (lambda desk: desk.tick(patience="1s"), "a number of seconds"),
        (lambda desk: desk.serve(8080), "must be a function"),
        (lambda _: Driver("desk"), "an open machine"),
        (lambda _: FakeClock("2026-01-31"), "seconds since 1970"),
        (lambda _: htsm.parse(Path("a.md")), "a file's content"),
        (lambda _: htsm.compile_message({"from": "A"}), "a Message"),
    ],
)
def test_a_wrong_type_is_a_clear_error_and_changes_nothing(make_machine, mistake, said):
    desk = make_machine()
    with pytest.raises(ArgumentError) as caught:
        mistake(desk)
    assert said in str(caught.value) and isinstance(caught.value, TypeError)
    assert desk.status().machine["entries"] == 1


def test_a_value_of_another_type_that_can_mean_only_one_thing_works(make_machine):
    class Verb(StrEnum):
        APPROVE = "APPROVE"

    desk = make_machine(DESK)
    held = desk.acting("model").do(refund(desk, 500), Verb.APPROVE, key=17)
    assert desk.approve(str(held.n)).ok
    assert len(desk.list(limit=1.0, search=None, retired=1).objects) == 1
    assert desk.rehydrate(budget=500.5, peek=True).ok and desk.list(search=500).objects
    assert desk.mint("BUG", kind=False, key=0).id == desk.mint("BUG", key=0).raise_for_outcome().id
    assert desk.route("BANK#b", Path("bank")).text == "Mail for BANK#b goes to bank."


def test_a_machine_cannot_close_inside_a_batch(make_machine):
    desk = make_machine()
    with desk.batch(), pytest.raises(htsm.UsageError, match="inside a batch"):
        desk.close()
    assert desk.status().ok


def test_a_word_that_is_not_among_the_choices_is_refused_with_them(make_machine):
    result = make_machine().log(by="human")
    assert (result.code, "mail, operator, model or rule" in result.text) == ("usage", True)


FAILS = """
import htsm
with htsm.Machine.open(".") as desk:
    @desk.on("MINT")
    def pay(event):
        raise ConnectionError("the bank is shut")
    desk.mint("THE_BILL")
"""


def test_a_handlers_failure_is_printed_in_a_program_that_has_set_up_no_logging(tmp_path):
    said = subprocess.run([sys.executable, "-c", FAILS], cwd=tmp_path, capture_output=True, text=True).stderr
    assert "The handler pay for MINT BILL#" in said and "ConnectionError: the bank is shut" in said
    assert "in pay" in said  # The traceback.


def test_a_handlers_last_failure_is_an_error_that_says_where_it_waits(make_machine, clock, caplog):
    desk = make_machine({"config": {"handler_attempts": 2}})
    desk.on("MINT", name="pay")(lambda _: 1 / 0)
    desk.mint("THE_BILL")
    for _ in range(2):
        desk.tick(patience=None)
        clock.advance(timedelta(seconds=5))
    desk.tick(patience=None)
    assert [record.levelname for record in caplog.records] == ["WARNING", "ERROR"]
    assert "waits in /pending as 1" in caplog.messages[1]


@pytest.mark.parametrize("argument", ["verb", "name", "kind", "state"])
def test_a_handler_that_cannot_be_stored_is_refused_and_the_machine_goes_on(make_machine, argument):
    desk = make_machine()
    with pytest.raises(htsm.UsageError, match=f"{argument} of on.. is not valid Unicode"):
        desk.on(**{argument: "a\udc80"})
    assert desk.mint("THE_TASK").ok
