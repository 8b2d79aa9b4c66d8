"""muster health and muster events, and alerts by mail."""

import json
import os

from tests.harness.cluster import Shared
from tests.harness.hosts import Slurm
from tests.harness.jobs import write_program
from tests.harness.machine import CPUS, EDAC, PORTS, Machine
from tests.harness.processes import Process, wait_until

ALONE = {"MUSTER_CONFIG": ""}


def test_health_reads_this_very_machine_with_no_cluster(folder):
    checked = Process(["muster", "health", "--json"], {**ALONE, "XDG_STATE_HOME": folder}).wait()
    checks = {check["name"]: check for check in json.loads(checked.out)}
    assert checks["hardware"]["status"] == "ok"
    assert checks["hardware"]["message"].startswith(f"{os.cpu_count()} CPU")
    assert not os.listdir(folder)


def test_health_gives_a_monitors_exit_codes_and_the_line_of_a_bad_setting(folder):
    machine = Machine(folder / "machine")
    settings = "\ufeff[health]\r\noff = [\u201cspace\u201d, 'clock']\r\n"

    def health(more=""):
        (folder / "health.toml").write_text(settings + more)
        return Process(["muster", "health", "--config", "health.toml", "--state", "state"],
                       machine.env).wait()
    assert health().code == 0
    assert Process(["muster", "health", "--jsno"]).wait().code == 3
    machine.put({f"{EDAC}/ce_count": "?"})
    assert health().code == 3
    machine.put({f"{CPUS}/online": "0-7"})
    shrunk = health()
    assert shrunk.code == 2 and "only 8 of its 32 CPUs" in shrunk.out
    for slip, words in [("hold_below = 5", "free space"), ("evry = '1s'", "did you mean 'every'"),
                        ("[[check]]\nname = 'x'", "no command"), ("[room]\nfile = '/x'", "hosts")]:
        refused = health(slip)
        assert "health.toml:3" in refused.err and words in refused.err


def test_single_looks_that_share_a_state_see_a_link_flap(folder):
    machine = Machine(folder / "machine")

    def look(falls):
        machine.put({f"{PORTS}/1/counters/link_downed": falls})
        return Process(["muster", "health", "--state", "state"], {**ALONE, **machine.env}).wait()
    assert "keeps going down" not in look(0).out
    assert "keeps going down" in look(3).out


def test_it_serves_as_slurms_health_check_program(make_hosts, folder, bin_folder):
    hosts = make_hosts(1)
    machine = Machine(folder / "machine")
    (folder / "health.toml").write_text("[health]\noff = ['space', 'clock']\n")
    program = write_program(
        folder / "check",
        f"export SLURM_CONF=/var/tmp/slurm-testbed/{hosts.name}/slurm.conf\n"
        f"export MUSTER_SYSTEM_ROOT={machine.root} PATH={machine.root}/bin:/usr/bin\n"
        f"{bin_folder}/shims/muster-health --config {folder}/health.toml --state {folder}/state\n"
        f"echo >>{folder}/runs")
    with Slurm(hosts, f"HealthCheckProgram={program}", "HealthCheckInterval=1") as slurm:
        def await_node(text):
            wait_until(lambda: slurm.ask("sinfo", "-h", "-o", "%t %E").startswith(text))
        wait_until((folder / "state").exists)
        machine.put({f"{CPUS}/online": "0-15"})
        await_node("drain muster: hardware: it has only 16 of its 32 CPUs")
        machine.heal()
        await_node("idle")
        slurm.ask("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new fan")
        runs = (folder / "runs").stat().st_size
        wait_until(lambda: (folder / "runs").stat().st_size >= runs + 2)
        assert slurm.ask("sinfo", "-h", "-o", "%t %E") == "drain new fan"


def test_only_an_administrator_writes_notes_and_they_stay_text(cluster, users):
    refused = cluster.muster("events", "--note", "x", user=users[0])
    assert "only an administrator" in refused.err
    assert "no part 'fan'" in cluster.muster("events", "--note", "x", "--failed", "fan").err
    assert "no node 'n9'" in cluster.muster("events", "--note", "x", "--node", "n9").err
    cluster.muster("events", "--note", "new fan\n\x1b[2J", "--node", "n1").check()
    listed = cluster.muster("events", "--node", "n1", "-n", 1, user=users[0], on="n3").check()
    assert listed.out.endswith("n1: new fan\\x0a\\x1b[2J (root)\n")
    assert not cluster.events("--node", "n2", "--topic", "note")


def test_an_alert_is_mailed_once_sendmail_works(cluster, folder):
    sendmail = write_program(folder / "sendmail", f"cd {folder}; mkdir tried && exit 75\n"
                                                  "cat >draft; mv draft mail")
    with cluster.also(mail='"ops@example.org"', sendmail=f'"{sendmail}"'):
        cluster.machines["n2"].put({"sys/block/md0/md/degraded": 2})
        wait_until((folder / "mail").exists)
    assert (folder / "mail").read_text().startswith(
        "To: ops@example.org\nSubject: [head] raid on n2: md0 is degraded: it lacks 2 disks\n")


def test_the_report_gives_the_figures_of_a_real_clusters_log(make_hosts, folder):
    cluster = Shared(make_hosts(1), folder, nodes=[f"n{i}" for i in range(1, 173)])
    cluster.env["TZ"] = "UTC"
    cluster.config.write_text(cluster.config.read_text() +
                              "[[part]]\nname = 'disk'\ncount = 96\nsince = 2013-01-01\n"
                              "[[part]]\nname = 'module'\ncount = 2752\nsince = 2013-01-01\n")
    cluster.revive("head")

    def note(part, *options):
        cluster.muster("events", "--note", "replaced", "--failed", part, *options).check()

    def report(until):
        found = cluster.ask("events", "--report", "--until", until)
        return {part["name"]: part for part in found["parts"]}
    wait_until(lambda: cluster.muster("events").code == 0)
    for day in ("2013-09-02", "2014-01-01", "2015-01-01", "2016-01-01"):
        note("disk", "--at", day)
    note("module", "--at", "2013-06-01", "--node", "n[1-15]", "--count", 16)

    assert round(report("2013-09-02")["disk"]["mtbf_hours"]) == 562_176
    parts = report("2016-07-01T12:00")  # 3.5 years of 8,760 hours.
    assert round(parts["disk"]["mtbf_hours"]) == 735_840
    assert round(parts["module"]["failed_share"], 4) == 0.0058
    table = cluster.muster("events", "--report", "--until", "2016-07-01T12:00").out
    assert table.splitlines()[1].split() == [
        "disk", "96", "2,943,360", "4", "4.17%", "1.19%", "735,840", "321,555", "to", "2,154,227"]
