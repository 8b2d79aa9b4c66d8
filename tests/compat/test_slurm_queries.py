"""Slurm's commands that query and control jobs, called as the tools that people use call them."""

import re
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.harness.cluster import Personal, real_users

SLEEPER = "echo up; sleep 600"


def say(cluster, *command, **how):
    """What a command prints, which must succeed with no warning."""
    done = cluster.start(*command, **how).check()
    assert done.err == ""
    return done.out


def submit(cluster, command, *options, **how):
    return say(cluster, "sbatch", "--parsable", *options, "--wrap", command, **how).strip()


def running(cluster, command, *options, times=1):
    job = submit(cluster, command, *options)
    cluster.await_output(job, "up", times)
    return job


def finished(cluster, command, *options, **how):
    job = submit(cluster, command, *options, **how)
    cluster.muster("wait", job)
    return job


def field(cluster, job, name):
    return say(cluster, "sacct", "-nXP", "-j", job, "-o", name).strip()


def test_dask_cancels_by_id(cluster):
    job = running(cluster, SLEEPER)
    assert say(cluster, "scancel", job) == ""
    assert cluster.finish(job)["state"] == "cancelled"
    assert say(cluster, "scancel", job, 99999999) == ""


def test_submitit_reads_jobs_scripts_and_arrays(cluster):
    done = finished(cluster, "true")
    held = submit(cluster, "true", "-H", "--array=3-9%2")
    ask = ("sacct", "-o", "JobID,State,NodeList", "--parsable2", "-j", done, "-j", held)
    assert say(cluster, *ask).splitlines() == [
        "JobID|State|NodeList", f"{done}|COMPLETED|n1", f"{done}.batch|COMPLETED|n1",
        f"{held}_[3-9%2]|PENDING|None assigned"]
    say(cluster, "scancel", f"{held}_4", f"{held}_[8-9]")
    assert say(cluster, *ask).splitlines()[3:] == [
        f"{held}_[3,5-7%2]|PENDING|None assigned",
        f"{held}_[4,8-9%2]|CANCELLED by 0|None assigned"]


@pytest.mark.parametrize("options, heard", [([], ["task"]), (["--batch"], ["script"])])
def test_submitit_signals_with_the_option_last(cluster, options, heard):
    Path("listen").write_text('trap "echo heard $1" USR2; echo up\n'
                              "until [ -e stop ]; do sleep 0.05; done; wait\n")
    job = running(cluster, "srun sh listen task & exec sh listen script", times=2)
    say(cluster, "scancel", job, "--signal", "USR2", *options)
    cluster.await_output(job, "heard")
    Path("stop").touch()
    cluster.finish(job)
    assert re.findall(r"heard (\w+)", Path(f"slurm-{job}.out").read_text()) == heard


def test_submitit_requeues_an_element_from_inside(cluster):
    job = finished(cluster, '[ "$SLURM_RESTART_COUNT" ] || '
                   "{ scontrol requeue ${SLURM_ARRAY_JOB_ID}_2; sleep 600; }", "--array=2")
    assert field(cluster, job, "JobID,State,Restarts") == f"{job}_2|COMPLETED|1"


def test_snakemake_finds_its_jobs_by_name(cluster):
    name = str(uuid.uuid4())
    failed = finished(cluster, "srun -n1 false", "--job-name", name, "--comment", "rule_a",
                      "--mem", 300, "-A", "proj42")
    held = submit(cluster, "true", "-H", "--job-name", name)
    submit(cluster, "true", "-H")
    states = [f"{failed}|FAILED", f"{held}|PENDING"]
    start = f"{datetime.now() - timedelta(days=2):%Y-%m-%dT%H:00}"
    assert say(cluster, "sacct", "-X", "--parsable2", "--clusters", "all", "--noheader",
               "--format=JobIdRaw,State", "--starttime", start, "--endtime", "now",
               "--name", name).split() == states
    assert say(cluster, "squeue", "--format=%i|%T", "--states=all", "--noheader",
               "--name", name).split() == states
    assert say(cluster, "sacct", "-j", failed, "-n", "-X", "-o", "nodelist%-256") == (
        "n1".ljust(257) + "\n")
    assert say(cluster, "sacct", "-j", f"{failed}.0", "--format=Reason", "--noheader") == (
        " " * 23 + "\n")
    report = say(cluster, "sacct", "-nP", "-j", failed, "--format",
                 "JobID,JobName,Comment,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem").splitlines()
    assert re.fullmatch(rf"{failed}\|{name}\|rule_a\|00:\d\d:\d\d\|[\d:.]+\|1\|1\|\|300M",
                        report[0])
    assert re.fullmatch(rf"{failed}.batch\|batch\|\|.*\|[1-9]\d*K\|", report[1])
    say(cluster, "scancel", failed, held, "--clusters=all")
    assert field(cluster, held, "State") == "CANCELLED by 0"


def test_snakemake_learns_the_partitions_and_limits(cluster):
    assert say(cluster, "sinfo", "-o", "%P").split() == ["PARTITION", "main*", "small"]
    settings = say(cluster, "scontrol", "show", "config")
    assert re.search(r"(?m)^MinJobAge += 300 sec$", settings)
    assert re.search(r"(?m)^MaxArraySize += 100000$", settings)
    assert re.search(r"(?m)^PreemptMode += OFF$", settings)
    small = say(cluster, "scontrol", "show", "partition").split("\n\n")[1].split()
    assert {"PartitionName=small", "MaxTime=02:00:00", "MaxNodes=UNLIMITED", "TotalCPUs=24",
            "TotalNodes=3"} <= set(small)
    assert small[-1].startswith("TRES=cpu=24,mem=")


def test_snakemake_guesses_the_account_and_users_keep_to_their_own_jobs(cluster):
    with real_users(2) as (ada, bob):
        finished(cluster, "true", "-A", "physics", user=ada)
        for command in (("sacct", "-nu", ada, "-o", "Account%256"),
                        ("sacctmgr", "-n", "-s", "list", "user", ada, "format=account%256"),
                        ("sshare", "-U", "--format", "Account%256", "--noheader")):
            assert set(say(cluster, *command, user=ada).split()) == {"physics"}
        adas = submit(cluster, "true", "-H", "-J", "same", user=ada)
        bobs = submit(cluster, "true", "-H", "-J", "same", user=bob)
        assert say(cluster, "squeue", "--me", "-ho", "%i", user=bob).split() == [bobs]
        assert say(cluster, "sacct", "-nXo", "JobID", user=bob).split() == [bobs]
        refused = cluster.start("scancel", adas, user=bob).wait()
        assert refused.code == 1 and "another user's" in refused.err
        say(cluster, "scancel", "--name", "same", user=bob)
        assert say(cluster, "squeue", "-ho", "%i %u").split() == [adas, ada]


@pytest.mark.parametrize("options", [["-p", "small", "-u", "root"], ["--only-job-state"]])
def test_nextflow_gets_two_columns(cluster, options):
    jobs = [finished(cluster, "exit 1", "-p", "small"), running(cluster, SLEEPER, "-p", "small"),
            submit(cluster, "true", "-H", "-p", "small")]
    rows = say(cluster, "squeue", "--noheader", "-o", "%i %t", "-t", "all", *options).splitlines()
    assert {f"{job} {state}" for job, state in zip(jobs, ("F", "R", "PD"))} <= set(rows)
    say(cluster, "scancel", *jobs)
    assert [cluster.finish(job)["state"] for job in jobs] == ["failed", "cancelled", "cancelled"]


def test_psij_gets_three_words_a_row(cluster):
    first = running(cluster, "scontrol show hostnames; " + SLEEPER, "-N3", "--exclusive")
    assert Path(f"slurm-{first}.out").read_text() == "n1\nn2\nn3\nup\n"
    reasons = {submit(cluster, "true", *options): reason for reason, options in {
        "Resources": [], "JobHeldUser": ["-H"], "Dependency": ["-d", first],
        "BeginTime": ["--begin=now+1hour"]}.items()}
    array = submit(cluster, "true", "-H", "-a", "1-2")
    rows = [row.split() for row in say(cluster, "squeue", "-O", "JobArrayID,StateCompact,Reason",
                                       "-t", "all", "--me").splitlines()]
    assert rows[0] == ["JOBID", "ST", "REASON"] and {len(row) for row in rows} == {3}
    assert all([job, "PD", reason] in rows for job, reason in reasons.items())
    ids = say(cluster, "squeue", "--me", "-o", "%i", "-h", "-r", "-t", "all").split()
    assert {first, f"{array}_1", f"{array}_2"} <= set(ids)
    assert say(cluster, "scancel", "-Q", first) == ""


def test_jobs_of_every_dialect_are_seen(cluster):
    native = cluster.submit("true", "--hold", "--name", "native")
    Path("job.pbs").write_text("true\n")
    pbs = say(cluster, "qsub", "-h", "-N", "torque", "job.pbs").partition(".")[0]
    assert say(cluster, "squeue", "-h", "-S", "-j", env={"SQUEUE_FORMAT": "%i=%j"}).split() == [
        f"{pbs}=torque", f"{native}=native"]


def test_a_start_is_forecast(cluster):
    first = running(cluster, SLEEPER, "-N3", "--exclusive", "-t", 60)
    submit(cluster, "true")
    start = datetime.fromisoformat(say(cluster, "squeue", "--start", "-ho", "%S").strip())
    end = datetime.fromisoformat(say(cluster, "squeue", "-j", first, "-ho", "%e").strip())
    assert timedelta(0) <= start - end < timedelta(minutes=5)


def test_sstat_measures_a_step_and_scancel_ends_only_that_step(cluster):
    Path("hog.py").write_text("import os, time\n"
                              "kept = b'x' * (60 * int(os.environ['SLURM_PROCID']) << 20)\n"
                              "print('up', flush=True)\ntime.sleep(600)\n")
    job = running(cluster, "srun /usr/bin/python3 hog.py; echo after; sleep 600", "-N2", times=2)
    rows = say(cluster, "sstat", "-anP", "-j", job,
               "-o", "JobID,NTasks,MaxRSSNode,MaxRSSTask,MaxRSS")
    script, step = [row.rsplit("|", 1) for row in rows.split()]
    assert (script[0], step[0]) == (f"{job}.batch|1|n1|0", f"{job}.0|2|n2|1")
    assert 60 << 10 < int(step[1].removesuffix("K")) < 100 << 10
    say(cluster, "scancel", f"{job}.0")
    cluster.await_output(job, "after")
    assert say(cluster, "sacct", "-nP", "-j", job, "-o", "State").split() == [
        "RUNNING", "RUNNING", "CANCELLED"]


def test_a_time_limit_is_told_from_a_failure(cluster):
    job = cluster.submit("sleep 600", "--time", "1s")
    cluster.finish(job)
    assert field(cluster, job, "State,ExitCode") == "TIMEOUT|0:0"
    assert "limit" in field(cluster, job, "SystemComment")


def test_sacct_keeps_to_its_window_over_many_pages(cluster):
    name = str(uuid.uuid4())
    array = submit(cluster, "true", "-H", "-a", "1-2500", "-J", name)
    say(cluster, "scancel", array)
    ask = ("sacct", "-nP", "-o", "JobID", "--name", name)
    assert say(cluster, *ask, "-S", "now-1hour") == f"{array}_[1-2500]\n"
    assert say(cluster, *ask, "-S", "now-1hour", "-s", "F") == ""
    assert say(cluster, *ask, "-S", "now+1minute") == ""
    assert say(cluster, *ask, "-S", "now-2days", "-E", "yesterday") == ""


def test_a_held_job_is_changed_and_released(cluster):
    job = submit(cluster, "echo $SLURM_JOB_NAME $SLURM_NNODES $SLURM_JOB_PARTITION", "-H")
    say(cluster, "scontrol", "update", "job", job, "Name=new", "NumNodes=2", "Partition=small")
    say(cluster, "scontrol", "release", job)
    assert cluster.output(job) == "new 2 small\n"


def test_a_dependency_and_a_list_of_nodes_can_be_cleared(cluster):
    first = submit(cluster, "true", "-H")
    job = submit(cluster, "hostname", "-d", f"afterok:{first}", "-x", "n[1-2]")
    say(cluster, "scontrol", "update", f"JobId={job}", "Dependency=", "ExcNodeList=")
    assert cluster.output(job) == "n1\n"


def test_sinfo_lists_bookings(cluster):
    booking = cluster.ask("book", "--at", "+30d", "--for", "90m", "--on", "n2", "-J", "course")
    row = say(cluster, "sinfo", "-T").splitlines()[1].split()
    cluster.muster("book", "--cancel", booking["id"]).check()
    assert row[:2] + row[4:] == ["course", "INACTIVE", "01:30:00", "n2"]


def test_a_path_cannot_forge_a_row(cluster):
    Path("a\nb").write_text("true\n")
    job = say(cluster, "sbatch", "--parsable", "-H", "-J", "plain", "a\nb").strip()
    assert say(cluster, "squeue", "-j", job, "-ho", "%o").lower().endswith("/a\\x0ab\n")


@pytest.mark.parametrize("command, words", [
    ("squeue -O JobID,Reasn", "did you mean reason"), ("squeue -o %5", "Invalid field"),
    ("squeue -u no-such-user", "Invalid user"), ("squeue -M other", "this one is 'head'"),
    ("squeue --yaml", "use --json"), ("sacct --json=v0.0.37", "shape of v0.0.43"),
    ("sreport user top start=today end=yesterday", "is after the end"),
    ("sreport -T billing user top", "muster usage"), ("sreport user top tree", "topcount="),
    ("sreport job sizes grouping=8,4", "rising"), ("sinfo -t asleep", "asleep"),
    ("sacct -S someday", "someday"),
    ("sacct -I 4", "not supported"), ("scontrol takeover", "invalid keyword"),
    ("sacctmgr add user ada", "only list"),
])
def test_what_cannot_be_honoured_is_refused(cluster, command, words):
    refused = cluster.start(*command.split()).wait()
    assert (refused.code, refused.out) == (1, "") and words in refused.err


def test_asking_starts_no_personal_cluster(folder, bin_folder):
    personal = Personal(folder)
    for command in ("squeue", "sacct", "sshare"):
        assert say(personal, bin_folder / "shims" / command, "--noheader") == ""
    assert not personal.state.exists()
