"""The tarball and the RPM under a real systemd, and an upgrade from the first release."""

import os
from pathlib import Path

import pytest

from tests.harness.packages import package
from tests.harness.processes import wait_until
from tests.vm.site import PAM_LINES, booted, gate


@pytest.fixture
def site(as_root, public_folder):
    with booted(public_folder) as new:
        yield new


def assert_is_a_sound_node(site, upgrade):
    site.form_cluster(with_nfs=False)
    assert site.check("host-setup")["status"] == "ok"
    job = site.begin(f"{gate('upgraded')}; srun echo stepped")
    site.sh(f"echo '{PAM_LINES}' >>/etc/pam.d/sshd")
    assert site.machine.log_in("ada", "echo $MUSTER_JOB_ID").check().out == f"{job}\n"
    assert site.machine.log_in("bob", "true").wait().code != 0

    agent = site.sh("systemctl show --property MainPID muster-agent")
    site.sh(upgrade)
    assert site.sh("systemctl show --property MainPID muster-agent") != agent
    site.open_gate("upgraded")
    assert site.output(job) == "began\nstepped\n"


def assert_is_gone(site):
    assert site.sh("systemctl list-unit-files --no-legend 'muster*' || true") == ""
    assert site.machine.start("pgrep", "-x", "musterd").wait().code == 1
    site.machine.log_in("bob", "true").check()


def test_the_tarball_installs_its_units_from_a_place_that_only_root_can_change(site, public_folder):
    site.machine.put("/root/muster.tgz", package("tarball", public_folder))
    site.sh("mkdir /opt/m; tar xf muster.tgz --strip-components=1 -C /opt/m; chown ada /opt/m")
    install = "/opt/m/share/muster/install-units"
    assert "others could replace" in site.machine.start(install).wait().err
    site.sh(f"chown root /opt/m; {install}; ln -s /opt/m/bin/muster /usr/local/bin")
    assert_is_a_sound_node(site, upgrade=install)
    site.sh(f"{install} --remove")
    assert_is_gone(site)


def test_the_rpm(site, public_folder):
    site.machine.put("/root/muster.rpm", package("rpm", public_folder))
    assert site.sh("rpm -qp --requires muster.rpm | grep -v rpmlib | sort -u").splitlines() == [
        "/bin/sh", "glibc >= 2.17"]
    # Debian has no glibc that rpm knows of, and keeps PAM's modules in another folder.
    install = "rpm --force-debian --nodeps --upgrade --replacepkgs muster.rpm"
    site.sh(f"{install}; ln -s /usr/lib64/security/pam_muster.so /usr/lib/*-gnu/security/")
    assert_is_a_sound_node(site, upgrade=install.replace("--upgrade --replacepkgs", "--reinstall"))
    site.sh("rpm --force-debian --erase muster")
    assert_is_gone(site)


def test_a_job_of_the_first_release_outlasts_the_upgrade(site, deb):
    old_deb = next((Path(os.environ["MUSTER_OLD_BIN"]).parent / "packages").glob("*.deb"))
    site.install(old_deb)
    site.form_cluster(with_nfs=False)
    old = site.begin(f"{gate('upgraded')}; echo ended")
    site.install(deb)
    site.sh("needrestart -r a -l")
    wait_until(lambda: site.muster("jobs").code == 0)
    assert "muster-jobs/muster-job-" in site.run("cat /proc/self/cgroup")
    site.open_gate("upgraded")
    assert site.output(old) == "began\nended\n"
    assert site.job(old)["restarts"] == 0
