"""Suspending jobs, stopping queues and rebooting nodes."""

from pathlib import Path

from tests.harness.jobs import GATED
from tests.harness.processes import wait_until


def is_frozen(pid):
    """By its cgroup, of either version, or else by a signal."""
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        for folder in (controller, "", "unified"):
            for name, sign in (("freezer.state", "FROZEN"), ("cgroup.events", "frozen 1")):
                file = Path(f"/sys/fs/cgroup/{folder}{group}/{name}")
                if file.exists() and sign in file.read_text():
                    return True
    return "(stopped)" in Path(f"/proc/{pid}/status").read_text()


def pid_of(word):
    def has_it(file):
        try:
            return word.encode() in file.read_bytes().split(b"\0")[:1]
        except OSError:
            return False
    return wait_until(lambda: [file.parent.name for file in Path("/proc").glob("[0-9]*/cmdline")
                               if has_it(file)])[0]


def test_a_suspended_job_stays_frozen_through_a_restart(make_cluster, users, folder):
    cluster = make_cluster(1)
    job = cluster.submit(f"exec bash -c 'exec -a {folder}/nap sleep 1000'", user=users[0])
    pid = pid_of(f"{folder}/nap")
    assert "only an administrator" in cluster.muster("suspend", job, user=users[0]).err
    cluster.muster("suspend", job).check()
    wait_until(lambda: is_frozen(pid))
    cluster.kill("head")
    cluster.revive("head")
    cluster.await_state("busy", "n1")
    # A review of all paces has come with this call.
    cluster.muster("suspend", job).check()
    record = cluster.job(job)
    assert record["state"] == "suspended" and "has suspended it" in record["reason"]
    assert "nothing left to do" in cluster.muster("suspend", job).err and is_frozen(pid)

    cluster.muster("resume", "--jobs", job).check()
    wait_until(lambda: not is_frozen(pid))
    assert cluster.job(job)["state"] == "running"
    cluster.muster("suspend", job).check()
    wait_until(lambda: is_frozen(pid))
    cluster.muster("cancel", job).check()
    assert cluster.finish(job)["exit_code"] == 143


def test_a_job_that_is_requeued_with_a_hold_waits_for_its_release(personal, folder):
    job = personal.submit(GATED)
    personal.await_output(job, "began")
    personal.muster("requeue", "--hold", job).check()
    wait_until(lambda: personal.job(job)["reason"] == "held by its owner")
    (folder / "go").touch()
    personal.muster("release", job).check()
    assert personal.output(job).count("began") == 2


def test_a_queue_stays_stopped_or_closed_through_a_restart(make_cluster, users):
    cluster = make_cluster(1)
    cluster.add_settings('[[queue]]\nname = "a"\n[[queue]]\nname = "b"\n')
    assert "only an administrator" in cluster.muster("queue", "stop", "a", user=users[0]).err
    assert "there is no queue 'c'" in cluster.muster("queue", "stop", "c").err
    cluster.muster("queue", "stop", "a").check()
    waiting, forced = [cluster.submit("true", "-q", "a") for _ in range(2)]
    assert cluster.finish(cluster.submit("true", "-q", "a,b"))["queue"] == "b"
    cluster.muster("queue", "close", "b").check()
    cluster.kill("head")
    cluster.revive("head")

    assert "b is closed" in cluster.muster("submit", "-q", "b", "--wrap", "true").err
    assert "b is closed" in cluster.muster("change", waiting, "-q", "b").err
    assert [(queue["stopped"], queue["closed"]) for queue in cluster.ask("queue")][-2:] == [
        (True, False), (False, True)]
    cluster.muster("start", forced).check()
    assert cluster.finish(forced)["state"] == "completed"
    assert cluster.job(waiting)["reason"] == "an administrator has stopped the queue a"
    cluster.muster("queue", "start", "a").check()
    assert cluster.finish(waiting)["state"] == "completed"
