"""Follows a guide in docs/guides, as its reader would.

A block that comes after "Save this as `NAME`" is written to that file. In a console block, each
command is run, and must print every line that is shown after it. There "..." stands for any text,
and a number for any number. A command must succeed unless it is shown to print a verdict.
One that only looks at the cluster is repeated until it shows that.
"""

import re
from functools import partial
from pathlib import Path

from tests.harness.processes import ROOT, wait_until

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.M | re.S)
PROMPT = re.compile(r"^([a-z]\w*)?[$#] (.*)\n", re.M)
LOOKS = ("muster stacks", "muster nodes", "muster events")


def pattern_of(shown):
    special = {"...": ".*", " ": r"\s+", "0": r"\d+"}
    plain = re.sub(r"\d+", "0", " ".join(shown.split()))
    return r"^\s*" + "".join(special.get(part) or re.escape(part)
                             for part in re.split(r"(\.\.\.| |0)", plain))


def prints(process, shown):
    process.wait()
    return (process.code == 0 or shown.startswith("muster: ")) and all(
        re.search(pattern_of(line), process.out + process.err, re.M) for line in shown.splitlines())


def follow(name, start):
    """start(HOST, COMMAND) gives a Process. HOST is what the prompt names, or else None."""
    guide = (ROOT / "docs/guides" / name).read_text()
    exports, commands_run, prose_begins = "", 0, 0
    for block in BLOCK.finditer(guide):
        prose, prose_begins = guide[prose_begins:block.start()], block.end()
        if saved := re.search(r"Save\sthis\sas\s`(.+?)`", prose):
            Path(saved[1]).write_text(block[2])
        if block[1] != "console":
            continue
        parts = PROMPT.split(block[2])[1:]
        for host, command, shown in zip(parts[::3], parts[1::3], parts[2::3]):
            run = partial(start, host, ["bash", "-c", exports + command])
            if command.startswith(LOOKS):
                wait_until(lambda: prints(run(), shown))
            else:
                assert prints(done := run(), shown), (shown, done)
            exports += command + "\n" if command.startswith("export ") else ""
            commands_run += 1
    assert commands_run > 0
