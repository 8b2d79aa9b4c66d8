"""Hosts that fail while the ranks run."""

import os
import signal
from pathlib import Path

from tests.harness.jobs import report
from tests.run.launching import SAY_PLACE, culprit, run_on, shell

UNTIL_END = f"{SAY_PLACE}; until [ -e end ]; do sleep .1; done"


def start_on_eight(hosts, built, *options):
    fault = built("fault", "openmpi4")
    return run_on(hosts, "n[1-8]:1", *options, fault, "sleep", 0,
                  env={"FAULT_SECONDS": 1000}).await_output("pid", 8)


def test_a_hosts_processes_are_killed(make_hosts, built):
    hosts = make_hosts(8)
    job = start_on_eight(hosts, built)
    hosts.crash("n4")
    assert job.wait().code == 75
    assert culprit() == ("node-failure", None, "n4")
    hosts.await_clean(*set(hosts.names) - {"n4"})


def test_a_host_falls_silent_and_ends_its_own_ranks(make_hosts, built):
    hosts = make_hosts(8)
    job = start_on_eight(hosts, built, "--lost-after", "3s")
    hosts.cut("n4")
    assert job.wait().code == 75
    assert culprit() == ("node-failure", None, "n4")
    assert "n4, which ran rank 3, was lost: it has been silent for 3s" in job.err
    hosts.await_clean()


def test_an_interrupted_job_says_which_silent_host_it_waits_for(make_hosts):
    hosts = make_hosts(2)
    job = run_on(hosts, "n[1-2]:1", "--lost-after", "25s", *shell(UNTIL_END)).await_output("pid", 2)
    hosts.cut("n2")
    job.popen.send_signal(signal.SIGINT)
    job.await_output("waiting for the ranks on n2 to end")
    hosts.mend("n2")
    assert job.wait().code == 130


def test_the_loss_of_a_parent_is_not_blamed_on_its_children(make_hosts):
    hosts = make_hosts(6)
    job = run_on(hosts, "n[1-6]:1", "--fan-out", 2, *shell(UNTIL_END)).await_output("pid", 6)
    hosts.crash("n1")
    assert job.wait().code == 75
    assert culprit() == ("node-failure", None, "n1")
    hosts.await_clean(*hosts.names[1:])


def test_a_job_that_is_frozen_for_longer_than_lost_after_carries_on(make_hosts):
    hosts = make_hosts(3)
    job = run_on(hosts, "n[1-2]:1", "--lost-after", "2s", *shell(UNTIL_END)).await_output("pid", 2)
    frozen = [job.pid, *hosts.pids("n1", "muster-shepherd"), *hosts.pids("n2", "muster-shepherd")]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    # A host that is really lost, under a longer limit, measures the time out.
    other = run_on(hosts, "n3:1", "--lost-after", "5s", *shell(UNTIL_END)).await_output("pid")
    hosts.cut("n3")
    assert other.wait().code == 75
    for pid in frozen:
        os.kill(pid, signal.SIGCONT)
    Path("end").touch()
    job.check()


def test_a_restart_resumes_without_the_lost_host(make_hosts):
    hosts = make_hosts(3)
    script = 'echo "try $MUSTER_RESTART_COUNT on $(hostname)"; [ $MUSTER_RESTART_COUNT = 1 ] || ' \
             "exec sleep 1000"
    job = run_on(hosts, "n[1-3]:1", "--spares", 1, "--restarts", 2, "--lost-after", "3s",
                 *shell(script)).await_output("try 0", 2)
    hosts.crash("n2")
    assert job.check().lines == ["try 0 on n1", "try 0 on n2", "try 1 on n1", "try 1 on n3"]
    assert (report()["restarts"], report()["replaced_hosts"]) == (1, ["n2"])


def test_the_programs_own_failure_is_never_restarted(hosts):
    job = run_on(hosts, "n[1-2]:1", "-n", 1, "--restarts", 3, *shell("echo ran; exit 75")).wait()
    assert (job.code, job.out, report()["restarts"]) == (75, "ran\n", 0)
