"""What a process's cgroups say, and a memory cgroup of the test's own."""

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from tests.harness.processes import wait_until


def cgroups_of(pid: object) -> dict[str, str]:
    """The path for each controller of version 1, and under "" that of version 2."""
    return dict(line.split(":", 2)[1:] for line in Path(f"/proc/{pid}/cgroup").read_text().split())


def is_frozen(pid: int) -> bool:
    groups = cgroups_of(pid)
    if "freezer" in groups:
        state = Path(f"/sys/fs/cgroup/freezer{groups['freezer']}/freezer.state")
        return state.exists() and state.read_text() == "FROZEN\n"
    return "frozen 1" in Path(f"/sys/fs/cgroup{groups['']}/cgroup.events").read_text()


@contextmanager
def memory_cgroup(limit_bytes: int) -> Iterator[Callable[[], object]]:
    """Gives a function by which a process enters the group, which lies below ours."""
    ours = cgroups_of("self")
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
