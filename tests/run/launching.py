"""What the tests of `muster run` share."""

import json
import re
from pathlib import Path

from tests.harness.processes import Process

NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
REPORT = ["--report", "report.json"]


def run_here(*arguments, **options):
    return Process(["muster", "run", *REPORT, *arguments], **options)


def run_on(hosts, names, *arguments, command="run", **options):
    return hosts.start("muster", command, "--rsh", hosts.ssh, "--hosts", names, *REPORT, *arguments,
                       **options)


def report():
    return json.loads(Path("report.json").read_text())


def culprit():
    verdict = report()
    return verdict["cause"], verdict["rank"], verdict["host"]


def placement(text):
    """The host of each rank, from lines like ring's. Each rank must have run exactly once."""
    found = [(int(rank), int(size), host)
             for rank, size, host in re.findall(r"^rank (\d+) of (\d+) on (\S+)", text, re.M)]
    expected = [(rank, len(found)) for rank in range(len(found))]
    assert sorted(entry[:2] for entry in found) == expected, text
    return [host for _, _, host in sorted(found)]


def shell(script):
    return ["sh", "-c", script]


SAY_PLACE = 'echo "rank $MUSTER_RANK of $MUSTER_SIZE on $(hostname) pid $$"'


def write_script(name, text):
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path
