"""Starting the programs under test, and waiting for conditions."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence, TypeVar, Union

ROOT = Path(__file__).resolve().parents[2]
BUILT = Path(os.environ.get("MUSTER_BIN", ROOT / "build/bin"))
PATIENCE_S = 120  # Only a failing test waits this long, so it can suit a loaded machine.

Word = Union[str, int, Path]
Value = TypeVar("Value")


def wait_until(condition: Callable[[], Optional[Value]], limit_s: float = PATIENCE_S,
               pause_s: float = 0.02) -> Value:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + limit_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not come true in {limit_s} s")
        time.sleep(pause_s)
    return value


def state_of(pid: int) -> str:
    """The kernel's letter for a process, or "" if it has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][:1]
    except OSError:
        return ""
    return "" if state == "Z" else state


def name_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


def memory_kib(pid: int, field: str) -> int:
    """`field` is VmRSS for what it has now, or VmHWM for the most that it has had."""
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


class Process:
    """A started command. Its output goes to files, so it can be read at any time."""

    def __init__(self, command: Sequence[Word], env: Optional[Mapping[str, Word]] = None,
                 **options: Any) -> None:
        """`env` is added to our own. `options` are those of subprocess.Popen."""
        self._stdout = tempfile.TemporaryFile("a+b")
        self._stderr = tempfile.TemporaryFile("a+b")
        streams: dict[str, Any] = {
            "stdin": subprocess.DEVNULL, "stdout": self._stdout, "stderr": self._stderr}
        variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        self.popen: subprocess.Popen[bytes] = subprocess.Popen(
            [str(word) for word in command], env=variables, **{**streams, **options})
        self.pid = self.popen.pid

    @property
    def raw_out(self) -> bytes:
        return self._read(self._stdout.fileno())

    @property
    def out(self) -> str:
        return self.raw_out.decode(errors="replace")

    @property
    def err(self) -> str:
        return self._read(self._stderr.fileno()).decode(errors="replace")

    @property
    def lines(self) -> list[str]:
        """Those of stdout, sorted, since ranks print in any order."""
        return sorted(self.out.splitlines())

    @property
    def code(self) -> Optional[int]:
        return self.popen.poll()

    def wait(self, limit_s: float = PATIENCE_S) -> "Process":
        try:
            self.popen.wait(limit_s)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            raise TimeoutError(f"{self} did not end in {limit_s} s") from None
        return self

    def check(self, limit_s: float = PATIENCE_S) -> "Process":
        """Waits, and insists on success."""
        assert self.wait(limit_s).code == 0, self
        return self

    def await_output(self, text: str, times: int = 1) -> "Process":
        def has_come() -> bool:
            has_ended = self.code is not None
            found = (self.out + self.err).count(text) >= times
            assert found or not has_ended, f"{self} never printed {text!r}"
            return found
        wait_until(has_come)
        return self

    def __repr__(self) -> str:
        return (f"{self.popen.args!r} (status {self.code})\n"
                f"stdout: {self.out[-2000:]}\nstderr: {self.err[-4000:]}")

    @staticmethod
    def _read(fd: int) -> bytes:
        return os.pread(fd, os.fstat(fd).st_size, 0)
