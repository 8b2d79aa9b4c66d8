"""Hosts that get their settings from the controller, and files that are stale or faulty."""

import json
import os
import shutil
import signal
import time

import pytest

from tests.harness.cluster import Shared
from tests.harness.jobs import GATED
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits

FAULTS = ['[[queue]\nname = "x"\n', "[containers]\nruntime = 'of a later release'\n",
          '[[queue]]\nname = "x"\ndefault_time = "2h"\nmax_time = "1h"\n']


@pytest.fixture
def make(make_hosts, folder):
    """Gives a cluster whose daemons have not started."""
    made = []

    def make_one(count, *arguments, **options):
        made.append(Shared(make_hosts(count), folder, *arguments, **options))
        return made[0]
    yield make_one
    made[0].__exit__()


def start(cluster, *hosts):
    for host in hosts:
        cluster.revive(host)
    cluster.await_state("idle", *[host for host in hosts if host in cluster.names])


def site_check(name, command, hosts=""):
    return f'[[check]]\nname = "{name}"\ncommand = "{command}"\n' + (
        hosts and f'hosts = "{hosts}"\n')


def checks_on(cluster, host, **how):
    return [check["name"] for check in json.loads(
        cluster.muster("health", "--json", on=host, **how).out)]


def saved_on(config):
    """All that an agent with a folder of its own has written of its settings."""
    return {file.name: file.read_bytes() for file in config.parent.glob("state/*/settings*")
            if file.suffix != ".new"}


def admits(cluster, bin_folder, host, user, config):
    """Asks the PAM module's helper, as the module would."""
    asked = cluster.start(bin_folder / "muster-login", "account", user, f"config={config}", on=host)
    return asked.check().out.startswith("admit")


def test_a_host_needs_only_its_key_and_the_controllers_name(make, users, bin_folder, folder):
    cluster = make(3, ("--cpus", 4, "--login", "n3"), ["n1", "n2"])
    cluster.configure(web_url='"https://example.org/"', sendmail='["mail", "-p", "SECRET"]')
    cluster.append(site_check("own", "true PRIVATE") + site_check("other", "true SECRET", "n2"))
    config = {host: cluster.separate(host) for host in cluster.hosts.names}
    assert "will get its settings from head" in cluster.muster("cluster", "check", on="n1").out
    cluster.revive("n1").await_output("no connection to the controller")
    start(cluster, "head", "n2", "n3")
    cluster.await_state("idle", "n1")
    cluster.daemons["head"].await_output("n3 is connected")
    wait_until(lambda: all("settings" in saved_on(file) for file in config.values()))

    user = {"user": users[0]}
    job = cluster.submit(f"muster run hostname; muster jobs; {GATED}", "-N", 2, on="n3", **user)
    assert {"n1", "n2"} < set(cluster.await_output(job, "began").split())
    assert "memory" not in (cluster.nodes()["n1"]["not_enforced"] or "")
    link = cluster.muster("web", "--link", on="n3", **user).check().out
    assert link.startswith("https://example.org/#")
    assert not any(node["stale_config"] for node in cluster.nodes().values())

    saved = saved_on(config["n1"])
    assert b"SECRET" not in b"".join(saved.values()) and b"PRIVATE" in saved["settings"]
    found = cluster.start("grep", "-sl", "PRIVATE", *config["n1"].parent.glob("state/n1/sett*"),
                          on="n1", **user)
    assert found.wait().out == ""
    assert "own" in " ".join(checks_on(cluster, "n1")) and checks_on(cluster, "n1", **user)

    # With no controller, an agent starts from what it has saved, and the job runs on.
    cluster.kill("head")
    cluster.kill("n1")
    cluster.revive("n1").await_output("no connection to the controller")
    assert "asking" not in cluster.daemons["n1"].err
    assert admits(cluster, bin_folder, "n1", users[0], config["n1"])
    assert admits(cluster, bin_folder, "n3", users[1], config["n3"])
    (folder / "go").touch()
    cluster.revive("head")
    assert (cluster.finish(job)["state"], cluster.job(job)["restarts"]) == ("completed", 0)
    assert not admits(cluster, bin_folder, "n1", users[0], config["n1"])


def test_a_reload_reaches_hosts_that_were_away_and_makes_a_login_host_a_node(make):
    cluster = make(2, ("--cpus", 4, "--login", "n2"), ["n1"])
    config = {host: cluster.separate(host) for host in cluster.hosts.names}
    start(cluster, "head", "n1", "n2")
    wait_until(lambda: all("settings" in saved_on(file) for file in config.values()))
    cluster.kill("n1")
    cluster.add_settings('[[nodes]]\nnames = "n2"\ncpus = 4\n' + site_check("fresh", "true"))
    cluster.revive("n1")
    cluster.await_state("idle", "n1", "n2")
    wait_until(lambda: all(b"fresh" in saved_on(file)["settings"] for file in config.values()))
    wait_until(lambda: len({node["not_enforced"] for node in cluster.nodes().values()}) == 1)
    assert "muster-job-" in cluster.output(cluster.submit("cat /proc/self/cgroup", "--on", "n2"))


def test_a_copied_file_works_and_is_pointed_out_once_it_is_stale(make):
    cluster = make(3, ("--cpus", 4, "--login", "n2"), ["n1"])
    old = cluster.config.read_text()
    copies = [cluster.separate(host, old.replace("\n", "\r\n")) for host in ("n1", "n2")]
    start(cluster, "head", "n1", "n2")
    wait_until(lambda: all("settings" in saved_on(file) for file in copies))
    assert "differs" not in cluster.muster("nodes").out

    cluster.append('[[nodes]]\nnames = "n3"\ncpus = 4\n' + site_check("fresh", "true"))
    cluster.muster("cluster", "keys").check()
    cluster.muster("cluster", "reload").check()
    copies.append(cluster.separate("n3", old))
    start(cluster, "n3")
    wait_until(lambda: "The muster.toml on n[1-3] differs" in cluster.muster("nodes").out)
    assert cluster.nodes()["n1"]["stale_config"]
    wait_until(lambda: "fresh" in " ".join(checks_on(cluster, "n1")))

    shutil.copy(cluster.config, copies[0])
    copies[1].write_text('controller = "head"\n')
    cluster.muster("cluster", "reload").check()
    wait_until(lambda: "The muster.toml on n3 differs" in cluster.muster("nodes").out)


def test_users_still_run_the_sites_checks_from_a_whole_file(make, users):
    cluster = make(1)
    cluster.append(site_check("own", "true"))
    start(cluster, "head", "n1")
    wait_until((cluster.folder / "state/n1/settings").exists)
    assert "own" in " ".join(checks_on(cluster, "n1", user=users[0]))


def test_a_stale_copy_opens_no_node_to_logins(make, users, bin_folder):
    cluster = make(3, ("--cpus", 4, "--login", "n2"), ["n1"])
    old = cluster.config.read_text()
    cluster.append('[[nodes]]\nnames = "n[2-3]"\ncpus = 4\n')
    cluster.muster("cluster", "keys").check()
    copies = {host: cluster.separate(host, old) for host in ("n2", "n3")}
    assert not admits(cluster, bin_folder, "n3", users[0], copies["n3"])
    start(cluster, "head", "n2", "n3")
    for host, copy in copies.items():
        wait_until(lambda: "settings" in saved_on(copy))
        later = time.time() + 3600
        os.utime(copy, (later, later))
        assert not admits(cluster, bin_folder, host, users[0], copy)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_refused_with_its_line_and_the_policy_stays(make, fault, users, folder,
                                                                     bin_folder):
    cluster = make(1)
    cluster.append('[[queue]]\nname = "short"\nmax_time = "1h"\n')
    good = cluster.config.read_text()
    place = f"muster.toml:{len(good.splitlines()) + 1}"
    cluster.append(fault)
    for host in ("head", "n1"):  # Neither has anything to fall back on yet.
        assert place in cluster.revive(host).wait().err and cluster.daemons[host].code == 1
    cluster.config.write_text(good)
    start(cluster, "head", "n1")
    job = cluster.submit(GATED, user=users[0])
    cluster.await_output(job, "began")
    wait_until((cluster.folder / "state/n1/settings").exists)

    cluster.append(fault)
    for command in (["muster", "cluster", "check"], ["muster", "cluster", "reload"],
                    [bin_folder / "shims/scontrol", "reconfigure"]):
        refused = cluster.start(*command).wait()
        assert refused.code != 0 and place in refused.err
    cluster.daemons["head"].popen.send_signal(signal.SIGHUP)
    cluster.daemons["head"].await_output(place)
    for host in ("head", "n1"):
        cluster.kill(host)
        cluster.revive(host).await_output(place)
    cluster.await_state("busy", "n1")
    assert any(place in text for text in cluster.events("controller"))
    assert "1h" in cluster.muster("submit", "-q", "short", "-t", "2h", "--wrap", "true").err
    assert admits(cluster, bin_folder, "n1", users[0], cluster.config)
    assert not admits(cluster, bin_folder, "n1", users[1], cluster.config)
    (folder / "go").touch()
    assert (cluster.finish(job)["state"], cluster.job(job)["restarts"]) == ("completed", 0)


@pytest.mark.parametrize("its_file", ["stale", "faulty"])
def test_a_standby_is_learnt_from_the_controller_and_keeps_its_policy(make, its_file):
    cluster = make(2, ("--cpus", 4, "--standby", "n2"), ["n1"])
    cluster.configure(lost_after='"4s"', state=f'"{cluster.folder}/state"',
                      keys=f'"{cluster.folder}/keys"')
    cluster.separate("n1")
    copy = cluster.separate("n2", cluster.config.read_text())
    cluster.revive("head").await_output("has started")
    start(cluster, "n1", "n2")
    cluster.start_standby()
    cluster.add_settings('[[queue]]\nname = "fresh"\n')
    if its_file == "faulty":
        copy.write_text(copy.read_text() + FAULTS[0])

    cluster.muster("cluster", "stop").check()
    cluster.daemons["standby"].await_output("last-good.head.toml")
    assert cluster.finish(cluster.submit("true", "-q", "fresh"))["nodes"] == ["n1"]


def test_a_take_over_does_not_make_an_edit_look_stale(make):
    cluster = make(2, ("--cpus", 4, "--standby", "n2"), ["n1"])
    cluster.configure(lost_after='"4s"', state=f'"{cluster.folder}/state"',
                      keys=f'"{cluster.folder}/keys"')
    cluster.separate("n2", cluster.config.read_text())
    cluster.revive("head").await_output("has started")
    start(cluster, "n1", "n2")
    cluster.start_standby()
    cluster.append('[[queue]]\nname = "fresh"\n')

    cluster.muster("cluster", "stop").check()
    cluster.daemons["head"].wait()
    cluster.daemons["standby"].await_output("has started")
    cluster.revive("head").await_output("standing by")
    cluster.kill("standby")
    cluster.daemons["head"].await_output("has started")
    assert cluster.finish(cluster.submit("true", "-q", "fresh"))["nodes"] == ["n1"]
