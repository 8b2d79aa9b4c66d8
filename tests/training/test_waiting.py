"""Ranks that wait in gloo's collectives: who is named, and that work is never called a hang."""

import json
import socket
from pathlib import Path

import pytest

from tests.harness.cluster import Personal
from tests.harness.jobs import report, write_program
from tests.harness.processes import ROOT, Process, wait_until
from tests.harness.training import PYTHON, TORCHRUN
from tests.run.launching import await_hangs, culprit, run_here

STALL = ROOT / "tests/programs/stall.py"
# Importing PyTorch uses the CPU, so however long it takes it is no hang.
HANG_AFTER = ["--hang-after", "4s"]
UNDER_TORCHRUN = [TORCHRUN, "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3", STALL]


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def place(comment):
    lines = STALL.read_text().splitlines()
    return next(f"at stall.py:{number}" for number, line in enumerate(lines, 1)
                if line.endswith(f"# {comment}"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def ranks(count):
    return ["-n", count, write_program("rank", f"""export RANK=$MUSTER_RANK WORLD_SIZE=$MUSTER_SIZE
export MASTER_ADDR=127.0.0.1 MASTER_PORT={free_port()}
{PYTHON} {STALL} "$@" """)]


def assert_hang(where, how):
    assert culprit()[:2] == ("hang", 1), report()
    assert report()["summary"].endswith(f"which is idle in hold_up {place(how)}")
    assert [line["text"] for line in report()["evidence"]] == [
        f"ranks 0,2 are in the collective of {where}(), called from step {place(where)}"]


@pytest.mark.parametrize("where, how", [
    ("backward", "sleep"), ("all_reduce", "load"), ("barrier", "sleep")])
def test_the_rank_that_never_entered_is_named_with_its_line(where, how):
    run_here(*HANG_AFTER, *ranks(3), where, how).wait()
    assert_hang(where, how)


def test_under_torchrun_the_worker_is_named():
    run_here("-n", 1, *HANG_AFTER, *UNDER_TORCHRUN, "backward", "load").wait()
    assert_hang("backward", "load")


def test_workers_of_several_torchruns_go_by_their_own_ranks():
    launcher = write_program("launcher", f"""exec {TORCHRUN} --nnodes=2 --node-rank=$MUSTER_RANK \\
--nproc-per-node=$((2 - MUSTER_RANK)) --master-addr=127.0.0.1 --master-port={free_port()} \\
{STALL} backward sleep""")
    run_here("-n", 2, *HANG_AFTER, launcher).wait()
    assert_hang("backward", "sleep")


def test_the_line_of_a_worker_that_the_program_spawned_is_named():
    Path("spawn.py").write_text(f"""import os, sys, torch
sys.path.append("{STALL.parent}")
sys.dont_write_bytecode = True
import stall
def work(rank):
    os.environ.update(RANK=str(rank), WORLD_SIZE="2", MASTER_ADDR="127.0.0.1",
                      MASTER_PORT="{free_port()}")
    stall.main("backward", "sleep")
if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=2)
""")
    run_here("-n", 1, *HANG_AFTER, PYTHON, "spawn.py").wait()
    assert culprit()[0] == "hang" and f"idle in hold_up {place('sleep')}" in str(report())


def test_a_rank_that_spins_is_named_and_left_alone():
    job = run_here(*HANG_AFTER, *ranks(2), "backward", "spin").await_output("under way", 2)
    wait_until(lambda: place("spin") in job.err)
    assert "for rank 1 on" in job.err and "the job goes on" in job.err
    odd, rest = json.loads(Process(["muster", "stacks", "--json", job.pid]).check().out)
    assert odd["odd_one_out"] and odd["ranks"][0]["rank"] == 1
    assert place("backward") in str(rest["stack"])
    Path("end").touch()
    job.check()


@pytest.mark.parametrize("where, how", [
    ("backward", "nothing"), ("backward", "multiply"), ("barrier", "save")])
def test_silent_work_is_no_hang(where, how):
    job = run_here(*HANG_AFTER, *ranks(2), where, how).await_output("under way", 2)
    await_hangs(3, HANG_AFTER[1])
    Path("end").touch()
    job.check()


@pytest.mark.parametrize("how, bottleneck", [("load", "stuck"), ("spin", "slow-rank")])
def test_why_names_the_worker_that_a_batch_job_waits_for(folder, how, bottleneck):
    def undisturbed():
        found = cluster.ask("why", job)
        return None if "outside the job" in found["summary"] else found
    with Personal(folder) as cluster:
        job = cluster.submit(" ".join(map(str, [*UNDER_TORCHRUN, "backward", how])))
        cluster.await_output(job, "under way", 3)
        if how == "load":  # Starting the loader is work, so the rank is not yet stuck.
            cluster.await_output(job, "the loader has stalled")
        found = wait_until(undisturbed, 600)
        assert (found["bottleneck"], found["rank"]) == (bottleneck, 1), found
        assert place(how) in found["summary"]
        assert "ranks 0,2 are in the collective of backward()" in str(found["evidence"])
