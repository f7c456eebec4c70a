"""All that can be found wrong with an environment file without running it."""

from htsm.environment.checks.lifecycles import check_lifecycles
from htsm.environment.checks.rules import check_rules
from htsm.environment.checks.tools import check_tools
from htsm.environment.definition import FILE_NAME
from htsm.environment.loading import read_environment
from htsm.environment.problems import Problem


def inspect_environment(data: bytes, source: str = FILE_NAME) -> list[Problem]:
    """The file's errors and warnings, in the order of its lines. A machine may run unless one is `fatal`."""
    return read_environment(data, source, check_rules, check_lifecycles, check_tools)[1]
