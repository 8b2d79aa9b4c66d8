"""A user's commands, on the cluster that needs no set-up."""

import fcntl
import json
import os
import pty
import select
import shutil
import signal
import socket
import struct
import termios

import pytest

from tests.harness.jobs import GATED, write_program
from tests.harness.processes import Process, state_of, wait_until


def daemon_pid(personal):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(next(personal.state.glob("muster/run/*.controller"))))
        return struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def test_runs_an_mpi_script_with_no_configuration(personal, folder, built):
    write_program(folder / "job.sh", f"muster run -n 3 {built('ring')} && mpirun -n 2 echo $1")
    submitted = personal.muster("submit", "--wait", "job.sh", "two words").check()
    assert "started a personal cluster" in submitted.err
    assert (folder / f"muster-{int(submitted.out)}.out").read_text().endswith("two words\n" * 2)


def test_only_a_submission_starts_it_and_it_exits_when_idle(personal):
    assert personal.ask("jobs", "--all") == []
    assert "no job 1" in personal.muster("cancel", 1).err
    assert not personal.state.exists()
    job = personal.submit(GATED, env={"MUSTER_IDLE_EXIT": "1s"})
    pid = daemon_pid(personal)
    personal.muster("cancel", job).check()
    wait_until(lambda: not state_of(pid))
    assert personal.job(job)["state"] == "cancelled"


def test_serves_an_ordinary_user_and_nobody_else(personal, users):
    ada, bob = ({"user": name, "group": name} for name in users[:2])
    job = personal.submit("id -un", "--mem", "1G", **ada)
    assert personal.muster("wait", job, **ada).code == 0
    assert personal.muster("logs", job, **ada).out == f"{users[0]}\n"
    assert "memory limits" in personal.ask("nodes", **ada)[0]["not_enforced"]
    assert personal.muster("submit", "--wrap", "true", **bob).code == 1
    assert "another user's personal cluster" in personal.muster("jobs").err
    personal.muster("cluster", "stop", **ada).check()
    shutil.rmtree(personal.state)


def test_first_submissions_at_once_share_one_cluster(personal):
    started = [personal.start("muster", "submit", "--wrap", "true") for _ in range(6)]
    assert sorted(int(each.check().out) for each in started) == [1, 2, 3, 4, 5, 6]


def test_works_on_a_home_with_no_locks_and_no_shared_memory(personal, folder):
    (folder / "nolock.c").write_text(
        "#include <errno.h>\nint flock(int fd, int how) { errno = ENOLCK; return -1; }")
    Process(["gcc", "-shared", "-fPIC", "nolock.c", "-o", "nolock.so"]).check()
    job = personal.submit("echo hello", env={"LD_PRELOAD": folder / "nolock.so"})
    assert personal.output(job) == "hello\n"
    assert {file.name for file in personal.state.glob("muster/*/queue.db*")} == {
        "queue.db", "queue.db-wal"}
    locks = open("/proc/locks").read()
    assert f" {daemon_pid(personal)} " not in locks


@pytest.mark.parametrize("command, says, submitter", [
    ("scontrol", "Slurmctld(primary) at head is UP", "sbatch"),
    ("qstat", "head 0 0 0 0 0 0 0 0 Active", "qsub")])
def test_refuses_to_compute_on_a_login_node(personal, command, says, submitter):
    personal.mock(command, f"echo '{says}'")
    refused = personal.muster("submit", "--wrap", "true")
    assert refused.code == 1 and "muster run" in refused.err and submitter in refused.err
    assert not personal.state.exists()
    assert personal.output(personal.submit("echo here", "--local")) == "here\n"
    assert personal.muster("submit", "--wrap", "true").code == 1


def test_a_slow_client_of_no_site_is_asked_only_once(personal, folder):
    personal.mock("scontrol", "echo >>asked; sleep 0.6; exit 1")
    for _ in range(2):
        personal.submit("true")
    assert (folder / "asked").read_text() == "\n"


def test_dry_run_needs_no_cluster(personal):
    asked = personal.ask("submit", "--dry-run", "-N2", "--tasks-per-node=4", "--mem", "1.5G",
                         "–t", "1h", "-a", "1-5:2%2", "--mail-on", "fail,end", "-C", "a,b",
                         "-o", "logs/", "--wrap", "true")
    expected = {"nodes": 2, "tasks": None, "tasks_per_node": 4, "memory_per_node_mib": 1536,
                "time_limit_s": 3600, "array": [1, 3, 5], "array_limit": 2, "stdout": "logs/",
                "mail_on": ["end", "fail"], "features": ["a", "b"], "exclusive": False}
    assert {key: asked[key] for key in expected} == expected
    assert not personal.state.exists()


@pytest.mark.parametrize("arguments, code, words", [
    (["-N", 2, "--wrap", "true"], 1, "could never run: it needs 2 nodes"),
    (["--mem", "900T", "--wrap", "true"], 1, "of memory on a node"),
    (["-o", "/dev/null/%j", "--wrap", "true"], 1, "/dev/null"),
    (["-D", "nowhere", "--wrap", "true"], 1, "could not start in"),
    (["--after", 99, "--wrap", "true"], 1, "no job 99 to depend on"),
    (["--mail-to", "|sh", "--wrap", "true"], 2, "not a mail address"),
    (["--time", "soon", "--wrap", "true"], 2, "--time: 'soon'"),
    (["--checkpoint", "--gpus", 1, "--wrap", "true"], 2, "cannot save what is on a GPU"),
    (["--checkpoint", "-N", 2, "--wrap", "true"], 2, "cannot save a job of several nodes"),
    (["--checkpoint", "--container", "/", "--wrap", "true"], 2, "cannot save a container"),
    (["--checkpoint", "--no-requeue", "--wrap", "true"], 2, "restores a job by requeueing it"),
    (["--checkpoint", "--continue", 1, "--warn", "USR1@1m", "--wrap", "true"], 2, "choose one"),
    (["--checkpoint-every", "1s", "--wrap", "true"], 2, "must be from 10s to a year"),
    (["/bin/true"], 2, "--wrap"),
    (["missing.sh"], 2, "missing.sh")])
def test_refuses_with_the_reason(personal, arguments, code, words):
    refused = personal.muster("submit", *arguments)
    assert (refused.code, refused.out) == (code, "") and words in refused.err
    assert personal.ask("jobs", "--all") == []


def test_runs_a_copy_of_a_windows_script_with_the_submitters_surroundings(personal, folder):
    script = folder / "win.sh"
    script.write_bytes(b'\xef\xbb\xbf#!/bin/sh -e\r\necho "$1|$ODD|$PWD|$(umask)|$(ulimit -c)"\r\n'
                       b"echo oops >&2\r\n")
    job = personal.ask("submit", "--hold", "-e", "%x.%3j.err", script, "a b",
                       env={"ODD": "x\ny"}, umask=0o27)["id"]
    script.unlink()
    personal.muster("release", job).check()
    assert personal.output(job) == f"a b|x\ny|{folder}|0027|0\n"
    assert (folder / "win.sh.001.err").read_text() == "oops\n"


def test_a_token_makes_one_job(personal):
    assert personal.submit("true", "--token", "a") == personal.submit("true", "--token", "a")
    assert len(personal.ask("jobs", "--all")) == 1


def test_arrays_keep_to_their_limit_and_dependencies_follow_outcomes(personal):
    array = personal.submit("mkdir lock && sleep 0.05 && rmdir lock && echo $MUSTER_ARRAY_INDEX",
                            "--array", "2-8:2%1", "--hold")
    assert f"{array}_[2,4,6,8]" in personal.muster("jobs").out
    after = personal.submit("exit 3", "--after", array)
    rescue = personal.submit("echo rescued", "--after", f"failed:{after}")
    doomed = personal.submit("true", "--after", after)
    assert personal.job(after)["reason"] == f"waiting for job {array} to succeed"
    personal.muster("release", array).check()
    assert personal.output(array) == "2\n4\n6\n8\n"
    assert personal.output(f"{array}_6") == "6\n"
    assert personal.muster("wait", after).code == 3
    assert personal.output(rescue) == "rescued\n"
    assert "can no longer be met" in personal.finish(doomed)["reason"]


def test_says_why_a_job_waits_and_lets_it_be_changed(personal):
    first = personal.submit(GATED, "--exclusive", "--time", "1h")
    second = personal.submit("true", "--begin", "+1h")
    assert "start time" in personal.job(second)["reason"]
    assert "never run" in personal.muster("change", second, "--nodes", 3).err
    personal.muster("change", second, "--begin", "now", "--name", "new").check()
    why = personal.ask("why", second)
    assert (why["waits_for"], why["job"]["name"]) == ([str(first)], "new")
    assert why["expected_start"] > personal.job(first)["started"]
    assert "expected to start" in personal.muster("why", second).out
    assert "only its time limit" in personal.muster("change", first, "--nice", "2").err


def test_the_verdict_is_in_the_listing_and_in_why(personal, built):
    job = personal.submit(f"muster run -n 3 {built('fault')} segv 2")
    waited = personal.muster("wait", job)
    assert waited.code == 139 and "rank 2" in waited.err
    assert personal.job(job)["cause"] == "app-crash"
    assert "rank 2" in personal.muster("jobs", "--all").out
    why = personal.ask("why", job)
    assert (why["cause"], why["rank"]) == ("app-crash", 2)
    assert any("started on" in item["text"] for item in why["evidence"])


def test_a_missing_interpreter_is_named(personal, folder):
    (folder / "job").write_text("#!/no/such/python\nprint(1)\n")
    job = personal.finish(personal.ask("submit", "job")["id"])
    assert (job["exit_code"], job["cause"]) == (127, "missing-program")


def test_signals_requeues_and_follows(personal, folder):
    job = personal.submit(f"trap 'echo caught' USR1; echo try $MUSTER_JOB_RESTARTS; {GATED}")
    follower = personal.start("muster", "logs", "--follow", job).await_output("began")
    personal.muster("signal", "USR1", job).check()
    follower.await_output("caught")
    personal.muster("requeue", job).check()
    follower.await_output("began", 2)
    (folder / "go").touch()
    lines = follower.check().out.replace("Terminated\n", "")
    assert lines == "try 0\nbegan\ncaught\ntry 1\nbegan\n"
    personal.muster("requeue", job).check()
    assert personal.output(job).endswith("try 2\nbegan\n")


def test_following_a_silent_job_ends_with_its_reader(personal):
    job = personal.submit(GATED)
    reader = personal.start("sh", "-c", f"muster logs --follow {job} | head -n 1")
    assert reader.check().out == "began\n"


def test_a_script_is_read_whole_from_a_non_blocking_stdin(personal):
    slowly = "echo 'echo first'; sleep 1; echo 'echo second'"
    # dd sets the flag on the pipe, which muster shares with it.
    submit = "dd iflag=nonblock count=0 status=none; muster submit -"
    job = personal.start("sh", "-c", f"({slowly}) | ({submit})").check().out.strip()
    assert personal.output(job) == "first\nsecond\n"


def test_keeps_what_a_job_used(personal):
    job = personal.finish(personal.submit(
        "python3 -c 'import time; x = b\"a\" * (80 << 20)\nwhile time.process_time() < 0.3: pass'"))
    personal.muster("cluster", "stop").check()
    assert personal.ask("jobs", "--all") == [job]
    assert job["cpu_time_s"] >= 0.29 and job["peak_memory_bytes"] > 80 << 20
    assert job["efficiency"] == pytest.approx(job["cpu_time_s"] / job["elapsed_s"])


def test_a_job_outlives_the_daemon(personal, folder):
    job = personal.submit(f"{GATED}; exit 7")
    personal.await_output(job, "began")
    waiter = personal.start("muster", "wait", job)
    os.kill(daemon_pid(personal), signal.SIGKILL)
    (folder / "go").touch()
    assert waiter.wait().code == 7
    assert personal.muster("logs", job).out == "began\n"


def test_a_name_stays_text(personal):
    name = "a\x1b[2J\n$(id)"
    job = personal.submit("true", "--name", name)
    assert personal.finish(job)["name"] == name
    listing = personal.muster("jobs", "--all").out
    assert "\x1b" not in listing and len(listing.splitlines()) == 2


def test_gpus_are_counted_by_nvml_and_handed_out(personal, folder):
    (folder / "nvml.c").write_text(
        "int nvmlInit_v2(void) { return 0; }\n"
        "int nvmlDeviceGetCount_v2(unsigned *count) { *count = 3; return 0; }")
    Process(["gcc", "-shared", "-fPIC", "nvml.c", "-o", "libnvidia-ml.so.1"]).check()
    assert personal.ask("nodes", env={"LD_LIBRARY_PATH": folder})[0]["gpus"] == 3
    assert personal.output(personal.submit("echo $CUDA_VISIBLE_DEVICES", "--gpus", 2)) == "0,1\n"
    assert personal.output(personal.submit("echo [${CUDA_VISIBLE_DEVICES-all}]")) == "[]\n"


def test_a_shell_has_a_real_terminal(personal):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 31, 101, 0, 0))
    shell = personal.start("muster", "shell", env={"SHELL": "/bin/sh", "PS1": "ready> "},
                           stdin=theirs, stdout=theirs)
    seen = bytearray()

    def type_and_await(keys, expected):
        def has_come():
            if select.select([ours], [], [], 0)[0]:
                seen.extend(os.read(ours, 65536))
            return expected in seen
        seen.clear()
        os.write(ours, keys)
        wait_until(has_come)

    type_and_await(b"", b"ready> ")
    type_and_await(b"echo $(stty size) job$MUSTER_JOB_ID\n", b"31 101 job1")
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 40, 90, 0, 0))
    shell.popen.send_signal(signal.SIGWINCH)
    type_and_await(b"until stty size | grep '40 9.'; do sleep 0.05; done\n", b"40 90")
    type_and_await(b"sh -c 'echo $((6 * 7)); exec sleep 1000'\n", b"42")
    type_and_await(b"\x03", b"ready> ")
    os.write(ours, b"exit 5\n")
    assert shell.wait().code == 5
    assert termios.tcgetattr(theirs) == before
    assert personal.finish(1)["exit_code"] == 5


def test_interrupting_a_shell_that_waits_cancels_it(personal):
    shell = personal.start("muster", "shell", "--begin", "+1h").await_output("start time")
    shell.popen.send_signal(signal.SIGINT)
    assert shell.wait().code == 130
    assert json.loads(personal.muster("jobs", "--json", 1).out)[0]["state"] == "cancelled"
