"""A job's usage on its page."""

from pathlib import Path

from tests.harness.processes import wait_until

SPINS = "srun sh -c 'until [ -e go ]; do :; done'"


def test_the_page_shows_usage_by_rank_and_keeps_it_after_the_end(cluster, browser, users):
    job = cluster.submit(SPINS, "-N", 2, "-n", 2, "--mem", "300M", user=users[0])
    browser.go(f"jobs/{job}")
    assert "of 2" in browser.find(".chart", "CPUs").text
    assert "of 600 MiB" in browser.find(".chart", "Memory").text
    assert "n2" in browser.find("tr", "Rank 1").text
    height = "document.querySelector('.chart path').getBBox().height"
    wait_until(lambda: browser.value(height) > 0.1)
    Path("go").touch()
    browser.find(".chart", "up to")
    browser.find(".card", "It used")


def test_the_page_says_on_request_what_holds_a_job_back(cluster, browser, users, built):
    job = cluster.submit(f"srun {built('laggard')} stuck 1", "-n", 2, user=users[0])
    cluster.await_output(job, "under way")
    browser.go(f"jobs/{job}")
    browser.find("button", "What holds it back?").click()
    browser.find(".verdict h2", "The other ranks wait for rank 1")
    browser.find(".verdict .code", "take_lock_twice")


def test_another_users_job_shows_no_ranks(cluster, web, token_of, users):
    job = cluster.submit("sleep 1000", user=users[1])
    assert web.send("GET", f"/api/jobs/{job}/usage", token_of(users[0])).status == 403
    assert "series" in web.get(f"/api/jobs/{job}/usage", token_of(users[1]))


def test_a_node_shows_its_load_and_its_version(cluster, browser):
    browser.go("?node=n1")
    assert "Free memory" in browser.find(".facts", "Load").text
    assert cluster.muster("--version").out.split()[1] in browser.find(".facts", "Muster").text
