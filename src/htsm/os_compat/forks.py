"""Being told of a fork, on the systems that have one."""

import os
import sys
from collections.abc import Callable


def after_fork_in_child(function: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)


def around_fork(before: Callable[[], None], after_in_parent: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=before, after_in_parent=after_in_parent)
