"""All that can be found wrong with an environment file without running it."""

from htsm.environment.checks.lifecycles import check_lifecycles
from htsm.environment.checks.limits import check_limits
from htsm.environment.checks.rules import check_rules
from htsm.environment.checks.tools import check_tools
from htsm.environment.checks.trust import check_trust
from htsm.environment.definition import FILE_NAME, Environment
from htsm.environment.loading import load_environment, read_environment, refusal
from htsm.environment.problems import Problem


def inspect_environment(data: bytes, source: str = FILE_NAME) -> list[Problem]:
    """The file's errors and warnings, in the order of its lines. A machine may run unless one is `fatal`."""
    return read_environment(
        data, source, check_rules, check_lifecycles, check_tools, check_limits, check_trust
    )[1]


def runnable_environment(data: bytes, source: str) -> Environment:
    """Raises EnvironmentFileError with the problems for which a machine must not run on the file."""
    if fatal := [problem for problem in inspect_environment(data, source) if problem.fatal]:
        raise refusal(fatal)
    return load_environment(data, source)
