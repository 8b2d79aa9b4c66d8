"""Reboots, clean and not, with a job running, under each version of cgroups."""

import pytest

from tests.harness.processes import wait_until
from tests.vm import test_limits
from tests.vm.site import booted, gate

VERSION_1 = "systemd.unified_cgroup_hierarchy=0"

# It takes two seconds to tidy up, in which a second SIGTERM would show. It keeps no file open in
# /work, so that could be unmounted under it.
COUNTS_SIGNALS = """exec perl -e '$| = 1; print "began\\n";
  sub note { open(F, ">>/work/signals") or die; print F "@_\\n"; close F }
  $SIG{TERM} = sub { note "term"; $told ||= time };
  sleep 1 until $ENV{MUSTER_JOB_RESTARTS} || $told && time > $told + 2; note "done"'"""


@pytest.fixture(scope="module", params=["", VERSION_1], ids=["version 2", "version 1"])
def lasting_site(request, public_folder, deb):
    with booted(public_folder, request.param) as site:
        site.install(deb)
        site.form_cluster()
        assert ("memory" in site.sh("ls /sys/fs/cgroup").split()) == (request.param == VERSION_1)
        yield site


def mount_late(site, job):
    """The agent is up before the job's folder is, and the job must wait for it."""
    wait_until(lambda: site.check("mount", "--cluster", "vm")["message"].startswith("waiting for"))
    site.await_job(job, lambda now: now["state"] == "pending")
    assert site.nodes()["vm"]["state"] == "booting"
    site.sh("touch /run/late")


def test_a_clean_reboot_signals_once_and_the_job_runs_again_when_its_mount_has_come(site):
    site.sh("rm -f /work/signals")
    job = site.begin(COUNTS_SIGNALS)
    site.machine.reboot()
    mount_late(site, job)
    site.output(job)
    assert site.sh("cat /work/signals").split() == ["term", "done", "done"]
    assert site.job(job)["restarts"] == 1


def test_a_hard_reset_loses_neither_a_running_job_nor_one_just_accepted(site):
    site.sh("mkdir -p -m 777 /work/reset; sync")
    running = site.begin(f"[ $MUSTER_JOB_RESTARTS = 1 ] || {{ {gate('never')}; }}", "--exclusive",
                         folder="/work/reset")
    waiting = site.submit("echo ran")
    site.machine.reset()
    mount_late(site, running)
    site.output(running)
    assert site.output(waiting) == "ran\n"


def test_limits_hold_after_systemd_is_reloaded(site):
    job = site.begin(f"{gate('reloaded')}; cat /dev/nvidia0; hog 100 true", "--mem", "50M")
    site.sh("systemctl daemon-reload; systemctl restart muster-agent; touch /run/gate.reloaded")
    assert site.finish(job)["cause"] == "out-of-memory"
    assert "not permitted" in site.muster("logs", job).out


@pytest.mark.parametrize("check", [
    test_limits.test_a_job_cannot_leave_its_cpu,
    test_limits.test_a_job_can_open_only_its_own_gpus_and_counts_them_from_zero,
    test_limits.test_peak_memory_is_that_of_all_processes_without_the_page_cache,
    test_limits.test_a_fork_bomb_stops_at_its_limit_and_is_named,
    test_limits.test_a_job_that_is_killed_within_its_request_is_requeued_and_not_blamed,
], ids=lambda check: check.__name__.removeprefix("test_"))
def test_after_the_reboots(site, check):
    check(site)


def test_promised_memory_is_safe_when_the_whole_machine_runs_out(site):
    test_limits.assert_promise_is_kept(site, 400)
