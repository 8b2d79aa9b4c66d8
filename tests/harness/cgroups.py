"""A memory cgroup of the test's own."""

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from tests.harness.processes import wait_until


@contextmanager
def memory_cgroup(limit_bytes: int) -> Iterator[Callable[[], object]]:
    """Gives a function by which a process enters the group, which lies below ours."""
    ours = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in ours:
        parent = Path("/sys/fs/cgroup/memory" + ours["memory"])
        limits = {"memory.limit_in_bytes": limit_bytes, "memory.swappiness": 0}
    else:
        parent = Path("/sys/fs/cgroup" + ours[""])
        (parent / "cgroup.subtree_control").write_text("+memory")
        limits = {"memory.max": limit_bytes, "memory.swap.max": 0}
    group = parent / f"muster-test.{os.getpid()}"
    group.mkdir()
    try:
        for name, value in limits.items():
            (group / name).write_text(str(value))
        yield lambda: (group / "cgroup.procs").write_text("0")
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
