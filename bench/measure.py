"""Timing contenders side by side, and holding the ratios against their targets."""

import math
import os
import select
import statistics
import time
from typing import Callable, Mapping

from tests.harness.processes import Process


def seconds_to_exit(start: Callable[[], Process], limit_s: float = 60) -> float:
    """A command that outlasts the limit is killed, and has taken for ever."""
    began = time.perf_counter()
    process = start()
    # Popen.wait with a limit polls, which would blur a time of milliseconds.
    handle = os.pidfd_open(process.pid)
    has_ended = select.select([handle], [], [], limit_s)[0]
    took = time.perf_counter() - began
    os.close(handle)
    if not has_ended:
        process.popen.kill()
        process.wait()
        return math.inf
    process.check()
    return took


def medians(contenders: Mapping[str, Callable[[], float]], runs: int) -> dict[str, float]:
    """They take turns, so that a change in the machine's load falls on all alike."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(runs)]
    return {name: statistics.median(each[name] for each in rounds) for name in contenders}


class Targets:
    """Prints a row for each target, and remembers whether any was missed. One is missed if Muster
    itself has hung, whatever the peer did."""

    def __init__(self) -> None:
        self.exit_code = 0

    def at_most(self, what: str, ours: float, theirs: float, ratio: float, unit: str) -> None:
        self._row(what, ours, theirs, f"<= {ratio}", math.inf > ours <= ratio * theirs, unit)

    def at_least(self, what: str, ours: float, theirs: float, ratio: float, unit: str) -> None:
        self._row(what, ours, theirs, f">= {ratio}", 0 < ours >= ratio * theirs, unit)

    def _row(self, what: str, ours: float, theirs: float, target: str, met: bool,
             unit: str) -> None:
        ratio = ours / theirs if theirs else math.inf
        print(f"{what:<46} {ours:>8.4g} against {theirs:>8.4g} {unit:<5} "
              f"ratio {ratio:5.2f}, target {target:<7} {'met' if met else 'MISSED'}",
              flush=True)
        self.exit_code |= not met
