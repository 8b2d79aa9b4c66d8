"""Real logins by ssh, with logind, and with and without the PAM module."""

import pytest

from tests.vm.site import PAM_LINES, gate


@pytest.mark.parametrize("has_private_tmp", [False, True])
def test_a_logout_leaves_a_jobs_shared_memory(site, has_private_tmp):
    site.set_private_tmp(has_private_tmp)
    name = f"logout{has_private_tmp}"
    job = site.begin(f"echo posix >/dev/shm/x; ipcmk --shmem 4096 >/dev/null; {gate(name)};"
                     "cat /dev/shm/x; rm /dev/shm/x; ipcs -m | grep -c ada")
    site.set_private_tmp(False)
    site.machine.log_in("ada", "true").check()
    site.await_logout("ada")
    site.open_gate(name)
    assert site.output(job).split() == ["began", "posix", "1"]


def test_health_names_a_setting_of_logind_that_overrides_ours(site):
    site.machine.put("/etc/systemd/logind.conf.d/zz.conf", "[Login]\nRemoveIPC=yes\n")
    try:
        site.sh("systemctl restart systemd-logind")
        assert "set RemoveIPC=no" in site.check("host-setup")["message"]
    finally:
        site.sh("rm /etc/systemd/logind.conf.d/zz.conf; systemctl restart systemd-logind")


@pytest.fixture
def guarded(site):
    site.sh(f"cp /etc/pam.d/sshd sshd.pam; echo '{PAM_LINES}' >>/etc/pam.d/sshd")
    yield site
    site.sh("cp sshd.pam /etc/pam.d/sshd")


def test_only_a_job_admits_and_the_login_lives_and_ends_in_it(guarded):
    log_in = guarded.machine.log_in
    guarded.set_private_tmp(True)
    job = guarded.begin(f"touch /tmp/own; ipcmk --shmem 4096; {gate('never')}", "--gpus", 1)
    guarded.set_private_tmp(False)
    refused = log_in("bob", "echo in").wait()
    assert refused.out == "" and "you have no job or booking on vm" in refused.err

    guarded.sh("systemctl stop muster-agent")
    login = log_in("ada", "cat /proc/self/cgroup /dev/nvidia1; ls /tmp; ipcs -m;"
                          "echo job $MUSTER_JOB_ID; exec sleep 1000").await_output(f"job {job}")
    guarded.sh("systemctl start muster-agent")
    assert f"/muster-job-{job}-" in login.out and "not permitted" in login.err
    assert "own\n" in login.out and " ada " in login.out
    guarded.muster("cancel", job).check()
    assert guarded.finish(job)["state"] == "cancelled" and login.wait().code != 0
    assert log_in("ada", "true").wait().code != 0
    assert guarded.check("host-setup")["status"] == "ok"


def test_a_booking_admits_for_as_long_as_it_is_held(guarded):
    booking = guarded.ask("book", "--nodes", 1, "--for", "10m", user="bob")["id"]
    guarded.machine.log_in("bob", "true").check()
    assert guarded.machine.log_in("ada", "true").wait().code != 0
    guarded.muster("book", "--cancel", booking, user="bob").check()
    assert guarded.machine.log_in("bob", "true").wait().code != 0


def test_root_gets_in_whatever_is_broken(guarded):
    def admits(user):
        return guarded.machine.log_in(user, "true").wait().code == 0

    guarded.sh("usermod --groups staff bob")
    assert admits("bob")
    guarded.sh("usermod --groups '' bob; cd /usr/libexec/muster; mv muster-login /root")
    try:
        assert admits("root") and not admits("bob")
        guarded.sh("mv /usr/libexec/muster/pam_muster.so /root")
        assert admits("root")
    finally:
        guarded.sh("mv muster-login pam_muster.so /usr/libexec/muster")
