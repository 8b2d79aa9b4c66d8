"""Clusters made of namespaces, and a real Slurm on them. Both need root."""

import itertools
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping, Optional, Sequence

from tests.harness.jobs import write_program
from tests.harness.processes import ROOT, Process, Word, name_of, state_of, wait_until

TESTBED = ROOT / "tests/testbed/testbed"
SLURM_TESTBED = ROOT / "tests/testbed/slurm-testbed"
PBS_STAND_IN = ROOT / "tests/testbed/pbs_stand_in.py"
QUICK_SCHEDULING = "SchedulerParameters=batch_sched_delay=0,sched_interval=1"

_serials = itertools.count()


class Hosts:
    """A context with the hosts head and n1 to n`count`, which share all files but /dev/shm."""

    def __init__(self, count: int) -> None:
        self.name = f"t{os.getpid()}x{next(_serials)}"
        self.names = [f"n{i}" for i in range(1, count + 1)]
        self.folder = Path("/run/testbed") / self.name
        self.ssh = self.folder / "ssh"  # A stand-in, which enters the host's namespaces.
        self.env: dict[str, Word] = {"TESTBED": self.name}

    def __enter__(self) -> "Hosts":
        self._testbed("up", len(self.names))
        return self

    def __exit__(self, *_: object) -> None:
        self._testbed("down")

    def start(self, *command: Word, on: str = "head", env: Optional[Mapping[str, Word]] = None,
              **options: Any) -> Process:
        """The process's id is that of `command` itself."""
        return Process([TESTBED, "on", on, *command], {**self.env, **(env or {})}, **options)

    def cut(self, *hosts: str) -> None:
        """Drops all their packets."""
        for host in hosts:
            self._testbed("cut", host)

    def mend(self, *hosts: str) -> None:
        for host in hosts:
            self._testbed("mend", host)

    @contextmanager
    def dropping(self, senders: Sequence[str], receivers: Sequence[str],
                 percent: int = 100) -> Iterator[None]:
        """Loses packets on their way, in that direction only, and tells nobody."""
        table = f"drop{next(_serials)}"
        everyone = ["head", *self.names]
        sources = ", ".join(f"10.77.0.{everyone.index(host) + 1}" for host in senders)
        chance = f"numgen random mod 100 < {percent}" if percent < 100 else ""
        for host in receivers:
            self._nft(host, f"table ip {table} {{ chain in {{ type filter hook input priority 0; "
                            f"iif != lo ip saddr {{ {sources} }} {chance} drop; }}; }}")
        try:
            yield
        finally:
            for host in receivers:
                self._nft(host, f"delete table ip {table}")

    @contextmanager
    def parted(self, side: Sequence[str], other: Sequence[str] = ()) -> Iterator[None]:
        """Cuts `side` off from `other`, or else from all the rest."""
        other = other or [host for host in ["head", *self.names] if host not in side]
        with self.dropping(side, other), self.dropping(other, side):
            yield

    def crash(self, host: str) -> None:
        """Kills all its processes."""
        self._testbed("crash", host)

    def pids(self, host: str, name: Optional[str] = None) -> list[int]:
        listed = subprocess.run(["ip", "netns", "pids", f"{self.name}-{host}"], check=True,
                                capture_output=True, text=True).stdout.split()
        return [pid for pid in map(int, listed)
                if pid != self._anchor(host) and state_of(pid) and name in (None, name_of(pid))]

    def root_of(self, host: str) -> Path:
        """The file system as `host` sees it."""
        return Path(f"/proc/{self._anchor(host)}/root")

    def leftovers(self, *hosts: str) -> list[str]:
        """The processes and shared-memory files on these hosts, or else on all."""
        found = []
        for host in hosts or ["head", *self.names]:
            found += [f"{host}: process {name_of(pid)}" for pid in self.pids(host)]
            found += [f"{host}: {file}" for file in os.listdir(self.root_of(host) / "dev/shm")]
        return found

    def await_clean(self, *hosts: str) -> None:
        try:
            wait_until(lambda: not self.leftovers(*hosts), 60)
        except TimeoutError:
            raise AssertionError(f"left behind: {self.leftovers(*hosts)}") from None

    def _anchor(self, host: str) -> int:
        return int((self.folder / f"{host}.pid").read_text())

    def _nft(self, host: str, commands: str) -> None:
        subprocess.run(["ip", "netns", "exec", f"{self.name}-{host}", "nft", "-f", "-"],
                       input=commands + "\n", text=True, check=True)

    def _testbed(self, *arguments: Word) -> None:
        Process([TESTBED, *arguments], self.env).check(600)


class Slurm:
    """A context in which `hosts` run Slurm, with 8 CPUs each. Adds SLURM_CONF to `hosts.env`."""

    def __init__(self, hosts: Hosts, *settings: str) -> None:
        self.hosts = hosts
        self._settings = settings

    def __enter__(self) -> "Slurm":
        started = Process([SLURM_TESTBED, "up", *self._settings], self.hosts.env).check(180)
        self.hosts.env["SLURM_CONF"] = started.out.strip()
        return self

    def __exit__(self, *_: object) -> None:
        Process([SLURM_TESTBED, "down"], self.hosts.env).check()
        del self.hosts.env["SLURM_CONF"]

    def ask(self, *command: Word) -> str:
        return self.hosts.start(*command).check().out.strip()


def install_pbs_stand_in(hosts: Hosts, folder: Path) -> dict[str, Word]:
    """Puts its commands and its state in `folder`/pbs, and gives the variables that it needs."""
    spool = folder / "pbs"
    spool.mkdir()
    (spool / "ssh").symlink_to(hosts.ssh)
    for name in ["qsub", "qselect", "qdel", "qstat", "pbsdsh"]:
        write_program(spool / name, f'exec {sys.executable} {PBS_STAND_IN} {name} "$@"')
    return {"PBS_STAND_IN": spool, "PATH": f"{spool}:{os.environ['PATH']}", "HOME": folder}
