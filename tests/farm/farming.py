"""What the tests of `muster farm` share."""

from collections import Counter
from pathlib import Path

from tests.harness.jobs import report
from tests.harness.processes import Process

OPTIONS = ["--journal", "journal", "--report", "report.json"]


def farm(*arguments, **options):
    return Process(["muster", "farm", *OPTIONS, *arguments], **options)


def farm_on(hosts, names, *arguments, **options):
    return hosts.start("muster", "farm", "--rsh", hosts.ssh, "--hosts", names, *OPTIONS, *arguments,
                       **options)


def task_file(*lines):
    Path("tasks").write_text("".join(f"{line}\n" for line in lines))
    return "tasks"


def failures():
    return {group["tasks"]: group["cause"] for group in report()["failures"]}


def lines_of(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def runs():
    """How often each line has been added to the file `ran`."""
    return Counter(lines_of("ran"))


def recorded():
    """The host of each task that the journal has as done, read as docs/farm.md describes."""
    text = Path("journal").read_text() if Path("journal").exists() else ""
    records = [line.split("\t") for line in text.split("\n")[:-1]]
    return {int(fields[3]): fields[5] for fields in records if fields[1] == "done"}
