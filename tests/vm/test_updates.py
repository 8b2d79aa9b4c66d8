"""What updating the host does to its jobs."""

from tests.vm.site import gate


def test_a_job_outlasts_needrestart_and_an_upgrade(site):
    job = site.begin(f"{gate('updated')}; srun echo stepped")
    agent = site.sh("systemctl show --property MainPID muster-agent")
    site.sh("dpkg --install muster.deb")
    assert site.sh("systemctl show --property MainPID muster-agent") != agent

    # The keeper still runs the program that was replaced, which is what needrestart looks for.
    assert "muster-jobs.service" in site.sh("needrestart -r a -l 2>&1")
    assert site.machine.start("systemctl", "restart", "muster-jobs").wait().code != 0
    site.open_gate("updated")
    assert site.output(job) == "began\nstepped\n"
    assert site.job(job)["restarts"] == 0


def test_health_names_a_unit_that_an_update_could_restart(site):
    change = "/etc/systemd/system/muster-jobs.service.d/old.conf"
    site.machine.put(change, "[Unit]\nRefuseManualStop=no\n")
    try:
        site.sh("systemctl daemon-reload")
        assert "restarts muster-jobs.service" in site.check("host-setup")["message"]
    finally:
        site.sh(f"rm {change}; systemctl daemon-reload")
