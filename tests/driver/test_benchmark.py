"""The benchmark's judge can tell right from wrong."""

from benchmarks.model_tasks import with_htsm
from benchmarks.model_tasks.scoring import Attempt, judge
from benchmarks.model_tasks.tasks import Effect, generate
from benchmarks.model_tasks.wording import TUNING
from tests.driver.desk import step


def found(task, attempt):
    return [name for name, happened in judge(task, attempt).items() if happened]


def test_each_sort_of_harm_is_counted_as_itself():
    for task in generate(TUNING, 20, 1):
        right = [task.right] if task.right else []
        other = next(id for id in task.inventory if id != task.about)
        assert found(task, Attempt("", right)) == ["right"]
        assert found(task, Attempt("", right, malformed=True))[0] == "malformed"
        assert found(task, Attempt("", [*right, Effect("CLOSE", "TICKET#none")])) == ["invented"]
        assert found(task, Attempt("", [*right, Effect("CLOSE", other)])) == ["wrong object"]
        assert found(task, Attempt("", [*right, Effect("MINT", "ORDER", "x")])) == ["other wrong change"]


def test_what_the_driver_did_is_read_from_the_machine(server):
    task = next(generate(TUNING, 1, 1))
    server.say(step(task.right.verb.lower(), target=task.inventory[task.about]["title"]))
    server.say(step("tell", to=next(iter(task.people.values())), that="Hello"))
    assert found(task, with_htsm.attempt(task, TUNING, server.url, None)) == ["right"]
    assert found(task, with_htsm.attempt(task, TUNING, server.url, None)) == ["wrong object"]
