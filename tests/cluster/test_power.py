"""Nodes that are switched by real ipmitool, through simulated BMCs, or by a site's command."""

import json
from contextlib import ExitStack

import pytest

from tests.harness.cluster import Shared
from tests.harness.ipmi import Bmcs
from tests.harness.jobs import GATED, write_program
from tests.harness.processes import wait_until


@pytest.fixture
def switched(make_hosts, folder):
    """switched(SETTINGS) gives a cluster of three nodes that begin off, and their BMCs."""
    with ExitStack() as stack:
        def make(settings):
            cluster = Shared(make_hosts(3), folder)
            stack.push(cluster)
            bmcs = Bmcs(cluster)
            cluster.config.write_text('controller = "head"\n' + bmcs.settings() +
                                      'stagger = "100ms"\nswitch_limit = "10s"\n' + settings)
            cluster.revive("head")
            # Each is woken once, for its hardware to be known.
            wait_until(lambda: all(bmcs.history(node) == ["on", "off"] for node in cluster.names))
            cluster.await_state("off", *cluster.names)
            return cluster, bmcs
        yield make


def test_a_booking_wakes_nodes_for_a_qsub_job_and_they_go_off_again(switched, users, bin_folder,
                                                                    folder):
    cluster, bmcs = switched('only_when_booked = true\noff_after = "1s"\nboot_time = "2s"\n'
                             '[booking]\nnode_hours = 2\n')
    teacher, student = users[1], users[0]
    script = write_program(folder / "job.sh", "#PBS -l nodes=2:ppn=4\nuniq $PBS_NODEFILE >ran")
    qsub = [bin_folder / "shims/qsub", "-d", folder, script]
    booking = cluster.ask("book", "--at", "+1h", "--for", "1h", "-N", 2, user=student)
    submitted = cluster.start(*qsub, user=student).check()
    assert "it will start at" in submitted.err and "waiting for booking 1" in submitted.err
    job = submitted.out.split(".")[0]
    assert cluster.ask("why", job)["expected_start"] == booking["from"]
    assert bmcs.history("n1") == ["on", "off"]

    cluster.muster("book", "--cancel", 1, user=student).check()
    assert "muster book" in cluster.job(job)["reason"]
    booking = cluster.ask("book", "--at", "+3s", "--for", "1h", "-N", 2, "--group", teacher,
                          user=teacher)
    record = cluster.finish(job)
    assert record["state"] == "completed" and record["started"] >= booking["from"]
    assert (folder / "ran").read_text().split() == booking["nodes"] == ["n1", "n2"]
    assert [node["state"] for node in cluster.nodes().values()] == ["idle", "idle", "off"]

    cluster.muster("book", "--cancel", booking["id"], user=teacher).check()
    cluster.await_state("off", *cluster.names)
    wait_until(lambda: [len(bmcs.history(node)) for node in cluster.names] == [4, 4, 2])
    assert json.loads(cluster.muster("usage", "--json").out)["energy"][-1]["kwh_saved"] > 0


def test_a_node_that_does_not_come_up_is_retried_and_replaced(switched):
    cluster, bmcs = switched('off_after = "1s"\n')
    bmcs.break_boot("n1")
    cluster.add_settings('boot_limit = "3s"\n')
    job = cluster.submit("true", "-N", 2)
    assert cluster.finish(job)["nodes"] == ["n2", "n3"]
    assert bmcs.history("n1")[2:5] == ["on", "off", "on"]


def test_an_order_that_has_no_effect_is_noticed(make_cluster, folder):
    cluster = make_cluster(1)
    command = write_program(folder / "power", f'echo "$*" >>{folder}/calls; echo on')
    cluster.add_settings(f'[power]\ncommand = "{command} -r 3"\noff_after = "1s"\n'
                         'switch_limit = "500ms"\n')
    wait_until(lambda: "could not be switched off" in cluster.muster("events").out)
    calls = (folder / "calls").read_text().splitlines()
    assert [call for call in calls if "status" not in call] == ["-r 3 shutdown n1", "-r 3 off n1"]
    assert cluster.finish(cluster.submit("true"))["state"] == "completed"


def test_nodes_are_rebooted_one_at_a_time_and_only_when_idle(switched, bin_folder, folder):
    cluster, bmcs = switched('off_after = "1s"\n')
    cluster.config.write_text(cluster.config.read_text().replace('off_after = "1s"\n', ""))
    cluster.muster("cluster", "reload").check()
    cluster.await_state("idle", *cluster.names)
    job = cluster.submit(GATED, "--on", "n1")
    cluster.await_output(job, "began")
    cluster.muster("drain", "n3", "--reason", "new DIMMs").check()

    def cycles():
        return [bmcs.history(node)[3:] for node in cluster.names]
    scontrol = bin_folder / "shims/scontrol"
    cluster.start(scontrol, "reboot", "ASAP", "reason=kernel", "n1").check()
    assert cluster.nodes()["n1"]["reason"] == "to be rebooted: kernel"
    cluster.start(scontrol, "cancel_reboot", "n1").check()
    assert cluster.nodes()["n1"]["state"] == "busy"

    cluster.muster("reboot", "n[1-3]").check()
    wait_until(lambda: cycles() == [[], ["off", "on"], ["off", "on"]])
    cluster.await_state("idle", "n2")
    cluster.await_state("drained", "n1", "n3")
    cluster.kill("head")
    cluster.revive("head")
    (folder / "go").touch()
    record = cluster.finish(job)
    assert (record["state"], record["restarts"]) == ("completed", 0)
    cluster.await_state("idle", "n1")
    assert cycles() == [["off", "on"]] * 3
    assert cluster.nodes()["n3"]["reason"] == "new DIMMs"


def test_a_node_with_no_switch_cannot_be_rebooted(make_cluster):
    refused = make_cluster(1).muster("reboot", "n1")
    assert refused.code == 1 and "give it a bmc" in refused.err
