"""What a job may use, as the kernel's cgroups enforce it."""

from tests.harness.jobs import placement
from tests.vm.site import gate

MIB = 1 << 20
TRY_GPUS = """for gpu in 0 1; do
  case $(cat /dev/nvidia$gpu 2>&1) in *permitted*) echo denied ;; *) echo allowed ;; esac
done; echo "$CUDA_VISIBLE_DEVICES/$MUSTER_JOB_GPUS"
"""


def test_an_mpi_job_runs_and_nothing_is_amiss(site, built):
    site.machine.put("/usr/local/bin/ring", built("ring"), "755")
    assert placement(site.run("muster run ring", "-n", 2)) == ["vm", "vm"]
    assert site.check("host-setup")["status"] == "ok"
    assert "enforced" not in site.muster("nodes").out


def test_a_job_cannot_leave_its_cpu(site):
    site.begin(gate("never"), "-n", 1)
    assert site.run("taskset -c 0,1 grep Cpus_allowed_list /proc/self/status").split()[1] == "1"


def test_a_job_can_open_only_its_own_gpus_and_counts_them_from_zero(site):
    assert site.run(TRY_GPUS).split() == ["denied", "denied", "/"]
    site.begin(gate("never"), "--gpus", 1)
    assert site.run(TRY_GPUS, "--gpus", 1).split() == ["denied", "allowed", "0/1"]


def test_a_job_that_outgrows_its_memory_is_told_so(site):
    job = site.submit("hog 100 true", "--mem", "50M")
    assert site.finish(job)["cause"] == "out-of-memory"
    assert "ask for more --mem" in site.history(job)


def test_peak_memory_is_that_of_all_processes_without_the_page_cache(site):
    job = site.submit("dd if=/dev/zero of=big bs=1M count=150; rm big;"
                      "hog 30 hog 30 sleep 3")
    assert 60 * MIB <= site.finish(job)["peak_memory_bytes"] <= 90 * MIB


def test_a_fork_bomb_stops_at_its_limit_and_is_named(site):
    # Reaching the real limit would take the emulator minutes, so it is lowered once it is seen.
    job = site.begin(f"{gate('bomb')}; for i in $(seq 40); do sleep 5 & done")
    limit = site.sh(f"cd $(find /sys/fs/cgroup -name 'muster-job-{job}-*' | grep -v 'memory/' |"
                    "grep -v cpuset/ | grep -v devices/); cat pids.max; echo 20 >pids.max")
    assert 100 < int(limit) < int(site.sh("cat /proc/sys/kernel/threads-max")) / 2
    site.open_gate("bomb")
    assert site.finish(job)["cause"] == "resource-limit"
    assert f"its limit of {limit} processes and threads on vm" in site.history(job)


def test_a_job_gets_the_limits_of_the_nodes_limits_conf(site):
    site.machine.put("/etc/security/limits.d/site.conf",
                     "* hard nofile 700\n@ada hard nofile 800\nada - rtprio 5\n")
    try:
        script = "prlimit --nofile --rtprio --memlock --noheadings --output SOFT,HARD"
        assert site.run(script).split() == ["800", "800", "5", "5", "unlimited", "unlimited"]
        assert site.run(script, user="bob").split()[:4] == ["700", "700", "0", "0"]
    finally:
        site.sh("rm /etc/security/limits.d/site.conf")


def test_system_v_segments_have_the_nodes_limits_and_go_with_their_job(site):
    site.sh("echo 77777777 >/proc/sys/kernel/shmmax")
    said = site.run("ipcmk --shmem 60M >/dev/null; ipcs -m | grep -c ada;"
                    "cat /proc/sys/kernel/shmmax")
    assert said.split() == ["1", "77777777"]
    assert "ada" not in site.sh("ipcs -m")


def test_promised_memory_is_safe_from_a_job_that_asked_for_none(site):
    # So small a machine's reserve is less than its system uses, and it would thrash for a minute.
    cap = "/sys/fs/cgroup/system.slice/muster-jobs.service/muster-jobs/memory.max"
    usual = site.sh(f"cat {cap}; echo 350M >{cap}")
    try:
        assert int(usual) == site.nodes()["vm"]["memory_mib"] * MIB
        assert_promise_is_kept(site, 200)
    finally:
        site.sh(f"echo {usual} >{cap}")


def assert_promise_is_kept(site, mib):
    """The job with the promise has the largest process, which the kernel would choose."""
    promised = site.begin(f"hog {mib} sh -c '{gate('promised')}'", "--mem", f"{mib + 50}M")
    greedy = site.submit(f"hog {mib // 3} " * 6 + "true", user="bob")
    assert site.finish(greedy)["cause"] == "out-of-memory"
    site.open_gate("promised")
    assert site.output(promised) == "began\n"


def test_a_job_that_is_killed_within_its_request_is_requeued_and_not_blamed(site):
    job = site.begin(f"[ $MUSTER_JOB_RESTARTS = 1 ] || muster run -n 1 hog 400 sh -c '{gate('x')}';"
                     "echo finished", "--mem", "450M")
    site.sh("systemd-run --wait -p OOMScoreAdjust=-1000 hog 600 true")
    said = site.output(job)
    assert said.endswith("finished\n") and "ask for more" not in said
    assert site.job(job)["restarts"] == 1
    assert "ran out of memory and killed it, though it was within its 450" in site.history(job)
