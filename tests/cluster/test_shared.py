"""A shared cluster at work, and its administration."""

import email
import email.policy
import os
import sys

from tests.harness.cluster import Shared
from tests.harness.jobs import GATED, write_program
from tests.harness.processes import Process, memory_kib, state_of, wait_until


def test_runs_mpi_across_nodes_as_the_user_with_no_ssh(make_cluster, users, built):
    cluster = make_cluster(3, init=["--cpus", 4, "--login", "n3"], nodes=["n1", "n2"])
    job = cluster.submit(f"muster run {built('ring')} >/dev/null && "
                         "muster run sh -c 'echo $(hostname) $(id -Gn) $COLOUR' | sort",
                         "-N", 2, "--tasks-per-node", 2, user=users[0], on="n3",
                         env={"COLOUR": "red"})
    assert cluster.output(job).splitlines() == [
        f"{node} {users[0]} {users[1]} red" for node in ["n1", "n1", "n2", "n2"]]
    record = cluster.job(job)
    assert (record["user"], record["nodes"]) == (users[0], ["n1", "n2"])
    assert os.stat(record["stdout"]).st_uid != 0


def test_exec_and_shell_reach_a_jobs_nodes(make_cluster, users):
    cluster = make_cluster(3)
    job = cluster.submit(GATED, "-N", 2, user=users[0])
    cluster.await_output(job, "began")
    step = cluster.muster("exec", "-j", job, "n2", "sh", "-c", "hostname; exit 4", user=users[0])
    assert (step.code, step.out) == (4, "n2\n")
    assert "not one of" in cluster.muster("exec", "-j", job, "n3", "true", user=users[0]).err
    shell = cluster.muster("shell", "--on", "n3", "sh", "-c", "hostname; tty; seq 200000",
                           user=users[0]).check()
    assert shell.out.startswith("n3\r\n/dev/pts/") and shell.out.endswith("\n200000\r\n")


def test_exec_keeps_only_the_start_of_a_flood(make_cluster):
    cluster = make_cluster(1)
    job = cluster.submit(GATED)
    cluster.await_output(job, "began")
    flood = "head -c 300M /dev/zero; size=$(stat -L -c %s /proc/$$/fd/1); echo $size >&2"
    done = cluster.muster("exec", "-j", job, "n1", "sh", "-c", flood)
    assert len(done.raw_out) == 2**20 and "past the first MiB is left out" in done.err
    assert int(done.err.split()[0]) <= 2**20, "it has piled up in a file in memory"
    keeper, = cluster.hosts.pids("n1", "muster-keeper")
    assert memory_kib(keeper, "VmHWM") < 1e5


def test_bulky_history_is_listed_through_an_agent(make_cluster, folder):
    cluster = make_cluster(1)
    names = f"{'long' * 12}[1-1000]"
    with cluster.config.open("a") as config:
        config.write(f'[[nodes]]\nnames = "{names}"\ncpus = 1\n')
    cluster.muster("cluster", "keys").check()
    cluster.muster("cluster", "reload").check()
    fill = (f"for i in $(seq 500); do muster submit --hold --exclude '{names}' --wrap true; done"
            " | xargs muster cancel")
    cluster.start("sh", "-ec", fill).check()
    assert len(cluster.ask("jobs", "--all", on="n1")) == 500
    sacct = cluster.start(f"{cluster.muster('shims').out.strip()}/sacct", "-nX", on="n1").check()
    assert len(sacct.lines) == 500
    assert "disconnected" not in cluster.daemons["head"].err


def test_a_cgroup_enforces_cpus_and_memory_and_is_emptied(make_cluster, users, folder):
    cluster = make_cluster(1, init=[])
    assert cluster.nodes()["n1"]["not_enforced"] is None
    escape = "python3 -c 'import os; os.sched_setaffinity(0, range(64))\n" \
             "print(len(os.sched_getaffinity(0)))'"
    assert cluster.output(cluster.submit(escape, user=users[0])) == "1\n"

    hog = cluster.finish(cluster.submit("python3 -c 'b\"a\" * (200 << 20)'", "--mem", "50M"))
    assert hog["cause"] == "out-of-memory" and "50.0 MiB" in hog["reason"]

    group, pid = cluster.output(cluster.submit(
        "grep -o 'muster-job.*' /proc/self/cgroup | head -1; env -i setsid sleep 1000 & echo $!"
    )).split()[:2]
    assert not state_of(int(pid))
    assert not Process(["find", "/sys/fs/cgroup", "-name", group]).wait().out


def test_without_cgroups_it_says_so_and_still_cleans_up(make_cluster):
    cluster = make_cluster(1, cgroups="false")
    assert "Not enforced on n1: memory" in cluster.muster("nodes").out
    submitted = cluster.muster("submit", "--mem", "1G", "--wrap",
                               "(env -i setsid sleep 1000 & echo $!)").check()
    assert "not enforced on n1" in submitted.err
    assert not state_of(int(cluster.output(int(submitted.out)).split()[0]))


def test_the_time_limit_warns_then_terminates_then_kills(make_cluster):
    cluster = make_cluster(1, kill_after='"1s"')
    job = cluster.submit("exec 2>/dev/null; trap 'echo warned' USR1; trap 'echo term' TERM; "
                         "while :; do sleep 0.05; done", "--time", "3s", "--warn", "USR1@1s")
    record = cluster.finish(job)
    assert (record["state"], record["cause"], record["exit_code"]) == ("failed", "time-limit", 137)
    assert cluster.muster("logs", job).out == "warned\nterm\n"


def test_gpus_are_never_given_twice(make_cluster, folder):
    cluster = make_cluster(1, gpus="3")
    jobs = [cluster.submit(f"echo $CUDA_VISIBLE_DEVICES; {GATED}", "--gpus", count)
            for count in (1, 2, 1)]
    cluster.await_output(jobs[1], "began")
    assert cluster.job(jobs[2])["reason"] == "waiting for GPUs"
    (folder / "go").touch()
    assert [cluster.output(job).split()[0] for job in jobs[:2]] == ["0", "1,2"]


def test_a_node_whose_prolog_fails_is_drained_and_replaced(make_cluster, folder):
    prolog = write_program(folder / "prolog", "[ $(hostname) != n2 ] || { echo no disk; exit 1; }")
    epilog = write_program(folder / "epilog", f"echo $(hostname) $(id -u) >>{folder}/epilogs")
    cluster = make_cluster(3, prolog=f'"{prolog}"', epilog=f'"{epilog}"')
    job = cluster.submit("echo $MUSTER_JOB_NODES", "-N", 2, "--no-requeue")
    assert cluster.output(job) == "n[1,3]\n"
    node = cluster.nodes()["n2"]
    assert node["state"] == "drained" and "no disk" in node["reason"]
    assert sorted((folder / "epilogs").read_text().splitlines()) == ["n1 0", "n2 0", "n3 0"]


def test_a_node_that_lacks_the_directory_is_avoided(make_cluster, folder):
    cluster = make_cluster(2)
    (folder / "mount/work").mkdir(parents=True)
    cluster.start("mount", "-t", "tmpfs", "tmpfs", folder / "mount", on="n1").check()
    assert cluster.output(cluster.submit("hostname", "-D", "mount/work")) == "n2\n"
    stuck = cluster.finish(cluster.submit("hostname", "-D", "mount/work", "--on", "n1"))
    assert stuck["state"] == "failed" and "on n1, cannot enter" in stuck["reason"]
    assert cluster.nodes()["n1"]["state"] == "idle"


def test_drain_resume_and_force(make_cluster):
    cluster = make_cluster(1)
    assert cluster.muster("drain", "n1").code == 2
    cluster.muster("drain", "n1", "--reason", "new fan").check()
    job = cluster.submit("true")
    cluster.kill("head")
    cluster.revive("head")
    cluster.await_state("drained", "n1")
    assert cluster.nodes()["n1"]["reason"] == "new fan"
    assert cluster.job(job)["reason"] == "waiting for nodes that are down or drained: n1"
    cluster.muster("resume", "n1").check()
    cluster.output(job)
    held = cluster.submit("true", "--hold", "--begin", "+1d")
    cluster.muster("start", held).check()
    cluster.output(held)


def test_reload_takes_a_good_file_and_keeps_running_on_a_bad_one(make_hosts, folder):
    with Shared(make_hosts(2), folder, nodes=["n1"]) as cluster:
        running = cluster.submit(GATED)
        good = cluster.config.read_text()
        cluster.config.write_text(good + "frm = 'x'\n")
        line = len(good.splitlines()) + 1
        for command in ("check", "reload"):
            refused = cluster.muster("cluster", command)
            assert refused.code == 1 and f"muster.toml:{line}:" in refused.err
        assert cluster.job(running)["state"] == "running"

        cluster.config.write_text(good + "[[nodes]]\nnames = 'n2'\nfeatures = ['new']\n"
                                         "[[queue]]\nname = 'short'\nmax_time = '1m'\n")
        assert "n2.key" in cluster.muster("cluster", "reload").err
        for command in ("keys", "check", "reload"):
            cluster.muster("cluster", command).check()
        cluster.revive("n2")
        job = cluster.submit("hostname", "-q", "short", "-C", "new")
        assert cluster.output(job) == "n2\n"
        assert cluster.job(job)["request"]["time_limit_s"] == 60
        assert "at most 1m" in cluster.muster("submit", "-qshort", "-t2m", "--wrap", "true").err
        (folder / "go").touch()
        assert cluster.output(running) == "began\n"


def test_mail_survives_a_dead_server_and_a_dead_controller(make_cluster, folder):
    (folder / "sendmail").symlink_to("/usr/bin/msmtp")
    (folder / "msmtprc").write_text("account default\nhost 127.0.0.1\nport 2525\n"
                                    "from muster@example.org\nauth off\ntls off\n")
    (folder / "msmtprc").chmod(0o600)
    cluster = make_cluster(1, sendmail=f'["{folder}/sendmail", "-C", "{folder}/msmtprc"]')
    job = cluster.submit("no-such-program", "--name", "café\nBcc: eve@example.org",
                         "--mail-on", "begin,fail", "--mail-to", "ada@example.org")
    cluster.finish(job)
    cluster.daemons["head"].await_output("will be tried again")
    cluster.kill("head")
    cluster.revive("head")
    cluster.start(sys.executable, "-m", "aiosmtpd", "-n", "-l", "127.0.0.1:2525",
                  "-c", "aiosmtpd.handlers.Mailbox", folder / "box")
    wait_until(lambda: len(list(folder.glob("box/new/*"))) == 2)

    began, failed = sorted((email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
                            for path in folder.glob("box/new/*")),
                           key=lambda mail: mail["Subject"].endswith("failed"))
    assert began["Subject"].startswith(f"Job {job} (café") and began["Subject"].endswith("begun")
    assert failed["X-RcptTo"] == "ada@example.org"
    assert "no-such-program" in failed.get_content() and "missing-program" in failed.get_content()
