"""A rank or a task never runs beside an earlier try of itself, and a tree outlives its parents."""

import os
import signal
from contextlib import nullcontext

import pytest

from tests.farm.farming import farm_on, task_file
from tests.harness.marks import attempts_of, install_mark, let_finish, overlap_s
from tests.harness.processes import wait_until
from tests.run.launching import run_on, shell

pytestmark = pytest.mark.waits

# The marks come from a child of the rank, which no signal to the rank alone would reach.
RANK = shell("./mark rank$MUSTER_RANK; true")


@pytest.fixture(autouse=True)
def mark(in_own_folder):
    install_mark()


def break_host(hosts, host, fault):
    if fault.endswith("shepherd"):
        shepherd, = hosts.pids(host, "muster-shepherd")
        os.kill(shepherd, signal.SIGKILL if fault == "killed shepherd" else signal.SIGSTOP)
        return hosts.parted([host]) if fault.startswith("cut off") else nullcontext()
    return hosts.dropping(*[[host], ["head"]][::1 if fault == "outgoing" else -1])


FAULTS = ["outgoing", "incoming", "killed shepherd", "stopped shepherd",
          "cut off with a stopped shepherd"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_restarted_rank(make_hosts, fault):
    hosts = make_hosts(3)
    job = run_on(hosts, "n[1-3]:1", "--spares", 1, "--restarts", 1, "--lost-after", "2s", *RANK)
    wait_until(lambda: attempts_of("rank1"))
    with break_host(hosts, "n2", fault):
        wait_until(lambda: len(attempts_of("rank1")) == 2)
        hosts.await_clean("n2")
        let_finish("rank0")
        let_finish("rank1")
        job.check()
    assert overlap_s("rank0") == overlap_s("rank1") == 0


@pytest.mark.parametrize("fault", FAULTS)
def test_a_farms_task(make_hosts, fault):
    hosts = make_hosts(2)
    job = farm_on(hosts, "n[1-2]:1", "--lost-after", "2s", task_file("./mark task; true"))
    host = wait_until(lambda: attempts_of("task"))[0].host
    with break_host(hosts, host, fault):
        wait_until(lambda: len(attempts_of("task")) == 2)
        let_finish("task")
        job.check()
    assert overlap_s("task") == 0


# Rank 0's host is a parent, and so is that of one of its children.
COUNTING = shell('[ $MUSTER_RANK = 0 ] && exit; i=0; until [ -e end ]; do '
                 'echo $MUSTER_RANK $((i += 1)); [ $((i % 50)) = 0 ] && sleep .01; done; '
                 'echo $MUSTER_RANK last $i')


@pytest.mark.parametrize("fault", ["crash", "silence", "stopped shepherd"])
def test_the_children_of_a_finished_parent_get_another_and_lose_no_line(make_hosts, folder, fault):
    hosts = make_hosts(8)
    job = run_on(hosts, "n[1-8]:1", "--fan-out", 2, "--lost-after", "2s", *COUNTING)
    for rank in range(1, 8):
        job.await_output(f"\n{rank} 100\n")
    assert hosts.start("ss", "-Htn", "state", "established", on="n1").check().out.count("\n") > 1
    with (hosts.parted(["n1"]) if fault == "silence"
          else nullcontext(hosts.crash("n1")) if fault == "crash"
          else break_host(hosts, "n1", fault)):
        job.await_output("n1 was lost after its ranks had ended")
        (folder / "end").touch()
        job.check()
    for rank in range(1, 8):
        *counted, last = [line.split(" ", 1)[1] for line in job.out.splitlines()
                          if line.startswith(f"{rank} ")]
        assert counted == [str(i) for i in range(1, int(last.split()[1]) + 1)]


def test_ranks_below_a_lost_parent_stop_before_they_are_restarted(make_hosts):
    hosts = make_hosts(8)
    job = run_on(hosts, "n[1-8]:1", "-n", 4, "--spares", 4, "--fan-out", 2, "--restarts", 1,
                 "--lost-after", "2s", *RANK)
    units = [f"rank{rank}" for rank in range(4)]
    wait_until(lambda: all(map(attempts_of, units)))
    with hosts.parted(["n1", "n3", "n4"]):
        wait_until(lambda: all(len(attempts_of(unit)) == 2 for unit in units))
        for unit in units:
            let_finish(unit)
        job.check()
    assert [overlap_s(unit) for unit in units] == [0] * 4
