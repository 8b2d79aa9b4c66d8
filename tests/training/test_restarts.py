"""Real DDP runs on three hosts and a spare, which must end as if nothing had happened."""

import re

import pytest

from tests.harness.jobs import report
from tests.harness.processes import Process
from tests.harness.training import PYTHON, TRAIN
from tests.run.launching import culprit, run_here, run_on


def train(hosts, *options, fault=()):
    return run_on(hosts, "n[1-4]:1", "--torch", "--spares", 1, "--restarts", 1, *options,
                  PYTHON, TRAIN, *fault)


def weights_of(job):
    return re.search(r"^weights (\w+)", job.check(600).out, re.M)[1]


def hosts_of_last_try(job):
    return [host for _, host in sorted(re.findall(r"^rank (\d) on (\w+)", job.out, re.M)[3:])]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return weights_of(Process(["muster", "run", "--torch", "-n", 3, PYTHON, TRAIN],
                              cwd=tmp_path_factory.mktemp("undisturbed")))


@pytest.mark.parametrize("lost, is_silent", [("n2", False), ("n1", False), ("n1", True)])
def test_a_run_that_loses_a_host_resumes_on_the_spare(make_hosts, undisturbed, lost, is_silent):
    hosts = make_hosts(4)
    job = train(hosts, "--lost-after", "5s", fault=["--fault", "wait"])
    job.await_output("waiting for a fault")
    if is_silent:
        hosts.cut(lost)
    hosts.crash(lost)
    assert weights_of(job) == undisturbed
    assert "3 ranks start after step 20" in job.out
    assert hosts_of_last_try(job) == [host for host in hosts.names if host != lost]
    assert (report()["restarts"], report()["replaced_hosts"]) == (1, [lost])


def test_a_run_that_hangs_in_one_rank_resumes_on_the_spare(make_hosts, undisturbed):
    job = train(make_hosts(4), "--restart-on-hang", "--hang-after", "10s",
                fault=["--fault", "hang"])
    assert weights_of(job) == undisturbed
    assert "3 ranks start after step 20" in job.out
    assert hosts_of_last_try(job) == ["n1", "n3", "n4"]
    line = TRAIN.read_text().splitlines().index("        time.sleep(10_000)") + 1
    verdict = f"for rank 1 on n2, which is idle in load_batch at train.py:{line}"
    assert verdict in job.err and verdict in report()["replaced_because"]["n2"]


def test_a_failed_gpu_is_told_from_the_ranks_that_lost_it(make_hosts, undisturbed):
    job = train(make_hosts(4), fault=["--fault", "gpu"])
    assert weights_of(job) == undisturbed
    assert hosts_of_last_try(job) == ["n1", "n3", "n4"]


def test_with_shrink_and_no_spare_it_goes_on_with_fewer_hosts(make_hosts):
    hosts = make_hosts(3)
    job = run_on(hosts, "n[1-3]:1", "--torch", "--shrink", "--restarts", 1, PYTHON, TRAIN,
                 "--fault", "wait").await_output("waiting for a fault")
    hosts.crash("n2")
    assert "2 ranks start after step 20" in job.check(600).out and "step 40" in job.out


def test_an_exception_is_never_retried(make_hosts):
    job = train(make_hosts(4), "--restart-on-hang", fault=["--fault", "raise"]).wait(600)
    assert (job.code, report()["restarts"], culprit()[1:]) == (1, 0, (1, "n2"))
    assert report()["summary"].endswith("ValueError: batch 25 has no labels")


def test_hosts_whose_names_resolve_to_loopback_can_train(make_hosts, undisturbed):
    hosts = make_hosts(2)
    (hosts.folder / "hosts").write_text("127.0.0.1 localhost\n127.0.1.1 head n1 n2\n")
    assert weights_of(run_on(hosts, "head:1,n[1-2]:1", "--torch", PYTHON, TRAIN)) == undisturbed


def test_without_the_option_the_verdict_names_it():
    assert run_here("-n", 2, PYTHON, TRAIN).wait(600).code == 1
    assert "muster run --torch" in report()["advice"]
