"""A personal cluster that is started from a real login, and is then left."""

import pytest

from tests.harness.processes import wait_until
from tests.vm.site import booted, gate


@pytest.fixture(scope="module")
def host(public_folder, deb):
    with booted(public_folder) as site:
        site.install(deb)
        yield site


@pytest.fixture
def site(host):
    yield host
    host.muster("cluster", "stop")
    host.sh("systemctl unmask polkit; loginctl disable-linger ada")
    host.await_logout("ada")


def kill_at_logout(site, answer):
    site.machine.put("/etc/systemd/logind.conf.d/kill.conf",
                     f"[Login]\nKillUserProcesses={answer}\n")
    site.sh("systemctl restart systemd-logind")


def submit_and_log_out(site, script, options=""):
    site.machine.put("/home/ada/job.sh", f"#!/bin/sh\n{script}\n")
    login = site.machine.log_in("ada", f"muster submit {options} job.sh").check()
    return int(login.out), login.err


def await_the_reckoning(site):
    """Bob logs out later, so when logind has dealt with him it has dealt with ada."""
    site.machine.log_in("bob", "true").check()
    site.await_logout("bob")


@pytest.mark.parametrize("kills", ["no", "yes"])
def test_a_job_outlasts_the_logout_and_keeps_its_memory_limit(site, kills):
    kill_at_logout(site, kills)
    job, said = submit_and_log_out(site, f"{gate(kills)}; hog 100 true", "--mem 50M")
    assert ("turned on lingering" in said) == (kills == "yes")
    await_the_reckoning(site)
    site.open_gate(kills)
    ended = site.finish(job)
    assert (ended["cause"], ended["restarts"]) == ("out-of-memory", 0)


def test_a_user_who_may_not_linger_is_told_and_the_job_is_not_lost(site):
    kill_at_logout(site, "yes")
    site.sh("systemctl mask --now polkit")
    assert "loginctl enable-linger ada" in site.check("host-setup", user="ada")["message"]
    site.machine.put("/home/ada/job.sh", """#!/usr/bin/perl
        $| = 1; $SIG{TERM} = sub { print "term\\n"; $told ||= time }; print "began\\n";
        sleep 1 until $ENV{MUSTER_JOB_RESTARTS} || $told && time > $told + 2""")
    login = site.machine.log_in("ada", "muster submit -o once.out job.sh && "
                                       "until grep -q began once.out; do sleep 0.5; done").check()
    assert "ask its administrator for: loginctl enable-linger ada" in login.err
    wait_until(lambda: "active" != site.sh("systemctl is-active user@1000 || true"))
    site.await_logout("ada")
    assert site.output(int(login.out)).split() == ["began", "term", "began"]
