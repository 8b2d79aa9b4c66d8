"""What a job uses: while it runs, and in its history."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.harness.cluster import Shared, running_cluster
from tests.harness.gpus import nvidia_machine
from tests.harness.jobs import GATED, write_program, write_script
from tests.harness.processes import wait_until

MIB = 1 << 20
# work MIB SECONDS: holds so much memory, writes as much, and computes for so long or until "go".
WORK = f"""#!{sys.executable}
import os, sys, time
held = b"x" * (int(sys.argv[1]) << 20)
with open(f"written.{{os.getpid()}}", "wb") as file:
    file.write(held)
print("began", flush=True)
while time.process_time() < float(sys.argv[2]) and not os.path.exists("go"):
    sum(range(100000))
"""


@pytest.fixture(scope="module")
def two_nodes(as_root, public_folder, bin_folder):
    def prepare(cluster):
        sendmail = write_program(cluster.home / "sendmail", f"cat >{cluster.home}/mail")
        cluster.configure(sendmail=f'["{sendmail}"]')
        cluster.env["PATH"] = f"{bin_folder}/shims:{os.environ['PATH']}"
    with running_cluster(public_folder, 2, prepare) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_nodes, folder):
    write_script("work", WORK)
    yield two_nodes
    two_nodes.cancel_all()


def sacct(cluster, job, fields):
    lines = cluster.start("sacct", "-nP", "--units=K", "-j", job, "-o", f"JobID,{fields}").check()
    rows = [line.split("|") for line in lines.out.splitlines()]
    return {row[0].partition(".")[2]: row[1:] for row in rows}


def seconds(clock):
    return sum(float(part) * 60 ** i for i, part in enumerate(reversed(clock.split(":"))))


def ranks_of(cluster, job, count, condition=lambda task: True, **how):
    def found():
        ranks = [task for task in cluster.ask("top", job, **how)["tasks"]
                 if task["rank"] is not None]
        return ranks if len(ranks) == count and all(map(condition, ranks)) else None
    return wait_until(found)


def test_a_job_and_its_step_agree_with_time(cluster):
    job = cluster.finish(cluster.submit(
        "srun /usr/bin/time -o times -f '%U %S %M %O' ./work 200 3", "--mem", "1G"))
    user, system, peak_kib, blocks = map(float, Path("times").read_text().split())
    assert job["cpu_time_s"] == pytest.approx(user + system, rel=0.05)
    assert job["peak_memory_bytes"] == pytest.approx(peak_kib * 1024, rel=0.05)
    assert job["written_bytes"] == pytest.approx(blocks * 512, rel=0.05)

    rows = sacct(cluster, job["id"], "TotalCPU,UserCPU,MaxRSS,MaxDiskWrite")
    total, in_user, peak, written = rows["0"]
    assert seconds(total) == pytest.approx(user + system, rel=0.05)
    assert seconds(in_user) == pytest.approx(user, rel=0.05)
    assert float(peak[:-1]) == pytest.approx(peak_kib, rel=0.05)
    assert float(written[:-1]) * 2 == pytest.approx(blocks, rel=0.05)
    assert seconds(rows["batch"][0]) + seconds(total) == pytest.approx(seconds(rows[""][0]))

    usage = cluster.ask("top", job["id"])
    spent = sum(point["cpus"] for point in usage["series"]) * usage["interval_s"]
    assert spent == pytest.approx(user + system, abs=usage["interval_s"])


def test_a_step_names_its_largest_rank(cluster):
    job = cluster.submit("srun sh -c 'exec ./work $((SLURM_PROCID == 2 ? 90 : 10)) 0'",
                         "-N", 2, "-n", 4)
    cluster.finish(job)
    most, node, rank, mean = sacct(cluster, job, "MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS")["0"]
    assert (node, rank) == ("n2", "2") and 90 < int(most[:-1]) / 1024 < 120
    assert 30 < float(mean[:-1]) / 1024 < 60


@pytest.mark.parametrize("launcher", ["srun", "muster run", "mpiexec.mpich -n 2",
                                      "mpiexec.openmpi --allow-run-as-root --map-by node -n 2"])
def test_usage_is_live_by_rank_under_any_launcher(cluster, launcher):
    job = cluster.submit(f"{launcher} ./work 50 1000", "-N", 2, "-n", 2, "--mem", "500M")
    ranks = ranks_of(cluster, job, 2, lambda task: task["cpu_time_s"] > 0.5 < task["cpu_percent"])
    assert [(task["rank"], task["node"], task["program"]) for task in ranks] == [
        (0, "n1", "work"), (1, "n2", "work")]
    assert all(50 < task["memory_bytes"] / MIB < 80 for task in ranks)
    listed = cluster.job(job)
    assert listed["state"] == "running" and listed["cpu_time_s"] > 1
    assert listed["peak_memory_bytes"] > 50 * MIB and 0 < listed["efficiency"] < 1.1


def test_top_shows_a_job_against_what_it_was_given(cluster):
    job = cluster.submit("srun ./work 50 1000", "-n", 2, "--mem", "500M", "--time", "10m")
    ranks_of(cluster, job, 2, lambda task: task["cpu_time_s"] > 0.5)
    shown = cluster.muster("top", job).check().out
    assert re.search(r"it has used \S+ MiB of 500.0 MiB, \d+s of 10m and \d+% of 2 CPUs", shown)
    assert re.search(r"(?m)^CPUs +\S+ of 2 +[_.:=+*#-]+$", shown)
    assert re.search(r"(?m)^0 +1 +n1 +work +\d+% +[56]\d\.\d MiB", shown)
    assert seconds(sacct(cluster, job, "TotalCPU")["0"][0]) > 1


def test_usage_outlasts_the_controller_and_the_agent(make_cluster):
    cluster = make_cluster(1)
    write_script("work", WORK)
    job = cluster.submit("srun ./work 50 1000")
    ranks_of(cluster, job, 1, lambda task: task["cpu_time_s"] > 2)
    for host in ("head", "n1"):
        cluster.kill(host)
        cluster.revive(host)
    ranks_of(cluster, job, 1, lambda task: task["cpu_time_s"] > 2)
    Path("go").touch()
    cluster.finish(job)
    cluster.kill("head")
    cluster.revive("head")
    kept = cluster.ask("top", job)
    assert kept["series"][0]["cpus"] > 0 and kept["sampled"] is None
    assert [task["program"] for task in kept["tasks"] if task["rank"] == 0] == ["work"]


def test_what_a_lost_node_had_used_still_counts(make_cluster):
    cluster = make_cluster(1)
    write_script("work", WORK)
    job = cluster.submit("srun ./work 50 1000", "--no-requeue")
    ranks_of(cluster, job, 1, lambda task: task["cpu_time_s"] > 1)
    cluster.reboot("n1")
    cluster.revive("n1")
    ended = cluster.finish(job)
    assert ended["cause"] == "node-failure" and ended["cpu_time_s"] > 1
    assert cluster.ask("top", job)["series"]


def test_why_seff_and_the_mail_say_what_to_ask_for(cluster):
    job = cluster.submit("./work 250 1", "--mem", "2G", "--time", "10m", "--mail-on", "end",
                         "--mail-to", "ada@example.org")
    cluster.finish(job)
    mail = cluster.folder.parent / "mail"
    wait_until(lambda: mail.exists() and "For more" in mail.read_text())
    seff = cluster.start("seff", job).check().out
    for text in (cluster.history(job), seff, mail.read_text()):
        assert re.search(r"used 2\d\d\.\d MiB of 2.0 GiB, \S+ of 10m and \d+% of 1 CPU; "
                         r"next time ask for 400.0 MiB and 1m", text), text
    assert "State: COMPLETED (exit code 0)\nCores: 1\nCPU Utilized: 00:00:01\n" in seff
    assert re.search(r"Memory Efficiency: 1[23]\.\d\d% of 2.00 GB \(2.00 GB/node\)", seff)


def test_seff_on_jobs_that_have_not_run(cluster):
    assert "PENDING state" in cluster.start("seff", cluster.submit("true", "--hold")).check().out
    missing = cluster.start("seff", 99999).wait()
    assert missing.code == 2 and "Job not found" in missing.err
    assert "name one job" in cluster.start("seff").wait().err


def test_only_its_owner_and_administrators_see_inside_a_job(cluster, users):
    job = cluster.submit(GATED, user=users[0])
    cluster.await_output(job, "began")
    for command in ("top", "stacks"):
        assert "another user's" in cluster.muster(command, job, user=users[1]).err
        cluster.muster(command, job, user=users[0]).check()
        cluster.muster(command, job).check()
    assert cluster.ask("why", job, user=users[1])["bottleneck"] is None


def test_nodes_show_their_real_load_and_free_memory(cluster):
    node = wait_until(lambda: [one for one in cluster.nodes().values() if one["load"]])[0]
    total_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / MIB
    assert 0 < node["memory_free_mib"] < total_mib
    assert re.fullmatch(r"n\[1-2\] \d+\.\d\d(-\d+\.\d\d)? \d+(-\d+)?\n",
                        cluster.start("sinfo", "-h", "-o", "%N %O %e").check().out)
    assert re.search(r"CPULoad=\d.*FreeMem=\d",
                     cluster.start("scontrol", "-o", "show", "node", "n1").check().out)


def test_gpu_use_is_sampled_and_idle_gpus_are_named(make_hosts, folder):
    cluster = Shared(make_hosts(1), folder, init=[])
    cluster.env_of = {"n1": nvidia_machine(folder / "n1")}
    with cluster:
        job = cluster.submit("srun sh -c 'echo 80 $$ >n1/gpu1; exec sleep 1000'",
                             "--gpus", "a100:2")
        (rank,) = ranks_of(cluster, job, 1, lambda task: task["gpu_percent"] == 80)
        assert rank["gpu_memory_bytes"] == 2 << 30
        assert {gpu["id"]: gpu["percent"] for gpu in cluster.ask("top", job)["gpus"]} == {
            "0": 0, "1": 80}
        assert 0 < cluster.job(job)["gpu_efficiency"] <= 0.4
        found = cluster.ask("why", job)
        assert found["bottleneck"] == "idle-gpus" and "1 of its 2 GPUs idle (0 on n1)" in str(found)

        (folder / "n1/gpu0").write_text("60 1")
        assert "sound" in cluster.ask("why", job)["summary"]
        instance = cluster.submit("sleep 1000", "--gpus", "1g.10gb:1")
        gpus = wait_until(lambda: cluster.ask("top", instance)["gpus"])
        assert (gpus[0]["percent"], gpus[0]["total_memory_bytes"]) == (None, 10 << 30)
        assert cluster.ask("why", instance)["bottleneck"] == "unknown"


def test_gpu_time_is_counted_on_after_the_meter_is_killed(make_hosts, folder):
    cluster = Shared(make_hosts(1), folder, init=[])
    cluster.env_of = {"n1": nvidia_machine(folder / "n1")}

    def busy_gpus():
        return [point["gpus"] or 0 for point in cluster.ask("top", job)["series"]]

    with cluster:
        job = cluster.submit("echo 100 $$ >n1/gpu1; exec sleep 1000", "--gpus", "a100:2")
        wait_until(lambda: sum(busy_gpus()) > 1.5)
        meter, = cluster.hosts.pids("n1", "muster-meter")
        os.kill(meter, signal.SIGKILL)
        # At this rate, a count that began again would take minutes to pass the old one.
        (folder / "n1/gpu1").write_text("1 1")
        wait_until(lambda: busy_gpus()[-2:] == pytest.approx([0.01, 0.01], abs=0.005))
