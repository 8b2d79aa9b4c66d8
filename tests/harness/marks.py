"""Work that writes time-stamped marks, and what those alone say of its attempts."""

import re
from dataclasses import dataclass
from pathlib import Path

from tests.harness.jobs import write_script

# mark UNIT TICKS: writes to marks/UNIT twenty times a second, or until marks/UNIT.go appears. It
# starts no process, so that it can be frozen or killed only between two marks.
MARK = r"""#!/bin/bash
unit=marks/$1 token=$$.$RANDOM
exec 9<> <(:)
say() { echo "$token $HOSTNAME $EPOCHREALTIME $1" >>"$unit"; }
say "start:$MUSTER_JOB_TASKS_BY_NODE"
for ((i = 0; i < ${2:-1000000}; i++)); do
  [[ -e $unit.go ]] && break
  read -r -t 0.05 -u 9
  say tick
done
say done
"""


@dataclass
class Attempt:
    host: str
    first: float
    last: float
    nodes: list[str]  # Its job's, if it is in one.
    is_done: bool = False


def install_mark() -> Path:
    """In the working directory."""
    Path("marks").mkdir()
    return write_script("mark", MARK)


def let_finish(unit: str) -> None:
    Path(f"marks/{unit}.go").touch()


def attempts_of(unit: str) -> list[Attempt]:
    """In the order in which they began."""
    found: dict[str, Attempt] = {}
    path = Path("marks", unit)
    for line in path.read_text().split("\n")[:-1] if path.exists() else []:
        token, host, stamp, word = line.split()
        attempt = found.setdefault(
            token, Attempt(host, float(stamp), float(stamp), re.findall(r"n\d+", word)))
        attempt.last = float(stamp)
        attempt.is_done = word == "done"
    return sorted(found.values(), key=lambda attempt: attempt.first)


def overlap_s(unit: str) -> float:
    """For how long an attempt went on after a later one had begun."""
    attempts = attempts_of(unit)
    return max([0.0] + [one.last - later.first for one, later in zip(attempts, attempts[1:])])
