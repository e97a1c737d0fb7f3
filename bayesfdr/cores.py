"""How many cores this process may use."""

import os


def available() -> int:
    """The cores within the process's CPU affinity, where the platform has one."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
