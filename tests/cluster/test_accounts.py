"""Limits, QOS, nested groups and budgets, on a real cluster."""

import pytest

from tests.harness.jobs import GATED
from tests.harness.processes import wait_until


@pytest.fixture
def slurm(bin_folder):
    def run(cluster, *command, **how):
        return cluster.start(bin_folder / "shims" / command[0], *command[1:], **how).check().out
    return run


def refusal(cluster, *options, **how):
    refused = cluster.muster("submit", *options, "--wrap", "true", **how)
    assert refused.code == 1, refused.out
    return refused.err


def test_a_job_cannot_escape_a_limit_on_memory_by_asking_for_none(make_cluster):
    cluster = make_cluster(1)
    cluster.add_settings('''
        [[queue]]
        name = "small"
        per_user.memory = "10M"
        ''')
    assert "of memory at a time" in refusal(cluster, "-q", "small")
    cluster.submit("true", "-q", "small", "--mem", "10M", "--hold")
    cluster.await_output(cluster.submit(GATED), "began")
    assert cluster.nodes()["n1"]["memory_used_mib"] == 0, "the limit does not count this job"


def test_a_queue_bounds_its_jobs_and_gives_them_memory(make_cluster, folder):
    cluster = make_cluster(2)
    cluster.add_settings('''
        [[queue]]
        name = "small"
        default_memory_per_cpu = "100M"
        per_job.nodes = 1
        per_user = { memory = "300M", submitted = 3 }
        ''')
    assert "allows each job 1 node in small" in refusal(cluster, "-q", "small", "-n", 5)
    assert "of memory at a time" in refusal(cluster, "-q", "small", "-n", 4)
    assert "3 jobs waiting or running in small" in refusal(cluster, "-q", "small", "-a", "1-4")

    first = cluster.submit(GATED, "-q", "small", "-n", 2)
    cluster.await_output(first, "began")
    second = cluster.submit("true", "-q", "small", "-n", 2)
    assert "of memory at a time in small, and has 200" in cluster.job(second)["reason"]

    outside = cluster.submit("true", "--hold", "-a", "1-2")
    moved = cluster.muster("change", outside, "-q", "small")
    assert moved.code == 1 and "this would make 4" in moved.err
    (folder / "go").touch()
    assert cluster.finish(second)["state"] == "completed"
    cluster.muster("change", outside, "-q", "small").check()


def test_a_qos_is_only_recorded_until_the_site_defines_one(make_cluster, users, slurm, folder):
    entitled, other = users[0], users[2]
    cluster = make_cluster(1)
    assert cluster.job(cluster.submit("true", "--qos", "any"))["qos"] == "any"
    cluster.add_settings(f'''
        [[qos]]
        name = "normal"
        [[qos]]
        name = "high"
        priority = 10
        users = ["{entitled}"]
        per_job = {{ time = "1h", cpus = 4 }}
        per_user.jobs = 1
        ''')
    assert "no QOS 'any'; choose from normal" in refusal(cluster, "--qos", "any", user=other)
    assert f"only for {entitled}" in refusal(cluster, "--qos", "high", user=other)
    assert "with the QOS high" in refusal(cluster, "--qos", "high", "--time", "2h", user=entitled)
    assert slurm(cluster, "sacctmgr", "-nP", "show", "qos",
                 "format=Name,Priority,MaxWall,MaxTRES,MaxJobsPU").split() == [
        "normal||||", "high|10|01:00:00|cpu=4|1"]

    cluster.await_output(cluster.submit(GATED, "-n", 4), "began")
    early = cluster.submit("true", "-n", 4, user=other)
    late = int(slurm(cluster, "sbatch", "--parsable", "--qos=high", "-n4", "--wrap", "true",
                     user=entitled))
    assert cluster.job(early)["qos"] == "normal"
    assert cluster.job(late)["request"]["time_limit_s"] == 3600
    assert "its QOS +10" in cluster.muster("why", late).out

    moved = cluster.submit("true", "--hold", "--time", "2h", user=entitled)
    for job, user, qos, words in ((early, other, "high", "only for"),
                                  (early, other, "any", "no QOS"),
                                  (moved, entitled, "high", "with the QOS high")):
        assert words in cluster.muster("change", job, "--qos", qos, user=user).err
    cluster.muster("change", moved, "--qos", "high", "--time", "1h", user=entitled).check()
    assert cluster.job(moved)["qos"] == "high"
    slurm(cluster, "scontrol", "update", f"job={moved}", "QOS=", user=entitled)
    assert cluster.job(moved)["qos"] == "normal"
    (folder / "go").touch()
    assert cluster.finish(late)["ended"] <= cluster.finish(early)["started"]


def test_a_parents_budget_binds_its_subgroups(make_cluster, slurm, folder):
    cluster = make_cluster(1)
    cluster.add_settings('''
        [billing]
        cpu = 2
        [[group]]
        name = "science"
        share = 3
        [[group]]
        name = "chem"
        parent = "science"
        share = 1
        [[group]]
        name = "bio"
        parent = "science"
        share = 3
        [[budget]]
        group = "science"
        hours = 10
        period = "once"
        from = "2020-01"
        ''')
    assert slurm(cluster, "sshare", "-nPo", "Account,NormShares,GrpTRESMins").splitlines() == [
        "science|1.000000|billing=600", " bio|0.750000|", " chem|0.250000|"]
    assert slurm(cluster, "sacctmgr", "-nP", "list", "assoc", "tree",
                 "format=Account,ParentName").splitlines()[1] == " bio|science"
    assert "\n  bio " in cluster.muster("usage", "--shares").out
    assert "need time limits" in refusal(cluster, "-A", "chem")
    assert "not a member" in refusal(cluster, "-A", "science", "--time", "1h")

    first = cluster.submit(GATED, "-A", "chem", "--time", "3h")
    cluster.await_output(first, "began")
    second = cluster.submit("true", "-A", "bio", "--time", "3h")
    assert cluster.job(second)["reason"] == (
        "it could cost 6.00 hours, and the budget of science has 4.00 left")
    assert slurm(cluster, "squeue", "-ho", "%r", "-t", "PD").strip() == "AssocGrpBillingMinutes"
    assert cluster.muster("usage", "-g", "bio").out.split()[-2:] == ["4.00", "never"]

    (folder / "go").touch()
    billed = sum(2 * cluster.finish(job)["elapsed_s"] for job in (first, second)) / 3600
    cluster.kill("head")
    cluster.revive("head")
    report = cluster.ask("usage")
    (budget,) = report["budgets"]
    assert billed > 0 and budget["committed"] == 0
    assert budget["used"] == pytest.approx(billed, abs=2e-6)
    assert sum(row["billed_hours"] for row in report["usage"]) == pytest.approx(budget["used"])


def test_changing_a_running_jobs_limit_cheats_no_budget(make_cluster, users):
    cluster, user = make_cluster(1), users[0]
    cluster.add_settings('''
        [[group]]
        name = "chem"
        [[budget]]
        group = "chem"
        hours = 4
        period = "once"
        from = "2020-01"
        ''')
    job = cluster.submit(GATED, "-A", "chem", "-n", 2, "--time", "1h", user=user)
    cluster.await_output(job, "began")
    refused = cluster.muster("change", job, "--time", "3h", user=user)
    assert refused.code == 1 and "the budget of chem allows no more" in refused.err
    cluster.muster("change", job, "--time", "2h", user=user).check()
    assert cluster.ask("usage")["budgets"][0]["left"] == pytest.approx(0, abs=1e-6)

    wait_until(lambda: cluster.job(job)["elapsed_s"] > 2)
    cluster.muster("change", job, "--time", "1s", user=user).check()
    ran = cluster.finish(job)["elapsed_s"]
    used_s = cluster.ask("usage")["budgets"][0]["used"] * 3600
    assert used_s == pytest.approx(2 * (ran - 0.1), abs=0.01)  # A tenth of its limit is forgiven.


def test_an_owner_cannot_get_round_the_rules_afterwards(make_cluster, users):
    cluster, user = make_cluster(1), users[0]
    cluster.add_settings('[[queue]]\nname = "small"\nper_user.submitted = 1\nper_job.time = "1h"\n')
    ended = cluster.finish(cluster.submit("true", "-q", "small", user=user))["id"]
    job = cluster.submit(GATED, "-q", "small", "--time", "10m", user=user)
    cluster.await_output(job, "began")
    assert "this would make 2" in cluster.muster("requeue", ended, user=user).err
    assert "at most 1h" in cluster.muster("change", job, "--time", "2h", user=user).err
    cluster.muster("change", job, "--time", "0", user=user).check()
    assert cluster.job(job)["request"]["time_limit_s"] == 3600
    cluster.muster("suspend", job).check()
    assert "only an administrator" in cluster.muster("requeue", job, user=user).err


def test_the_parts_of_a_job_are_billed_and_preempted_alike(make_cluster, bin_folder, folder):
    cluster = make_cluster(2)
    cluster.add_settings('''
        [[queue]]
        name = "alike"
        [[queue]]
        name = "dear"
        billing.cpu = 100
        [[queue]]
        name = "guest"
        background = true
        ''')
    for queue in ("alike", "dear", "guest"):
        (folder / "job").write_text(
            f"#!/bin/sh\n#SBATCH -p main -n1\n#SBATCH hetjob\n#SBATCH -p {queue} -n1\ntrue\n")
        done = cluster.start(bin_folder / "shims/sbatch", "job").wait()
        assert ("billed or preempted differently" in done.err) == (queue != "alike"), done


def test_room_is_kept_for_a_job_that_may_not_take_scattered_cpus(make_cluster):
    cluster = make_cluster(2)
    cluster.add_settings('[[queue]]\nname = "one"\nper_job.nodes = 1\npriority = 100\n')
    for node in cluster.names:
        cluster.await_output(cluster.submit(GATED, "-n", 2, "--on", node, "--time", "5m"), "began")
    job = cluster.submit("true", "-q", "one", "-n", 4, "--time", "5m")
    later = [cluster.submit(GATED, "--on", node, "--time", "5h") for node in cluster.names]
    wait_until(lambda: any(cluster.job(one)["started"] for one in later))
    assert [cluster.job(one)["state"] for one in later].count("pending") == 1
    assert cluster.ask("why", job)["expected_start"]


def test_a_job_that_ignores_its_time_limit_pays_for_that(make_cluster):
    cluster = make_cluster(1, kill_after='"2s"')
    cluster.add_settings('[[group]]\nname = "other"\n[[budget]]\ngroup = "other"\nhours = 1\n')
    cluster.finish(cluster.submit("trap '' TERM; sleep 100", "--time", "1s"))
    assert sum(row["billed_hours"] for row in cluster.ask("usage")["usage"]) * 3600 > 2.5


def test_a_user_with_a_large_share_goes_first_despite_more_usage(make_cluster, users, folder):
    small, large = users[:2]
    cluster = make_cluster(1)
    cluster.add_settings(f'''
        [[group]]
        name = "chem"
        members = {{ "{small}" = 1, "{large}" = 1000 }}
        ''')
    for user, cpus in [(large, 3), (small, 1)]:
        cluster.await_output(cluster.submit(GATED, "-n", cpus, user=user), "began")
    first, second = [cluster.submit("true", "-n", 4, user=user) for user in (small, large)]
    cluster.muster("queue", "stop", "main").check()
    (folder / "go").touch()
    wait_until(lambda: len(cluster.ask("jobs")) == 2)
    cluster.muster("queue", "start", "main").check()
    assert cluster.finish(second)["ended"] <= cluster.finish(first)["started"]


def test_a_limit_counts_licences(make_cluster, users, folder):
    cluster = make_cluster(1)
    cluster.config.write_text("licences = { solver = 5 }\n" + cluster.config.read_text())
    cluster.add_settings("[[limit]]\nlicences = { solver = 2 }\n")
    assert "each user 2 solver licences" in refusal(cluster, "--licences", "solver:3")
    cluster.await_output(cluster.submit(GATED, "--licences", "solver:2"), "began")
    waiting = cluster.submit("true", "--licences", "solver:1")
    assert cluster.output(cluster.submit("echo ran", "--licences", "solver:2", user=users[0]))
    assert "may have 2 solver licences at a time, and has 2" in cluster.job(waiting)["reason"]
    (folder / "go").touch()
    assert cluster.finish(waiting)["state"] == "completed"
    cluster.config.write_text(cluster.config.read_text().replace("solver = 2", "mesher = 2"))
    assert "has no licence 'mesher'" in cluster.muster("cluster", "reload").err


def test_reports_add_up_the_tree_and_keep_a_log_private(make_cluster, users, slurm):
    cluster = make_cluster(1)
    cluster.add_settings('[[group]]\nname = "science"\n'
                         '[[group]]\nname = "chem"\nparent = "science"\n'
                         '[[group]]\nname = "phys"\nparent = "science"\n')
    failing = "sleep 1; muster run -n 1 python3 -c 'raise ValueError(\"sec\" + \"ret\")'"
    jobs = [cluster.submit(failing, "-A", group, "-c", cpus, user=users[0])
            for group, cpus in (("chem", 3), ("phys", 1))]
    chem, phys = (job["cpus"] * job["elapsed_s"] for job in map(cluster.finish, jobs))
    rows = slurm(cluster, "sreport", "-nP", "-t", "sec", "cluster", "AccountUtilizationByUser",
                 "tree", "end=now", "format=Account,Login,Used").splitlines()
    assert rows == [f"root||{chem + phys:.0f}", f" science||{chem + phys:.0f}",
                    f"  chem||{chem:.0f}", f"   chem|{users[0]}|{chem:.0f}",
                    f"  phys||{phys:.0f}", f"   phys|{users[0]}|{phys:.0f}"]
    for command in (("sacct", "-a", "--json"), ("squeue", "-t", "all", "--json")):
        assert "secret" in slurm(cluster, *command, user=users[0])
        assert "secret" not in slurm(cluster, *command, user=users[2])
