"""Services, processes, clocks, the site's own checks, dead nodes and jobs that keep failing."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness.cgroups import cgroups_of
from tests.harness.jobs import GATED, write_program
from tests.harness.machine import meminfo
from tests.harness.processes import ROOT, Process, state_of, wait_until

pytestmark = pytest.mark.waits


@contextmanager
def trap():
    """A process whose id is written to this file outlasts SIGKILL, as one does on a dead disk."""
    ours = cgroups_of("self")
    if "freezer" not in ours:
        pytest.skip("needs the freezer of cgroup version 1")
    group = Path(f"/sys/fs/cgroup/freezer{ours['freezer']}/muster-test.{os.getpid()}")
    group.mkdir()
    try:
        (group / "freezer.state").write_text("FROZEN")
        yield group / "cgroup.procs"
    finally:
        (group / "freezer.state").write_text("THAWED")
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def test_a_service_is_restarted_a_few_times_and_then_reported(cluster):
    n1 = cluster.machines["n1"]
    n1.put({"says/systemctl.cure": "active", "says/systemctl": "failed"})
    cluster.await_event("restarted sssd (it has failed), which cured it")
    assert not cluster.events("--alerts")

    with cluster.also("[[service]]\nunit = 'sssd'\nhosts = 'n1'\nrestarts = 2\n"):
        cluster.await_check("n1", "service sssd", "ok")
        n1.put({"says/systemctl.calls": "", "says/systemctl": "inactive"})
        cluster.await_alert("sssd is down: it is inactive, after 2 restarts")
        assert n1.get("says/systemctl.calls").splitlines() == ["restart -- sssd"] * 2
        job = cluster.submit("true", "--on", "n1")
        assert cluster.job(job)["state"] == "pending"
        n1.heal()
        cluster.output(job)
    cluster.muster("resume", "n1").check()


def test_a_process_that_will_not_die_drains_its_node_until_it_has(cluster, folder):
    job = cluster.submit(f"sleep 1000 & echo $!; {GATED}", "--on", "n1")
    pid = int(cluster.await_output(job, "began").split()[0])
    with trap() as procs:
        procs.write_text(str(pid))
        wait_until(lambda: procs.with_name("freezer.state").read_text() == "FROZEN\n")
        (folder / "go").touch()
        assert cluster.finish(job)["state"] == "completed"
        assert cluster.nodes()["n1"]["state"] == "drained"
        cluster.await_alert(f"process {pid} of job {job} will not die")
    cluster.await_calm()
    assert not state_of(pid)
    wait_until(lambda: not list(cluster.folder.glob("state/n1/runs/*.survivors")))


def test_what_is_left_on_an_idle_node_is_reported_and_left_alone(cluster, users):
    n2 = cluster.machines["n2"]
    stray = cluster.start("nice", "sh", "-c", "while :; do :; done", on="n2", user=users[0])
    try:
        (n2.root / f"proc/{stray.pid}").symlink_to(f"/proc/{stray.pid}")
        cluster.await_alert(f"sh (process {stray.pid}, user ")
        assert stray.code is None
    finally:
        stray.popen.kill()
    n2.put({"proc/meminfo": meminfo(shared_gib=20)})
    wait_until(lambda: "20.0 GiB of shared memory" in cluster.check("n2", "leftovers")["message"])
    n2.heal()
    cluster.await_event("leftovers is in order again")


def test_a_clock_that_is_three_minutes_off_is_reported_and_locks_nobody_out(cluster, folder):
    source = ROOT / "tests/programs/fast_clock.c"
    Process(["cc", "-shared", "-fPIC", "-o", "clock.so", source]).check()
    cluster.kill("n1")
    cluster.revive("n1", env={"LD_PRELOAD": folder / "clock.so"})
    try:
        assert "ahead of the controller's" in cluster.await_alert("its clock is ")["text"]
        assert cluster.output(cluster.submit("hostname", "--on", "n1")) == "n1\n"
    finally:
        cluster.kill("n1")
        cluster.revive("n1")
    cluster.await_event("clock-offset is in order again")


def test_the_sites_check_gates_admission_and_a_stuck_one_is_unknown(cluster, folder):
    command = (f"echo $$ >>{folder}/runs; [ ! -e {folder}/hang ] || exec sleep 1000; "
               f"[ -e {folder}/mended ] || {{ echo 'mpicc is missing'; exit 1; }}")
    with cluster.also(f"[[check]]\nname = 'mpi'\ncommand = \"{command}\"\nevery = '300ms'\n"
                      "limit = '2s'\nhosts = 'n1'\n"):
        cluster.await_event("drained: mpicc is missing")
        job = cluster.submit("true", "--on", "n1")
        (folder / "hang").touch()
        cluster.await_alert("mpi: it did not finish in 2s")
        assert cluster.check("n1", "check mpi")["status"] == "unknown"
        assert cluster.job(job)["state"] == "pending"
        assert sum(bool(state_of(int(pid))) for pid in (folder / "runs").read_text().split()) <= 1
        (folder / "mended").touch()
        (folder / "hang").unlink()
        cluster.output(job)


def test_a_check_that_cannot_be_killed_is_not_run_again_until_it_has_gone(cluster, folder):
    (folder / "beats").touch()
    with trap() as procs:
        checks = (f"[[check]]\nname = 'stuck'\nhosts = 'n1'\nlimit = '1s'\n"
                  f"command = '[ -e {folder}/go ] || echo $$ >{procs}'\n"
                  f"[[check]]\nname = 'beat'\nhosts = 'n1'\ncommand = 'echo >>{folder}/beats'\n")
        with cluster.also(checks):
            wait_until(procs.read_text)
            cluster.await_alert("stuck: it did not finish")
            beats = (folder / "beats").stat().st_size
            wait_until(lambda: (folder / "beats").stat().st_size >= beats + 5)
            assert len(procs.read_text().split()) == 1
            (folder / "go").touch()
            procs.with_name("freezer.state").write_text("THAWED")
            cluster.await_check("n1", "check stuck", "ok")


def test_a_node_that_fails_everyones_jobs_is_drained_and_the_queue_spared(cluster, users):
    cluster.output(cluster.submit("true", "--on", "n2"))
    script = "[ $(hostname) != n1 ] || exit 127"
    failed = [cluster.submit(script, "--on", "n1", "--exclusive", user=user)
              for user in users * 3]
    cluster.await_event("drained: ")
    assert "of 3 users failed at once" in cluster.await_alert("exited with status 127")["text"]
    assert cluster.job(failed[-1])["state"] == "pending"
    cluster.muster("cancel", *failed).check()
    cluster.muster("resume", "n1").check()
    cluster.output(cluster.submit("true", "--on", "n1"))


def test_a_host_that_a_launch_had_to_replace_is_checked_at_once(cluster, folder):
    (folder / "bin").mkdir()
    (folder / "bin/program").symlink_to("/bin/true")
    check = f"[[check]]\nname = 'bin'\ncommand = 'test -e {folder}/bin/program'\nevery = '1h'\n"
    with cluster.also(check):
        cluster.await_check("n2", "check bin", "ok")
        cluster.start("mount", "-t", "tmpfs", "tmpfs", folder / "bin", on="n2").check()
        try:
            cluster.output(cluster.submit("muster run -n 1 --hosts n2,n1 --spares 1 bin/program",
                                          "-N", 2))
            assert cluster.await_event("had to do without it")["nodes"] == ["n2"]
            cluster.await_check("n2", "check bin", "failing")
        finally:
            cluster.start("umount", folder / "bin", on="n2").check()


def test_a_restarted_controller_keeps_its_jobs_its_drains_and_its_peace(cluster, folder):
    job = cluster.submit(GATED, "--on", "n1")
    cluster.await_output(job, "began")
    with cluster.also(f"[[check]]\nname='x'\ncommand='test -e {folder}/go'\nhosts='n1'"):
        cluster.await_event("drained: it exited with status 1")
        cluster.kill("head")
        cluster.revive("head")
        cluster.await_check("n1", "raid", "ok")
        assert cluster.nodes()["n1"]["state"] == "drained"
        (folder / "go").touch()
        assert cluster.output(job) == "began\n"
        cluster.await_event("returned to service")
    assert len(cluster.events("--alerts", "--topic", "check")) == 1


def test_a_dead_node_is_fenced_cycled_checked_and_returned(cluster, folder):
    switch = write_program(folder / "switch",
                           f'cd {folder}; [ "$1" = status ] || echo "$1" >>"$2"\n'
                           'tail -n 1 "$2" 2>/dev/null || echo on')
    with cluster.also(f"[power]\ncommand = '{switch}'\n", lost_after='"2s"', reboot_after='"1s"',
                      requeue_after='"never"'):
        job = cluster.submit(f"hostname; {GATED}")
        assert cluster.await_output(job, "began").startswith("n1\n")
        cluster.hosts.crash("n1")
        assert cluster.await_alert("it has stopped answering")["failed_part"] == "node"
        cluster.await_event("switched on")
        assert (folder / "n1").read_text().split() == ["off", "on"]
        assert "n2\n" in cluster.await_output(job, "began", 2)
        cluster.revive("n1")
        cluster.await_state("idle", "n1")
        cluster.await_event("node is in order again")
