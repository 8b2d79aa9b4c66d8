"""The short forms of bench/queue_chaos.py and bench/partitions.py."""

import json
from pathlib import Path

import pytest

from tests.harness import chaos, partition_chaos
from tests.harness.partition_check import Cluster, Fault, check, were_sound


def test_no_job_is_lost_doubled_or_misreported(make_cluster, users):
    cluster = make_cluster(4, lost_after='"2s"', off='["jobs"]')  # Most fail on purpose.
    assert chaos.run_chaos(cluster, users, jobs=200, kills=12, seed=1).faults == []
    cluster.await_state("idle", *cluster.names)


@pytest.mark.waits
def test_one_attempt_at_a_time_through_every_kind_of_fault(make_hosts, folder):
    with partition_chaos.make_cluster(make_hosts(7), folder, has_standby=True) as cluster:
        partition_chaos.run_chaos(cluster, faults=28, seed=1)
        requeues = cluster.events("requeue")
    broken = check()
    assert not broken, "\n".join([*broken, *requeues, Path("faults.json").read_text()])


ONCE = ["a n1 10 start", "a n1 11 done"]
AGAIN = ["a n1 10 start", "a n1 11 tick", "b n2 20 start", "b n2 21 done"]
CUT_OFF = [["n1", "head"], ["n1", "n2"]]


@pytest.mark.parametrize("marks, state, cuts, broken", [
    (ONCE, "completed", [], []),
    (AGAIN, "completed", CUT_OFF, []),
    (AGAIN + ["a n1 22 tick"], "completed", CUT_OFF, ["overlap"]),
    (AGAIN, "completed", CUT_OFF[:1], ["needless restart"]),
    (ONCE[:1], "completed", [], ["false success"]),
    (ONCE, "failed", [], ["lost"])])
def test_the_checker_finds_each_broken_promise(folder, marks, state, cuts, broken):
    Path("marks").mkdir()
    for name, text in {
            "marks/job1": "".join(f"{mark}\n" for mark in marks),
            "acknowledged": "job1 1\n",
            "launches": "",
            "jobs.json": json.dumps([{"id": 1, "name": "job1", "state": state}]),
            "faults.json": json.dumps({"hosts": ["head", "n1", "n2"], "controllers": ["head"],
                                       "faults": [{"kind": "cut", "began": 11, "ended": 30,
                                                   "cuts": cuts}]})}.items():
        Path(name).write_text(text)
    assert [line.partition(":")[0] for line in check()] == broken


@pytest.mark.parametrize("lost, no_agent, is_sound", [
    (["n2", "n3", "n4"], [], True),
    (["n2", "head"], ["n1"], True),
    (["n2", "n3"], ["n1"], False)])
def test_a_sound_node_reaches_the_controller_or_most_witnesses(lost, no_agent, is_sound):
    cluster = Cluster(["head", *(f"n{number}" for number in range(1, 8))], ["head", "n7"])
    fault = Fault("links", cuts=[("n1", other) for other in lost], no_agent=no_agent)
    assert were_sound({"n1"}, cluster, [fault]) == is_sound
