"""Two controllers on one queue."""

import os
import signal

import pytest

from tests.harness.marks import attempts_of, install_mark, let_finish
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits

SUBMITTER = """
for n in $(seq 100000); do
  [ -e enough ] && exit
  until muster submit --hold --token "$1$n" --wrap true; do :; done
done
"""


@pytest.fixture
def cluster(make_cluster):
    install_mark()
    made = make_cluster(4, ("--cpus", 4, "--standby", "n4"), ["n1", "n2", "n3"],
                        lost_after='"2s"', requeue_after='"2s"', admin_hosts='"n1"')
    made.start_standby()
    return made


def turns(cluster, host="n1"):
    return [event["nodes"] for event in cluster.ask("events", on=host)
            if event["text"] == "it is the active controller"]


def test_it_takes_over_from_a_dead_host_which_then_returns_as_the_standby(cluster):
    job = cluster.submit("./mark job")
    wait_until(lambda: attempts_of("job"))
    waiter = cluster.start("muster", "wait", job, on="n2")
    with cluster.hosts.parted(["head"]):
        cluster.hosts.crash("head")
        later = cluster.ask("submit", "--wrap", "true", on="n1")["id"]
        cluster.muster("wait", later, on="n4").check()
    cluster.revive("head").await_output("standing by for the controller on n4")
    cluster.daemons["head-agent"] = cluster.start("musterd", "agent")
    assert cluster.submit("true") == later + 1
    cluster.muster("drain", "n3", "--reason", "root on either host is an administrator").check()
    let_finish("job")
    waiter.check()
    assert len(attempts_of("job")) == 1 and "frozen" not in cluster.history(job)

    cluster.muster("cluster", "stop").check()
    wait_until(lambda: len(turns(cluster)) == 3)


def test_a_controller_that_stood_still_is_never_a_second_writer(cluster, folder):
    submitters = [cluster.start("sh", "-c", SUBMITTER, "sh", host, on=host,
                                env={"MUSTER_PATIENCE": "0"}) for host in ("head", "n4", "n1")]
    for turn, (old, new) in enumerate([("head", "standby"), ("standby", "head")] * 2):
        count = len(submitters[2].lines)
        submitters[2].await_output("\n", count + 20)
        os.kill(cluster.daemons[old].pid, signal.SIGSTOP)
        cluster.daemons[new].await_output("has started", turn // 2 + 1 + (new == "head"))
        os.kill(cluster.daemons[old].pid, signal.SIGCONT)
        cluster.daemons[old].await_output("the other controller has taken over", turn // 2 + 1)
    (folder / "enough").touch()
    acknowledged = sorted(int(line) for each in submitters for line in each.check().lines)
    assert acknowledged == sorted(job["id"] for job in cluster.ask("jobs"))


def test_a_controller_that_loses_only_the_network_yields(cluster):
    job = cluster.submit("./mark job")
    wait_until(lambda: attempts_of("job"))
    with cluster.hosts.parted(["head"]):
        cluster.muster("wait", cluster.ask("submit", "--wrap", "true", on="n1")["id"],
                       on="n1").check()
        assert "yields to the other" in cluster.daemons["head"].err
    let_finish("job")
    assert (cluster.finish(job)["restarts"], len(attempts_of("job"))) == (0, 1)


def test_a_standby_without_the_shared_folder_makes_no_queue_of_its_own(cluster):
    cluster.kill("standby")
    queue = cluster.folder / "state/head"
    cluster.start("mount", "-t", "tmpfs", "tmpfs", queue, on="n4").check()
    cluster.start("musterd", "controller", on="n4").await_output("both controllers must share")
    assert cluster.start("ls", queue, on="n4").check().out == ""
