"""Shares, limits, calendars and background jobs, on a real cluster."""

import csv
import gzip
import json
import time

from tests.harness.jobs import GATED
from tests.harness.processes import Process, wait_until

BACKGROUND = '[[queue]]\nname = "idle"\nbackground = true\ncheckpoint_time = "2m"\n'


def test_a_preempted_mpi_program_resumes_from_its_checkpoint(make_cluster, built, folder):
    cluster = make_cluster(2)
    cluster.add_settings(BACKGROUND)
    low = cluster.submit(f"echo run $MUSTER_JOB_RESTARTS; muster run {built('checkpoint')}",
                         "-q", "idle", "-N", 2, "--exclusive")
    cluster.await_output(low, "from 0", times=2)
    saved = cluster.output(cluster.submit("cat count.0 count.1")).split()
    assert int(saved[0]) > 0 and saved[0] == saved[1]
    assert "run 1" in cluster.await_output(low, f"from {saved[0]}\n", times=2)
    (folder / "go").touch()
    record = cluster.finish(low)
    assert (record["state"], record["restarts"]) == ("completed", 1)


def test_only_the_owners_of_a_node_preempt_its_guests(make_cluster, users):
    owner, stranger = users[0], users[2]
    cluster = make_cluster(2)
    common, owned = cluster.nodes()
    cluster.config.write_text(cluster.config.read_text().replace(
        'name = "main"', f'name = "main"\nnodes = "{common}"'))
    cluster.add_settings(f'{BACKGROUND}nodes = "{owned}"\n'
                         f'[[queue]]\nname = "own"\nnodes = "{owned}"\nusers = ["{owner}"]\n')
    cluster.await_output(cluster.submit(GATED, "-n", 4), "began")
    guest = cluster.submit(GATED, "-q", "idle", "-n", 4, user=stranger)
    cluster.await_output(guest, "began")
    waiting = cluster.submit("true", user=stranger)
    assert cluster.finish(cluster.submit("true", "-q", "own", user=owner))["state"] == "completed"
    cluster.await_output(guest, "began", times=2)
    assert (cluster.job(guest)["restarts"], cluster.job(waiting)["state"]) == (1, "pending")


def test_a_job_continues_past_its_time_limit(personal):
    job = personal.submit("trap 'echo saved; exit' TERM; echo run $MUSTER_JOB_RESTARTS; "
                          "[ $MUSTER_JOB_RESTARTS = 1 ] || { sleep 600 & wait; }",
                          "--time", "4s", "--continue", 3)
    assert personal.output(job).split("\n") == ["run 0", "saved", "run 1", ""]


def test_shares_and_limits_are_explained_alike_everywhere(make_cluster, users, bin_folder, folder):
    busy, fresh = users[0], users[2]
    cluster = make_cluster(1)
    cluster.add_settings(f'''
        [[group]]
        name = "chem"
        share = 30
        members = ["@{users[1]}"]
        [[queue]]
        name = "urgent"
        urgent = true
        users = ["{fresh}"]
        [[limit]]
        jobs = 1
        ''')

    def slurm(*command):
        return cluster.start(bin_folder / "shims" / command[0], *command[1:]).check().out

    first = cluster.submit(GATED, "-n", 4, user=busy)
    cluster.await_output(first, "began")
    second, third = (cluster.submit("true", "-n", 4, user=user) for user in (busy, fresh))
    refused = cluster.muster("submit", "-q", "urgent", "--wrap", "true", user=busy)
    assert refused.code == 1 and "only for" in refused.err
    assert cluster.job(second)["reason"] == "its owner may have 1 job at a time, and has 1"
    assert slurm("squeue", "-ho", "%i %r", "-t", "PD").split("\n")[:2] == [
        f"{third} Resources", f"{second} AssocMaxJobsLimit"]

    factor = cluster.job(second)["priority"]["group_factor"]
    assert f"group chem: factor {factor:.3f}, for 100.0%" in cluster.muster("why", second).out
    assert slurm("sprio", "-hj", second, "-o", "%o %f").split() == ["chem", f"{factor:.7f}"]
    assert f"chem||30|{factor:.6f}" in slurm("sshare", "-anPo", "Account,User,RawShares,FairShare")

    (folder / "go").touch()
    assert cluster.finish(third)["ended"] <= cluster.finish(second)["started"]
    rows = list(csv.DictReader(cluster.muster("usage", "--csv").check().out.splitlines()))
    assert {(row["group"], row["user"]) for row in rows} == {("chem", busy), ("other", fresh)}
    held = sum(job["cpus"] * job["elapsed_s"] for job in cluster.ask("jobs", "--all"))
    assert abs(sum(float(row["cpu_hours"]) for row in rows) * 3600 - held) < 0.1
    assert cluster.ask("simulate", "--history")["jobs"] == 3


def test_maintenance_can_be_moved_and_a_faulty_policy_changes_nothing(make_cluster):
    cluster = make_cluster(1)

    def moment(hours):
        return time.strftime("%Y-%m-%dT%H:%M:00Z", time.gmtime(time.time() + hours * 3600))

    soon = moment(2)
    cluster.add_settings(f'[[maintenance]]\nname = "pump"\nfrom = {soon}\nfor = "8h"\n')
    long = cluster.submit("true", "--time", "3h")
    assert cluster.finish(cluster.submit("true", "--time", "1h"))["state"] == "completed"
    assert "would not end before maintenance (pump)" in cluster.job(long)["reason"]

    good = cluster.config.read_text().replace(soon, moment(5))
    cluster.config.write_text(good + "until = 2031-01-01\n")
    refused = cluster.muster("cluster", "reload")
    assert refused.code == 1 and f"muster.toml:{good.count(chr(10)) - 3}: " in refused.err
    assert cluster.ask("book")[0]["from"].startswith(soon[:-1])
    cluster.config.write_text(good)
    cluster.muster("cluster", "reload").check()
    wait_until(lambda: cluster.job(long)["state"] == "completed")


def test_usage_keeps_an_account_as_text(personal):
    personal.finish(personal.submit("true", "--account", '=1+1,"x"'))
    (row,) = csv.DictReader(personal.muster("usage", "--csv").check().out.splitlines())
    assert row["group"] == "'" + '=1+1,"x"'


def test_simulate_compares_policies_and_names_a_faulty_line(folder):
    jobs = [(1, 0, 100, 3, 200), (2, 10, 50, 4, 50), (3, 20, 5, 1, 60), (4, 30, 5, 1, -1)]
    text = "; MaxProcs: 4\r\n" + "".join(
        f"{id} {at} -1 {run} {cpus} -1 -1 -1 {limit} -1 1 1 1 -1 -1 -1 -1 -1\r\n"
        for id, at, run, cpus, limit in jobs)
    (folder / "t.swf.gz").write_bytes(gzip.compress(text.encode()))
    compared = Process(["muster", "simulate", "--policy", "fcfs,easy", "--json", "t.swf.gz"])
    assert [(one["jobs"], one["sum_wait_s"], one["jobs_left_out"])
            for one in json.loads(compared.check().out)] == [(3, 220, 1), (3, 90, 1)]
    (folder / "bad.swf").write_text(text + "5 1 2\n")
    refused = Process(["muster", "simulate", "bad.swf"]).wait()
    assert refused.code == 1 and "bad.swf:6" in refused.err
