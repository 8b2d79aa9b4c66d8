"""The Tab key, in real shells on a terminal, with the scripts where they are installed."""

import os
import pty
import select
import shlex
import termios
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness.processes import Process, wait_until

# How each is started, and what docs/install.md has its user put in their start-up file.
SHELLS = {
    "bash": ("bash --norc", "source {0}/share/bash-completion/completions/muster"),
    "zsh": ("zsh -f", "bindkey -e; fpath+=({0}/share/zsh/site-functions); "
                      "autoload -U compinit; compinit -u -D"),
    "fish": ("fish --no-config", "source {0}/share/fish/vendor_completions.d/muster.fish"),
}

COMPLETED = {
    "muster subm": "muster submit",
    "muster cluster rel": "muster cluster reload",
    "muster help stac": "muster help stacks",
    "muster run -H a:4 --spa": "muster run -H a:4 --spares",
    "muster submit --dialect sl": "muster submit --dialect slurm",
    "muster submit --dialect=p": "muster submit --dialect=pbs",
    "muster why --json my": "muster why --json my job.log",
    "muster run --report=res": "muster run --report=results",
    "muster run --wdir r": "muster run --wdir results",
    "muster run -n 2 ./sol": "muster run -n 2 ./solver",
    "muster run musterd ring.": "muster run musterd ring.txt",
    "muster run -n r": "muster run -n r",
    "musterd cont": "musterd controller",
}


class Terminal:
    def __init__(self, command):
        self.ours, theirs = pty.openpty()
        self.shell = Process(["setsid", "--ctty", *command.split()],
                             {"TERM": "xterm", "HOME": Path.cwd()},
                             stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)

    def enter(self, keys, result):
        """Types the line once the shell edits lines, and waits until it has written `result`."""
        shown = bytearray()

        def read():
            while select.select([self.ours], [], [], 0)[0]:
                shown.extend(os.read(self.ours, 4096))
            return True

        wait_until(lambda: read() and not termios.tcgetattr(self.ours)[3] & termios.ICANON)
        os.write(self.ours, keys.encode() + b"\r")
        wait_until(lambda: read() and result.exists() and result.read_text().endswith("\n"))
        return result.read_text()

    def close(self):
        self.shell.popen.kill()
        self.shell.wait()
        os.close(self.ours)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, prefix, folder):
    Path("results").mkdir()
    for name in ["my job.log", "solver", "ring.txt"]:
        Path(name).touch(0o755)
    command, set_up = SHELLS[shell]
    with closing(Terminal(command)) as terminal:
        terminal.enter(f"{set_up.format(shlex.quote(str(prefix)))}; echo >0", Path("0"))
        for number, (typed, completed) in enumerate(COMPLETED.items(), 1):
            # After the Tab, echo is put at the line's start, so that it is only printed.
            line = terminal.enter(f"{typed}\t\x01echo >{number} ", Path(str(number)))
            assert line.rstrip("/\n") == completed
