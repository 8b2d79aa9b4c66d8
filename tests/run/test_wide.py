"""Launches so wide that the leader shares out its calls."""

import pytest

from tests.harness.crowd import Crowd
from tests.harness.jobs import report
from tests.run.launching import REPORT

HOSTS = 150


@pytest.fixture
def crowd(as_root, folder):
    with Crowd(folder) as serving:
        yield serving


def wire_up(crowd, spares=0):
    job = crowd.run("muster", *REPORT, "--hosts", f"n[1-{HOSTS + spares}]", "--spares", spares,
                    "--per-host", 2, "--fan-out", 8, crowd.build("wire_up")).check()
    assert sorted(map(int, job.lines)) == list(range(2 * HOSTS))
    crowd.await_empty()
    return job


def test_parents_call_their_children_and_silent_hosts_are_replaced(crowd):
    dead = {"n3", "n40", "n149"}
    crowd.silence(dead)
    wire_up(crowd, spares=len(dead))
    assert set(report()["replaced_hosts"]) == dead
    callers = crowd.take_callers()
    assert callers["head"] < HOSTS * 2 / 3 and len(callers) > 8


def test_the_leader_calls_all_hosts_if_they_cannot_log_in_to_each_other(crowd):
    (crowd.folder / "no-keys").touch()
    assert wire_up(crowd).err == ""
    callers = crowd.take_callers()
    assert callers.pop("head") >= HOSTS and callers.total() == 3
