"""Finding the names of the tests that failed, in the output of the common test runners."""

import re

_PATTERNS = (
    r"(?:FAILED|ERROR) (\S+\.py\b.*?)(?: - .*)?",  # pytest
    r"(?:FAIL|ERROR): (\w+ \([\w.]+\)).*",  # unittest
    r"--- FAIL: (\S+).*",  # go
    r"test (.+) \.\.\. FAILED",  # cargo
    r"---- (\S+) stdout ----",  # cargo --quiet
    r"● (?!Console$)(.+)",  # jest
    r"FAIL +(\S+ > .+)",  # vitest
    r"not ok \d+ (?:- )?((?:(?! # (?:TODO|SKIP)).)+)",  # TAP, which node --test and bats write
    r"(?:✖|\(fail\)) (.+) [(\[][\d.]+ms[)\]]",  # node --test on a terminal, bun
    r"rspec (\S+ # .+)",
    r"\[ERROR\] (\S+) (?:-- )?Time elapsed.*<<< (?:FAILURE|ERROR)!",  # maven
    r"(\S+ > .+) FAILED",  # gradle
    r"Failed (\S.*) \[[^\]]*s\]",  # dotnet
    r"\d+ - (.+) \((?:Failed|Timeout|SEGFAULT)\)",  # ctest
)
_FAILURE = re.compile("|".join(_PATTERNS))
_LONGEST_LINE, _LONGEST_NAME, _MOST = 1000, 160, 20


def failing_tests(output: str) -> tuple[str, ...]:
    matches = (_FAILURE.fullmatch(line[:_LONGEST_LINE].strip()) for line in output.split("\n"))
    names = (found[found.lastindex or 0][:_LONGEST_NAME] for found in matches if found)
    return tuple(dict.fromkeys(names))[:_MOST]
