"""How many files this process may have open."""

import contextlib
import sys

if sys.platform == "win32":

    def allow_open_files(wanted: int) -> int:
        # The C runtime's table of descriptors has a fixed size.
        return min(wanted, 8192)

else:
    import resource

    def allow_open_files(wanted: int) -> int:
        """Raise the soft limit towards `wanted`, which takes no privilege. Returns how many of them are allowed."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft == resource.RLIM_INFINITY or soft >= wanted:
            return wanted
        with contextlib.suppress(ValueError, OSError):
            raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
            return raised
        return soft
