"""More hosts than there can be network namespaces. They need root."""

import subprocess
from collections import Counter
from pathlib import Path
from typing import Any, Iterable

from tests.harness.hosts import Hosts
from tests.harness.processes import ROOT, Process, Word, wait_until


class Crowd:
    """A context in which any name is a host, on the network of a namespace host called head.
    tests/programs/crowd.c says what such a host has. `folder` must not be under /tmp."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hosts = Hosts(0)
        self.program = self.build("crowd")
        self.rsh = f"{self.program} {folder}"

    def __enter__(self) -> "Crowd":
        self.hosts.__enter__()
        self._server = self.hosts.start(self.program, "serve", self.folder).await_output("serving")
        return self

    def __exit__(self, *_: object) -> None:
        self.hosts.__exit__()
        self._server.wait()

    def build(self, name: str) -> Path:
        """Static, so that thousands start quickly."""
        program = self.folder / name
        subprocess.run(["cc", "-O2", "-static", ROOT / f"tests/programs/{name}.c", "-o", program],
                       check=True)
        return program

    def silence(self, hosts: Iterable[str]) -> None:
        """These hosts and no others stop answering."""
        for mark in self.folder.glob("*.dead"):
            mark.unlink()
        for host in hosts:
            (self.folder / f"{host}.dead").touch()

    def take_callers(self) -> Counter[str]:
        """How many calls each host has made since this was last asked."""
        record = self.folder / "callers"
        callers = Counter(record.read_text().split())
        record.unlink()
        return callers

    def await_empty(self) -> None:
        """Until no process is left on any host."""
        wait_until(lambda: self.hosts.pids("head") == [self._server.pid])

    def run(self, muster: Word, *arguments: Word, **how: Any) -> Process:
        return self.hosts.start(muster, "run", "--rsh", self.rsh, *arguments, **how)
