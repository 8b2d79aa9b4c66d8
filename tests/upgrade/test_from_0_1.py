"""Upgrades from the real first release. ./dev test-upgrade builds it, and runs these."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from difflib import unified_diff
from pathlib import Path

import pytest

from tests.harness.cluster import Shared
from tests.harness.jobs import GATED, write_program
from tests.harness.processes import Process, wait_until
from tests.harness.web import AS_HEAD, Web

POLICY = """
[[queue]]
name = "short"
max_time = "2h"
[[group]]
name = "chem"
share = 3
members = "{user}"
[booking]
"""


@pytest.fixture(scope="module")
def old_bin(public_folder):
    return shutil.copytree(os.environ["MUSTER_OLD_BIN"], public_folder / "old", symlinks=True)


@pytest.fixture
def cluster(make_hosts, folder, old_bin, users):
    """Running the old release, whose commands are first on the PATH."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", path_with(old_bin))
        made = Shared(make_hosts(3), folder)
    made.env["PATH"] = path_with(old_bin)
    with made.config.open("a") as config:
        config.write(POLICY.format(user=users[0]))
    with made:
        yield made


def path_with(programs):
    return f"{programs}:{programs}/shims:{os.environ['PATH']}"


def upgrade(cluster, bin_folder, *hosts):
    cluster.env["PATH"] = path_with(bin_folder)
    for host in hosts:
        cluster.kill(host)
        cluster.revive(host)


def fill(cluster, user):
    """Gives some jobs that are still waiting."""
    def run(*command, **how):
        return cluster.start(*command, user=user, **how).check().out.strip()

    script = write_program("pbs.sh", "#PBS -l nodes=1:ppn=2,walltime=10:00 -N café\nexit 0")
    ended = [run("qsub", script, env={"HOME": Path.cwd()}),
             run("sbatch", "--parsable", "-N2", "-n3", "--mem=50M", "-t5", "--comment=two words",
                 "--wrap", "srun -J one true; srun -n1 false; exit 3"),
             cluster.submit("kill -SEGV $$", user=user),
             cluster.submit("sleep 60", "--time", "1s", "--queue", "short"),
             cluster.submit("exit $((MUSTER_ARRAY_INDEX % 3))", "--array", "0-20:2%3", user=user)]
    cluster.muster("wait", *ended)
    run("srun", "-n2", "true")

    again = cluster.submit(GATED, user=user)
    cluster.await_output(again, "began")
    run("muster", "requeue", again)
    cluster.await_output(again, "began", 2)
    run("muster", "cancel", again)
    cluster.finish(again)

    held = cluster.submit("exit $PART", "--hold", "--nice", 4, "--exclude", "n2", user=user,
                          env={"PART": 42})
    after = cluster.submit("true", "--after", f"failed:{held}", user=user)
    array = cluster.submit("true", "--hold", "--array", "1-300%7", user=user)
    run("muster", "change", f"{array}_5", "--name", "fifth", "--time", "3m", "--mem", "20M")
    run("muster", "cancel", f"{array}_9")
    cluster.muster("hold", f"{array}_11").check()
    cluster.submit("true", "--begin", "+100h", "--mail-on", "end", user=user)
    cluster.submit("true", "--after", cluster.submit("true", "--after", array, "--name", "chain"))

    run("muster", "book", "--at", "+48h", "--for", "2h", "-N", 2, "-J", "course")
    run("muster", "book", "--at", "+72h", "--for", "1h", "-N", 1)
    run("muster", "book", "--cancel", 2)
    cluster.muster("drain", "n3", "--reason", "new fan").check()
    return held, after, array


def answers(cluster):
    """All that can be asked, without advice and what changes as time passes."""
    def steady(value):
        if isinstance(value, dict):
            return {key: steady(member) for key, member in value.items() if key not in (
                "waited_s", "age", "recent_cpu_hours", "usage_fraction", "factor", "checks",
                "group_factor", "user_factor")}
        if isinstance(value, str):
            return re.sub(r", in \d\w+", "", value)
        return [steady(item) for item in value] if isinstance(value, list) else value

    def text(*command):
        return steady(cluster.start(*command).check().out.splitlines())

    jobs = cluster.ask("jobs", "--all")
    ids = [job["id"] for job in jobs if (job["array_index"] or 0) < 13]
    # Release 0.1 left the fields of single tasks and of disks blank.
    fields = [name for name in sorted(" ".join(text("sacct", "-e")).split()) if not re.fullmatch(
        r"Reserved|Priority|MaxRSS(Node|Task)|MinCPU.*|.*Disk.*|TRESUsageInTot", name)]
    return {
        "jobs": steady(jobs),
        "why": [[line for line in text("muster", "why", one) if "expected to start" not in line
                 and not re.search(r"priority|waited|^  next:|it used ", line)]
                for one in ids],
        "scripts": [text("muster", "jobs", "--script", job["id"]) for job in jobs
                    if job["id"] in ids and job["name"] != "true"],
        "table": text("muster", "jobs", "--all"),
        "sacct": text("sacct", "-aP", "-S", "now-1days", "-o", ",".join(fields)),
        "squeue": text("squeue", "-t", "all", "-S", "i", "-o", "%i %j %T %r %l %E %m %x %y"),
        "qstat": text("qstat", "-f"),
        **{question: steady(cluster.ask(*question.split()))
           for question in ("nodes", "book --all", "usage", "events")}}


def without_new_keys(new, old):
    """A release may add keys to an answer."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_new_keys(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list):
        return [without_new_keys(*pair) for pair in zip(new, old)] + new[len(old):]
    return new


@contextmanager
def web_of(cluster):
    with Web(Process([*AS_HEAD, "muster", "web", "--no-link", "--port", 0], cluster.env)) as web:
        yield web


def test_all_that_it_stored_reads_the_same_and_goes_on(cluster, users, bin_folder):
    held, after, array = fill(cluster, users[0])
    token = cluster.muster("web", "--token", user=users[0]).check().out.strip()
    before = answers(cluster)
    for host in cluster.daemons:
        cluster.kill(host)
    upgrade(cluster, bin_folder, *cluster.daemons)
    cluster.await_state("idle", "n1", "n2")

    def lines(value):
        return json.dumps(value, indent=0).splitlines()

    now = without_new_keys(answers(cluster), before)
    differences = "\n".join(unified_diff(lines(before), lines(now), n=2, lineterm=""))
    assert not differences, differences[:8000]
    with web_of(cluster) as web:
        assert web.get("/api/session", token)["user"] == users[0]
    cluster.muster("release", held, array).check()
    assert cluster.finish(held)["exit_code"] == 42
    assert cluster.finish(after)["state"] == "completed"
    assert cluster.finish(f"{array}_5")["name"] == "fifth"


def test_jobs_that_still_run_are_not_harmed(cluster, bin_folder, folder):
    cluster.configure(lost_after='"2s"', requeue_after='"1s"')
    cluster.muster("cluster", "reload").check()
    wide = cluster.submit(f"{GATED}; exit 7", "-N", 2, "--on", "n[1-2]")
    unwanted = cluster.submit("echo began; sleep 600", "--on", "n1")
    for job in (wide, unwanted):
        cluster.await_output(job, "began")

    upgrade(cluster, bin_folder, "head")
    wait_until(lambda: cluster.muster("events").out.count("its agent is of Muster 0.1") >= 3)
    # By the time that a node which is truly silent is down, the others must not be.
    cluster.kill("n3")
    wait_until(lambda: re.search(r"heard for ([5-9]|\d\d)s", cluster.nodes()["n3"]["reason"]))
    upgrade(cluster, bin_folder, "n1", "n2")
    cluster.daemons["n1"].await_output(f"job {wide} was started by Muster 0.1")

    cluster.muster("cancel", unwanted).check()
    assert cluster.finish(unwanted)["state"] == "cancelled"
    (folder / "go").touch()
    ended = cluster.finish(wide)
    assert (ended["exit_code"], ended["restarts"]) == (7, 0)
    assert cluster.output(cluster.submit("echo new", "-N", 2)) == "new\n"


def test_a_new_agent_and_a_new_command_name_an_old_controller(cluster, bin_folder):
    upgrade(cluster, bin_folder, "n1")
    cluster.daemons["n1"].await_output("as one of Muster 0.1 does")
    assert "release 0.1" in cluster.muster("jobs").err
