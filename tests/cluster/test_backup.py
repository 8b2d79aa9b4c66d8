"""A controller that has lost its queue, and bringing that back."""

import shutil
from pathlib import Path

import pytest

from tests.harness.database import query
from tests.harness.marks import attempts_of, install_mark, let_finish
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits


@pytest.fixture(autouse=True)
def mark(folder):
    install_mark()


def begin(cluster, unit, *options):
    job = cluster.submit(f"./mark {unit}", *options)
    wait_until(lambda: attempts_of(unit))
    return job


def lose_queue(cluster):
    cluster.kill("head")
    shutil.rmtree(cluster.folder / "state/head")


@pytest.mark.parametrize("loss", ["emptied", "removed", "removed with the id", "put back by hand"])
def test_a_controller_without_the_queue_refuses_and_harms_nothing(make_cluster, loss):
    cluster = make_cluster(2)
    cluster.muster("cluster", "backup", "old.db").check()
    cluster.kill("head")
    cluster.revive("head")
    job = begin(cluster, "job")
    lose_queue(cluster)
    queue = cluster.folder / "state/head/queue.db"
    queue.parent.mkdir()
    if loss == "emptied":
        queue.touch()
    elif loss == "put back by hand":
        shutil.copy("old.db", queue)
    elif loss == "removed with the id":
        (cluster.folder / "keys/cluster.id").unlink()
    assert cluster.revive("head").wait().code == 1
    assert "muster cluster restore" in cluster.daemons["head"].err

    cluster.muster("cluster", "restore", "--empty").check()
    cluster.revive("head")
    assert cluster.submit("true") > job
    let_finish("job")
    assert (cluster.finish(job)["state"], len(attempts_of("job"))) == ("completed", 1)


def test_one_agent_that_knows_better_stops_a_stale_queue(make_cluster):
    cluster = make_cluster(3)
    cluster.muster("cluster", "backup", "old.db").check()
    job = begin(cluster, "job")
    witness, = cluster.job(job)["nodes"]
    cluster.kill(witness)
    lose_queue(cluster)
    (cluster.folder / "state/head").mkdir()
    shutil.copy("old.db", cluster.folder / "state/head/queue.db")
    controller = cluster.revive("head").await_output("is connected", 2)
    cluster.revive(witness)
    assert controller.wait().code == 1 and f"the agent on {witness}" in controller.err
    let_finish("job")


def test_a_renamed_controller_is_told_where_its_queue_is(make_cluster):
    cluster = make_cluster(2, ("--login", "n2"), ["n1"])
    job = begin(cluster, "job")
    for host in ("head", "n1", "n2"):
        cluster.kill(host)
    cluster.configure(controller='"n2"')
    refused = cluster.start("musterd", "controller", on="n2").wait()
    old = cluster.folder / "state/head/queue.db"
    assert refused.code == 1 and f"muster cluster restore {old}" in refused.err

    cluster.muster("cluster", "restore", old, on="n2").check()
    cluster.daemons["n2"] = cluster.start("musterd", "controller", on="n2")
    cluster.revive("n1")
    let_finish("job")
    cluster.muster("wait", job, on="n2").check()
    assert len(attempts_of("job")) == 1


def test_a_restore_adopts_what_has_run_since_and_runs_nothing_twice(make_cluster):
    cluster = make_cluster(2)
    ran_then = begin(cluster, "ran-then")
    runs_on = begin(cluster, "runs-on", "-N", 2)
    ran_since = cluster.submit("./mark ran-since 1; exit 3", "--hold")
    began_since = cluster.submit("./mark began-since", "--hold")
    waits = cluster.submit("./mark waits 1", "--after", began_since)
    cluster.muster("cluster", "backup", "queue.backup").check()
    assert Path("queue.backup").stat().st_mode & 0o777 == 0o600

    let_finish("ran-then")
    cluster.muster("release", ran_since, began_since).check()
    cluster.muster("wait", ran_then, ran_since)
    unknown = begin(cluster, "unknown", "-N", 2, "--name", "after the backup")
    forgotten = cluster.submit("true", "--hold", "--array", "1-50")
    lose_queue(cluster)
    cluster.muster("cluster", "restore", "queue.backup").check()
    cluster.revive("head")

    assert cluster.submit("true") > forgotten + 50
    assert cluster.job(unknown)["name"] == "after the backup"
    assert [cluster.job(job)["state"] for job in (ran_then, ran_since, began_since, unknown)] == [
        "completed", "failed", "running", "running"]
    for unit in ("runs-on", "began-since", "unknown"):
        let_finish(unit)
    cluster.muster("wait", runs_on, began_since, unknown, waits).check()
    assert {len(attempts_of(path.name)) for path in Path("marks").glob("*")
            if path.suffix != ".go"} == {1}
    assert "no longer kept" in cluster.muster("requeue", unknown).err


def test_the_backups_jobs_wait_for_a_node_that_may_be_running_them(make_cluster):
    cluster = make_cluster(2, lost_after='"2s"')
    cluster.muster("drain", "n1", "--reason", "a test").check()
    blocker = begin(cluster, "blocker", "--exclusive")
    job = cluster.submit("./mark job")
    cluster.muster("cluster", "backup", "queue.backup").check()
    let_finish("blocker")
    wait_until(lambda: attempts_of("job"))
    cluster.kill("n2")
    lose_queue(cluster)
    cluster.muster("cluster", "restore", "queue.backup").check()
    cluster.revive("head")
    cluster.muster("resume", "n1").check()
    cluster.output(cluster.submit("true"))
    assert "waiting to hear from n2" in cluster.job(job)["reason"]
    cluster.revive("n2")
    let_finish("job")
    cluster.muster("wait", blocker, job).check()
    assert len(attempts_of("job")) == 1


def test_a_backup_is_one_moment_of_a_busy_queue_and_can_be_queried(make_cluster):
    cluster = make_cluster(1)
    cluster.submit("true", "--hold", "--array", "1-40000")
    busy = cluster.start("sh", "-c", "while muster submit --hold --array 1-10 --wrap true; do :; "
                                     "done").await_output("\n", 3)
    for _ in range(3):
        cluster.muster("cluster", "backup", "copy.db").check()
        assert query(Path("copy.db"), "PRAGMA integrity_check") == [("ok",)]
        (jobs, promised), = query(
            Path("copy.db"), "SELECT count(*), (SELECT sum(size) FROM arrays) FROM jobs")
        assert jobs == promised > 40000
    assert busy.code is None and Path("copy.db").stat().st_size > 2 << 20


def test_what_cannot_be_a_backup_is_refused_and_changes_nothing(make_cluster, users):
    cluster = make_cluster(1)
    job = cluster.submit("true", "--hold")
    cluster.muster("cluster", "backup", "good.db").check()
    assert "administrator" in cluster.muster("cluster", "backup", "mine.db", user=users[0]).err
    assert "in use" in cluster.muster("cluster", "backup", "cluster/state/head/queue.db").err
    assert "stop it first" in cluster.muster("cluster", "restore", "good.db").err
    cluster.muster("cluster", "stop").check()
    cluster.daemons["head"].check()

    whole = Path("good.db").read_bytes()
    for name, content in {"empty": b"", "text": b"no database\n" * 99,
                          "short": whole[:len(whole) // 2]}.items():
        Path(name).write_bytes(content)
    for name in ("empty", "text", "short", "missing", "marks"):
        refused = cluster.muster("cluster", "restore", name)
        assert refused.code == 1 and name in refused.err, refused
    identity = cluster.folder / "keys/cluster.id"
    ours = identity.read_text()
    identity.write_text("another\n")
    assert "another cluster's" in cluster.muster("cluster", "restore", "good.db").err
    identity.write_text(ours)
    cluster.revive("head")
    assert cluster.submit("true") == job + 1


def test_the_personal_cluster_refuses_a_lost_queue_too(personal):
    job = personal.submit("true")
    personal.output(job)
    personal.muster("cluster", "stop").check()
    queue, = personal.state.glob("muster/*/queue.db")
    queue.unlink()
    assert "muster cluster restore" in personal.muster("submit", "--wrap", "true").err
    personal.muster("cluster", "restore", "--empty").check()
    assert personal.submit("true") > job
