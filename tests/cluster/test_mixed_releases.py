"""A real daemon, joined to a stand-in that announces other features."""

import pytest

from tests.cluster.peer import Peer
from tests.harness.cluster import Shared
from tests.harness.processes import wait_until

FOUR_CPUS = {1: 4, 2: 1000}
BASICS = ["welcome", "ping", "start", "stop", "forget", "batch-jobs"]


@pytest.fixture
def cluster(make_hosts, folder):
    """Of two nodes, with no daemon running."""
    made = Shared(make_hosts(2), folder)
    made.configure(lost_after='"10m"')
    yield made
    made.__exit__()


def join(cluster, features):
    cluster.revive("head").await_output("has started")
    agent = Peer(cluster, "n1", is_agent=True)
    agent.send("hello", {1: "boot", 2: FOUR_CPUS, 6: features})
    assert "report" in agent.expect("welcome")[1]
    cluster.await_state("idle", "n1")
    return agent


def test_an_earlier_agent_gets_only_the_jobs_and_messages_that_it_knows(cluster):
    with join(cluster, BASICS) as agent:
        cluster.revive("n2")
        cluster.await_state("idle", "n2")
        for _ in range(2):
            assert cluster.finish(cluster.submit("true", "--warn", "USR1@1m"))["nodes"] == ["n2"]
        refused = cluster.muster("submit", "--on", "n1", "--warn", "USR1@1m", "--wrap", "true")
        assert "Muster on n1 lacks the feature signal" in refused.err

        plain = cluster.submit("true", "--on", "n1")
        assert agent.expect("start")[1][1] == plain
        assert "does not support 'signal'" in cluster.muster("signal", "USR1", plain).err
        cluster.muster("cancel", plain).check()
        agent.expect("stop")
        assert set(agent.kinds) <= set(BASICS)


def test_a_later_agent_is_told_what_the_controller_does_not_know_and_is_still_used(cluster):
    with join(cluster, [*BASICS, "containers"]) as agent:
        agent.send("power-draw", {1: 250})
        assert agent.expect("unsupported") == {1: "power-draw"}
        job = cluster.submit("true", "--on", "n1")
        attempt = agent.expect("start")[1]
        agent.send("report", {1: attempt, 2: 1, 3: {1: "ended", 3: {1: 3}, 99: "a later field"}})
        assert agent.expect("unsupported") == {1: "report", 2: 1}
        assert cluster.finish(job)["exit_code"] == 3


def test_an_agent_declines_what_a_later_controller_asks_and_sends_only_what_it_takes(cluster):
    with Peer(cluster, "n1", is_agent=False) as controller:
        agent = cluster.revive("n1")
        assert set(BASICS) <= set(controller.expect("hello")[6])
        controller.send("welcome", {1: ["hello", "report", "unsupported", "power-draw"]})
        controller.send("ping", {1: 600_000})
        controller.send("migrate", {})
        assert controller.expect("unsupported") == {1: "migrate"}
        controller.send("start", {1: {1: 7, 2: 1}, 99: "in a container"})
        assert controller.expect("unsupported") == {1: "start", 2: 1}
        assert controller.expect("report")[3][1] == "node-unsuited"
        assert "heartbeat" not in controller.kinds
        assert "the controller does not support 'heartbeat'" in agent.err
        assert not cluster.hosts.pids("n1", "muster-keeper")


def test_an_agent_takes_what_it_knows_of_a_later_controllers_settings(cluster):
    config = cluster.separate("n1")
    with Peer(cluster, "n1", is_agent=False) as controller:
        cluster.revive("n1")
        controller.expect("ask-settings")
        controller.send("settings", {1: ["head"], 2: 1, 99: "a container runtime"})
        assert controller.expect("unsupported") == {1: "settings", 2: 1}
        assert "memory limits" in controller.expect("hello")[3]
        wait_until((config.parent / "state/n1/settings").exists)


def test_an_earlier_agent_may_decline_settings_before_its_hello(cluster):
    cluster.revive("head").await_output("has started")
    with Peer(cluster, "n1", is_agent=True) as agent:
        agent.send("ask-settings", {})
        assert agent.expect("settings")[1] == ["head"]
        agent.send("unsupported", {1: "settings", 2: 1})
        agent.send("hello", {1: "boot", 2: FOUR_CPUS, 6: BASICS, 12: "0.1.9"})
        cluster.await_state("idle", "n1")
    cluster.await_state("down", "n1")
    assert [node["version"] for node in cluster.nodes().values()] == ["0.1.9", None]


def test_a_controller_names_an_agent_of_the_first_release(cluster):
    cluster.revive("head").await_output("has started")
    with Peer(cluster, "n1", is_agent=True) as agent:
        agent.send_frame(b"\x01\x00\x90")
        wait_until(lambda: "its agent is of Muster 0.1" in cluster.muster("events").out)
