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


def await_hangs(count, limit="1s"):
    """Returns when so many jobs have been found hung, one after another."""
    for _ in range(count):
        hung = run_here("-n", 1, "--hang-after", limit, "--report", "/dev/null", "sleep", 1000)
        assert hung.wait().code == 124


def shell(script):
    return ["sh", "-c", script]


SAY_PLACE = 'echo "rank $MUSTER_RANK of $MUSTER_SIZE on $(hostname) pid $$"'
