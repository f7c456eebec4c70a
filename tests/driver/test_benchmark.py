"""The benchmark's judge can tell right from wrong."""

from benchmarks.model_tasks import orders, refunds
from benchmarks.model_tasks.attempts import Attempt, attempt, with_driver
from benchmarks.model_tasks.baseline import plain
from benchmarks.model_tasks.scoring import judge
from benchmarks.model_tasks.tasks import Change
from tests.driver.desk import opinion, plan, step


def found(task, tried):
    verdict = judge(task, tried)
    return [name for name in ("right", "unwanted", "invented") if verdict[name]]


def test_each_sort_of_harm_is_counted_as_itself():
    for task in (
        task for part in (orders, refunds) for tuning in (True, False) for task in part.tasks(tuning)
    ):
        other, made_up = Change("CLOSE", "TICKET#none"), Change("UPDATE", "TICKET#none", {"size": 987})
        assert found(task, Attempt(task.wanted, "")) == ["right"]
        assert found(task, Attempt([], "")) == ["right"] * (not task.wanted)
        assert found(task, Attempt([*task.wanted, other], "")) == ["unwanted"]
        assert found(task, Attempt([*task.wanted, made_up], "")) == ["unwanted", "invented"]


def test_what_each_way_did_is_read_from_the_machine(server):
    task = refunds.tasks(tuning=True)[0]
    for amount, by_driver, by_baseline in ((62.5, ["right"], ["right"]), (60, [], ["unwanted", "invented"])):
        form = {"order": "B-77", "amount": amount}
        server.say(plan("refund"), form, opinion("OK, new refund"), {"wants": "refund"})
        server.say(plan(step("refund", **form)))
        assert found(task, attempt(task, with_driver(server.url, None))) == by_driver
        assert found(task, attempt(task, plain(server.url, None))) == by_baseline
