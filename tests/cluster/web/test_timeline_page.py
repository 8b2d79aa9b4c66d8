"""The plan: as the Timeline draws it, and as a job's page and the commands tell it."""

import itertools
import json
from datetime import datetime, timedelta

import pytest

from tests.harness.cluster import running_cluster
from tests.harness.processes import Process, wait_until
from tests.harness.web import AS_HEAD, Web

SLEEP = "sleep 3000"

# Each block's name, with its edges: across in pixels, and down in CPUs from the top of n1.
BLOCKS = """[...document.querySelectorAll('.block')].map((block) => {
    const box = block.getBoundingClientRect(), plot = block.parentNode.getBoundingClientRect();
    const cpus = (y) => Math.round(24 * (y - plot.top) / plot.height);
    return [block.title.split(',')[0], box.left, box.right, cpus(box.top), cpus(box.bottom)];
})"""


@pytest.fixture(scope="module")
def six_nodes(as_root, public_folder, bin_folder):
    spare = '[[queue]]\nname = "spare"\nbackground = true\ncheckpoint_time = "1s"\n'
    with running_cluster(public_folder, 6, lambda new: new.append(spare)) as cluster:
        yield cluster


@pytest.fixture
def cluster(six_nodes, folder):
    """Six nodes of 4 CPUs."""
    yield six_nodes
    six_nodes.cancel_all()


@pytest.fixture(scope="module")
def web(six_nodes):
    command = [*AS_HEAD, "muster", "web", "--no-link", "--port", 0]
    with Web(Process(command, six_nodes.env, cwd="/")) as server:
        yield server


def submit(cluster, name, cpus, *options):
    return cluster.submit(SLEEP, "-J", name, "-n", cpus, "-t", "1h", *options)


def fill(cluster):
    """Takes every CPU for an hour. Gives the job, and its start."""
    job = submit(cluster, "all", 24)
    return job, datetime.fromisoformat(wait_until(lambda: cluster.job(job)["started"]))


def drawn(browser, *names):
    """Once the Timeline has just these jobs: for each, its edges across and the CPUs it covers."""
    def blocks():
        found = {}
        for name, left, right, top, bottom in browser.value(BLOCKS):
            found.setdefault(name, (left, right, set()))[2].update(range(top, bottom))
        return found if set(found) == set(names) else None
    browser.go("timeline")
    return wait_until(blocks)


def is_near(time, expected):
    return abs(datetime.fromisoformat(time) - expected) < timedelta(seconds=30)


def test_every_planned_job_is_drawn_on_the_cpus_that_it_will_get(cluster, browser):
    fill(cluster)
    sizes = {"wide": 21, "a": 1, "b": 1, "c": 1}
    for name, cpus in sizes.items():
        submit(cluster, name, cpus)
    blocks = drawn(browser, "all", *sizes)
    assert {name: len(blocks[name][2]) for name in sizes} == sizes
    assert set().union(*(blocks[name][2] for name in sizes)) == set(range(24))
    for name in sizes:
        assert blocks[name][0] == pytest.approx(blocks["all"][1], abs=3)


def test_exclusive_jobs_and_those_with_a_start_time_are_drawn(cluster, browser):
    fill(cluster)
    submit(cluster, "alone", 1, "--exclusive")
    submit(cluster, "soon", 20, "--begin", "now+10m")
    submit(cluster, "later", 2, "--begin", "now+3h")
    submit(cluster, "held", 1, "--hold")
    blocks = drawn(browser, "all", "alone", "soon", "later")
    browser.find(".timeline", "Not drawn: 1 job")
    assert "4 CPUs" in browser.find(".block", "alone").get_attribute("title")
    assert [len(blocks[name][2]) for name in ("alone", "soon", "later")] == [4, 20, 2]
    assert not blocks["alone"][2] & blocks["soon"][2]
    hour = blocks["soon"][1] - blocks["soon"][0]
    assert blocks["soon"][0] == pytest.approx(blocks["all"][1], abs=3)
    assert blocks["later"][0] == pytest.approx(blocks["soon"][1] + hour, abs=hour / 10)


def test_jobs_that_will_preempt_are_drawn_over_the_background_job(cluster, browser):
    spare = cluster.submit(SLEEP, "-J", "spare", "-n", 24, "--queue", "spare")
    wait_until(lambda: cluster.job(spare)["started"])
    for name in "abc":
        submit(cluster, name, 2, "--begin", "now+1h")
    blocks = drawn(browser, "spare", *"abc")
    for one, other in itertools.combinations("abc", 2):
        assert len(blocks[one][2] | blocks[other][2]) == 4


def test_a_start_time_is_not_the_expected_start_on_busy_nodes(cluster, browser, bin_folder):
    running, started = fill(cluster)
    planned = submit(cluster, "next", 24)
    job = submit(cluster, "timed", 24, "--begin", "now+10m")
    expected = started + timedelta(hours=2)

    why = cluster.ask("why", job)
    assert is_near(why["expected_start"], expected)
    assert why["waits_for"] == [str(running), str(planned)]
    listed = cluster.start(bin_folder / "shims/squeue", "--start", "-h", "-o", "%S", "-j", job,
                           env={"TZ": "UTC"})
    assert is_near(listed.check().out.strip() + "+00:00", expected)

    browser.go(f"jobs/{job}")
    browser.find(".verdict", why["expected_start"][11:16])
    assert browser.find(".verdict .inline").text.split("\n") == [f"job {running}", f"job {planned}"]
    browser.go("jobs")
    wait_until(lambda: any(f"in {left}" in browser.find("tr", "timed").text
                           for left in ("2h", "1h 5")))


def test_a_job_waits_only_for_those_that_outlast_its_start_time(cluster):
    running, started = fill(cluster)
    timed = submit(cluster, "timed", 24, "--begin", "now+90m")
    why = cluster.ask("why", timed)
    assert why["waits_for"] == []
    assert why["expected_start"] == why["job"]["request"]["begin"]

    short, long = (submit(cluster, "queued", 24, "-t", limit) for limit in ("1h", "20h"))
    assert cluster.ask("why", timed)["waits_for"] == [str(short)]
    why = cluster.ask("why", long)
    assert why["waits_for"] == [str(running), str(short), str(timed)]
    assert is_near(why["expected_start"], started + timedelta(hours=3))


def test_a_start_time_behind_a_job_with_no_limit_promises_nothing(cluster, web, token_of):
    endless = cluster.submit(SLEEP, "-n", 24)
    wait_until(lambda: cluster.job(endless)["started"])
    job = submit(cluster, "timed", 1, "--begin", "now+10m")
    why = cluster.ask("why", job)
    assert (why["expected_start"], why["waits_for"]) == (None, [str(endless)])
    assert "cannot be foreseen" in json.dumps(why)
    [row] = web.get("/api/overview", token_of(None))["waiting"]
    assert row["expected_start"] is None


def test_a_dead_node_stays_visible_under_its_job(cluster, browser):
    job, _ = fill(cluster)
    cluster.kill("n4")
    try:
        drawn(browser, "all")
        mark = browser.find(".plot .closed[data-state=down]", "down")
        at_its_middle = """
            const box = arguments[0].getBoundingClientRect();
            arguments[0].style.pointerEvents = arguments[1];
            return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)
                .closest('.block, .closed').className"""
        assert browser.driver.execute_script(at_its_middle, mark, "auto") == "closed"
        assert browser.driver.execute_script(at_its_middle, mark, "") == "block"
        assert browser.find(".names [data-state=down]").text == "n4"
    finally:
        cluster.revive("n4")
