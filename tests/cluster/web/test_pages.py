"""The pages, in Chromium."""

from datetime import datetime, timedelta, timezone

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from tests.harness.jobs import GATED
from tests.harness.processes import wait_until

MARKUP = "<script>document.body.remove()</script><img src=x>"


def test_a_link_signs_in_once_and_leaves_no_secret_in_the_address(browser, link_of, users):
    link = link_of(users[1])
    browser.driver.get(link)
    browser.find(".user", users[1])
    assert browser.driver.current_url.endswith("/#/")
    browser.driver.refresh()
    browser.find(".user", users[1])
    browser.find("[aria-label='Sign out']").click()
    browser.find("h1", "Sign in")
    browser.driver.get(link)
    browser.find("[role=alert]", "has been used")


def test_a_failed_job_shows_its_verdict_stack_events_and_log(cluster, browser, built, users):
    job = cluster.submit(f"muster run {built('fault')} segv 2", "-N", 3, "-J", "crasher",
                         user=users[0])
    cluster.finish(job)
    browser.find("nav a", "Queue").click()
    browser.find(".job-link", "crasher").click()
    assert "Rank 2 on n3 was killed by SIGSEGV" in browser.find(".verdict", "#1 main").text
    browser.find(".verdict .code", "#0 fault_segv at fault.c")
    browser.find(".verdict", "Look at that line")
    browser.find(".history", "status 139")
    browser.find(".output", "rank 1 of 3 on n2")


def test_the_middle_of_an_ended_jobs_long_log_can_be_reached(cluster, browser, users):
    job = cluster.submit("seq 60000", user=users[0])
    cluster.finish(job)
    browser.go(f"jobs/{job}")
    browser.find(".tools button", "Start").click()
    assert "\n30000\n" not in browser.find(".output", "1\n2\n3\n").text
    browser.find("footer button", "Read on").click()
    browser.find(".output", "\n30000\n")


def test_markup_stays_text_and_a_job_is_cancelled_by_keyboard(cluster, browser, users, folder):
    others = cluster.submit(GATED, "-J", "others", user=users[1])
    job = cluster.submit(f"echo '{MARKUP}'; {GATED}; echo later; sleep 600", "-J", "<script>",
                         "--comment", MARKUP, user=users[0])
    cluster.await_output(job, "began")
    browser.go("jobs")
    browser.find(f"[aria-label='Cancel job {job}']")
    assert browser.find(".job-link", "others") and not browser.all(f"[title='Cancel job {others}']")
    browser.find(".job-link", "<script>").click()
    assert browser.find("h1", "<script>").text == "<script>"
    browser.find(".output", MARKUP)
    browser.find(".facts", MARKUP)
    assert browser.all("main script, main img") == []

    # The focus must outlast the refresh that brings more of the log.
    for _ in range(20):
        if browser.value("document.activeElement.textContent") != "Cancel job":
            browser.type(Keys.TAB)
    (folder / "go").touch()
    browser.find(".output", "began\nlater")
    browser.type(Keys.ENTER)
    browser.find("dialog", "<script>")
    browser.type(Keys.TAB, Keys.ENTER)
    browser.find(".verdict", "cancelled by its owner")
    assert cluster.finish(job)["state"] == "cancelled"


def test_time_is_booked_a_clash_offers_another_and_it_is_cancelled(browser, web, token_of, users):
    zone = timezone(timedelta(hours=5, minutes=30))
    browser.imitate(zone="Asia/Kolkata")
    ten = datetime.now(zone).replace(hour=10, minute=0, second=0, microsecond=0) + timedelta(2)
    token = token_of(users[1])
    taken = web.send("POST", "/api/bookings", token,
                     {"from": ten.isoformat(), "length_s": 3600, "nodes": 3, "name": MARKUP})
    assert taken.status == 201, taken

    browser.go("calendar")
    browser.find(".booking", "<script>")
    day = browser.all(".day")[(ten.date() - datetime.now(zone).date()).days]
    hour = day.size["height"] / 24
    ActionChains(browser.driver).move_to_element_with_offset(day, 0, int(-2.75 * hour)) \
        .click_and_hold().move_by_offset(0, int(1.5 * hour)).release().perform()
    assert browser.find("[name=time]").get_property("value") == "09:00"
    browser.find("[name=name]").send_keys("workshop", Keys.ENTER)
    browser.find("dialog [role=alert] button", "11:00 – 13:00").click()
    browser.find(".booking", "workshop").click()

    def mine():
        return [one for one in web.get("/api/bookings", token)["bookings"]
                if one["user"] == users[0] and one["state"] != "cancelled"]
    [booking] = mine()
    assert datetime.fromisoformat(booking["from"]) == ten + timedelta(hours=1)
    assert datetime.fromisoformat(booking["until"]) == ten + timedelta(hours=3)
    assert web.send("DELETE", f"/api/bookings/{booking['id']}", token).status == 403
    browser.find("dialog button", "Cancel the booking").click()
    wait_until(lambda: len(browser.all(".booking")) == 1)
    assert mine() == []
    assert web.send("DELETE", f"/api/bookings/{taken.json['id']}", token).status == 200


def test_the_map_and_the_timeline_show_where_and_when(cluster, browser, users):
    first = cluster.submit(GATED, "-n", 6, "-t", "1h", "-J", "first", user=users[0])
    cluster.submit(GATED, "-n", 12, "-t", "1h", "-J", "second", user=users[1])
    cluster.await_output(first, "began")
    browser.find("tr", "second")
    assert len(browser.all(".cores i[style*=background]")) == 6
    browser.find(".node").send_keys(Keys.RIGHT, Keys.ENTER)
    browser.find(".has-node header", "n2")

    browser.go("jobs")
    wait_until(lambda: any(f" in {left}" in browser.find("tr", "second").text
                           for left in ("1h", "59m", "58m")))
    browser.go("timeline")
    running, planned = browser.find(".block", "first").rect, browser.find(".block", "second").rect
    assert planned["x"] == pytest.approx(running["x"] + running["width"], abs=3)
    assert planned["height"] == pytest.approx(2 * running["height"], abs=3)


def test_every_page_fits_a_phone_and_follows_the_theme(cluster, browser, users):
    job = cluster.submit(GATED, "-t", "1h", "-J", "long" * 30, user=users[0])
    cluster.await_output(job, "began")
    pages = {"jobs": ".job-link", f"jobs/{job}": ".output", "timeline": ".block", "": ".node",
             "calendar": ".day", "usage": ".shares", "events": "main .card"}
    backgrounds = set()
    for width, theme in ((360, "dark"), (800, "light"), (1400, "light")):
        browser.imitate(width, theme)
        for address, proof in pages.items():
            browser.go(address)
            browser.find(proof)
            root = "document.documentElement"
            assert browser.value(f"{root}.scrollWidth <= {root}.clientWidth"), (address, width)
            assert browser.all("[role=alert]") == []
        backgrounds.add(browser.value(f"getComputedStyle({root}).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_page_says_when_it_is_stale_and_recovers(cluster, browser):
    browser.find(".node")
    cluster.kill("head")
    try:
        browser.find("[role=alert]", "how things stood")
        assert len(browser.all(".node")) == 3
    finally:
        cluster.revive("head")
        cluster.await_state("idle", *cluster.names)
    wait_until(lambda: not browser.all("[role=alert]"))
