"""A real NFS server that fills and hangs."""

import time

from tests.harness.processes import wait_until
from tests.vm.site import gate

# 32 MiB at 2 MiB a second, which is a third of freeze_below. It flushes only at the end.
WRITER = """perl -e 'open(F, ">/small/out"); for (1..64) {
  syswrite(F, "x" x (1 << 19)) or die $!; select(undef, undef, undef, 0.25) } close(F) or die $!'"""


def test_a_writer_that_never_flushes_is_frozen_before_the_export_is_full(site):
    # A real writer outruns the kernel's own flushing, and this slow one would not.
    site.sh("sysctl vm.dirty_writeback_centisecs=0 vm.dirty_background_ratio=19")
    job = site.submit(WRITER)
    try:
        stopped = site.await_job(job, lambda now: now["state"] == "suspended" or now["ended"])
        assert stopped["state"] == "suspended", site.muster("logs", job).out
        site.sh("sync /small/out; mount -o remount,size=64m /srv/small")
        site.output(job)
        assert site.sh("stat --format %s /srv/small/out") == str(32 << 20)
    finally:
        site.sh("rm /small/out; mount -o remount,size=24m /srv/small")
        site.sh("sysctl vm.dirty_writeback_centisecs=500 vm.dirty_background_ratio=10")


def test_the_time_that_a_job_waits_for_the_server_is_given_back(site):
    needy = site.begin(f"{gate('write')}; touch /work/late; echo written", "--time", "15s")
    idle = site.begin("echo began; sleep 1000", "--time", "15s")
    site.sh("rpc.nfsd 0; touch /run/gate.write")
    began = time.monotonic()
    try:
        site.await_job(needy, lambda now: "stalled, as vm gets no answer" in (now["reason"] or ""))
        assert site.finish(idle)["cause"] == "time-limit"
        wait_until(lambda: time.monotonic() - began > 15)
        assert site.job(needy)["state"] == "running"
    finally:
        site.sh("rpc.nfsd 8")
    assert site.output(needy) == "began\nwritten\n"
    assert "/work" in site.history(needy)
    site.await_node("idle")


def test_a_job_is_not_failed_for_a_mount_that_has_just_gone(site):
    site.sh("mkdir -p -m 777 /work/here")
    job = site.submit("pwd", "--hold", folder="/work/here")
    site.sh(f"umount /work; muster release {job}")
    try:
        assert "/work is not mounted" in site.await_node("drained")["reason"]
        settled = site.await_job(job, lambda now: now["state"] in ("pending", "failed"))
        assert settled["state"] == "pending"
    finally:
        site.sh("mount /work")
    assert site.output(job) == "/work/here\n"
