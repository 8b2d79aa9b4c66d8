"""What the tests of `muster run` share."""

from tests.harness.jobs import report
from tests.harness.processes import Process

REPORT = ["--report", "report.json"]


def run_here(*arguments, **options):
    return Process(["muster", "run", *REPORT, *arguments], **options)


def run_on(hosts, names, *arguments, command="run", **options):
    return hosts.start("muster", command, "--rsh", hosts.ssh, "--hosts", names, *REPORT, *arguments,
                       **options)


def culprit():
    verdict = report()
    return verdict["cause"], verdict["rank"], verdict["host"]


def shell(script):
    return ["sh", "-c", script]


SAY_PLACE = 'echo "rank $MUSTER_RANK of $MUSTER_SIZE on $(hostname) pid $$"'
