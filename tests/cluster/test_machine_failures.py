"""Jobs whose launches the machines fail, whatever their scripts then do."""

import pytest

from tests.harness.jobs import GATED, write_program
from tests.harness.processes import wait_until
from tests.harness.training import MEET, met

pytestmark = pytest.mark.waits

SHORT = {"lost_after": '"2s"', "requeue_after": '"2s"'}
RANKS = f"sh -c '{GATED}'"


@pytest.mark.parametrize("launcher", ["mpirun", "srun", "mpirun.openmpi --allow-run-as-root"])
def test_a_script_that_hides_a_lost_node_is_requeued_without_it(make_cluster, folder, launcher):
    cluster = make_cluster(3, **SHORT)
    if "openmpi" in launcher:
        launcher += " --host n1,n$((MUSTER_JOB_RESTARTS + 2))"
    job = cluster.submit(f"{launcher} {RANKS}; echo finished", "-N", 2, "-n", 2)
    dependent = cluster.submit("true", "--after", job)
    cluster.await_output(job, "began", 2)
    cluster.hosts.crash("n2")
    cluster.await_output(job, "began", 4)
    assert cluster.job(dependent)["state"] == "pending"
    (folder / "go").touch()
    record = cluster.finish(job)
    assert (record["state"], record["restarts"], record["nodes"]) == ("completed", 1, ["n1", "n3"])


def test_one_that_may_not_be_requeued_fails_and_its_dependents_do_not_run(make_cluster):
    cluster = make_cluster(3, **SHORT)
    job = cluster.submit(f"mpirun {RANKS}; echo finished", "-N", 2, "--no-requeue")
    dependent = cluster.submit("true", "--after", job)
    cluster.await_output(job, "began", 2)
    cluster.hosts.crash("n2")
    assert cluster.muster("wait", job).code == 75
    assert "finished" in cluster.muster("logs", job).out
    assert cluster.ask("why", job)["cause"] == "node-failure"
    assert cluster.finish(dependent)["state"] == "cancelled"


def test_two_nodes_that_lose_only_each_other_do_not_get_the_job_again(make_cluster, folder):
    cluster = make_cluster(3, **SHORT)
    job = cluster.submit(f"muster run --lost-after 2s {RANKS}", "-N", 2)
    cluster.await_output(job, "began", 2)
    with cluster.hosts.parted(["n1"], ["n2"]):
        cluster.await_output(job, "began", 4)
        (folder / "go").touch()
        record = cluster.finish(job)
    assert (record["state"], record["nodes"]) == ("completed", ["n1", "n3"])
    assert "the machines failed it: n2, which ran rank 1, was lost" in cluster.history(job)


@pytest.mark.parametrize("command, times", [
    (f"muster run -n 2 --spares 1 --restarts 1 --lost-after 2s {RANKS}", 4),
    (f"muster farm --lost-after 2s --range 1-3 'touch on.$(hostname); {GATED}; : {{}}'", 0)])
def test_a_job_that_recovers_by_itself_is_left_alone(make_cluster, folder, command, times):
    cluster = make_cluster(3, **SHORT)
    job = cluster.submit(command, "-N", 3, "-n", 3)
    cluster.await_output(job, "began", 2) if times else wait_until((folder / "on.n2").exists)
    cluster.hosts.crash("n2")
    wait_until(lambda: "n2 was silent" in cluster.history(job))
    if times:
        cluster.await_output(job, "began", times)
    (folder / "go").touch()
    record = cluster.finish(job)
    assert (record["state"], record["restarts"]) == ("completed", 0)


def test_the_node_of_a_failed_gpu_is_checked_while_the_run_goes_on(make_cluster, folder):
    cluster = make_cluster(3, gpus="2")
    rank = write_program("rank", f"""
        [ $MUSTER_RESTART_COUNT = 1 ] && {" ".join(MEET)} && {{ {GATED}; exit; }}
        [ $RANK = 2 ] || exec sleep 1000
        echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered' >&2; exit 1""")
    job = cluster.submit(f"muster run --torch --spares 1 --restarts 1 {rank}", "-N", 3, "--gpus", 2)
    ranks = met(cluster.await_output(job, "began", 4))
    assert [(rank["host"], rank["LOCAL_RANK"], rank["CUDA_VISIBLE_DEVICES"]) for rank in ranks] == [
        (host, local_rank, "0,1") for host in ("n1", "n3") for local_rank in "01"]
    # The controller gathers entries about nodes, and logs them at its next tick.
    checked = wait_until(lambda: cluster.ask("events", "--topic", "launch"))
    assert [event["nodes"] for event in checked] == [["n2"]]
    (folder / "go").touch()
    assert cluster.finish(job)["state"] == "completed"


def test_a_program_that_fails_by_itself_is_not_requeued(make_cluster):
    cluster = make_cluster(2, **SHORT)
    record = cluster.finish(cluster.submit("mpirun sh -c 'exit 75'", "-N", 2))
    assert (record["state"], record["exit_code"], record["restarts"]) == ("failed", 75, 0)
