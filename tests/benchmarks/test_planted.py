import pytest

from benchmarks.planted.__main__ import GUARDS, SUITES, rules_of
from htsm import Machine
from tests.support import write_environment


@pytest.mark.parametrize("suite", SUITES)
def test_every_guard_is_a_sound_environment_and_only_the_first_can_hold_nothing(suite, tmp_path):
    rules, may_hold = rules_of(suite), []
    for n, change in enumerate(GUARDS.values()):
        write_environment(tmp_path / str(n), change(rules))
        with Machine.open(tmp_path / str(n)) as machine, machine._context.reading() as view:
            may_hold.append(any(map(view.environment.may_hold, rules["tools"])))
    assert may_hold == [False, True, True, True, True]
