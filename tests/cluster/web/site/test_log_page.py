"""The operations log, in Chromium."""

import pytest

from tests.harness.gestures import retype, texts_of
from tests.harness.processes import wait_until

# In the order in which they are written. The first two days are both "Sat, Jun 1".
NOTES = [("2013-06-01", "n1", "replaced DIMM 3"),
         ("2019-06-01T12:00", "n2", "replaced DIMM 7"),
         ("2016-02-03T12:00", "n3", "new fan, and a <b>DIMM</b> reseated"),
         ("2019-06-01T08:00", "n[1,3]", "cable swapped")]
BY_TIME = ["replaced DIMM 7", "cable swapped", NOTES[2][2], "replaced DIMM 3"]


@pytest.fixture(scope="module", autouse=True)
def notes(cluster):
    """The backdated ones are written between a page of others and one more."""
    cluster.start("sh", "-c", "for i in $(seq 101); do muster events --note routine; done").check()
    for at, nodes, text in NOTES:
        cluster.muster("events", "--note", text, "--node", nodes, "--at", at,
                       env={"TZ": "UTC"}).check()
    cluster.muster("events", "--note", "the latest").check()


def await_notes(browser, *wanted):
    def has_come():
        shown = [text for text in texts_of(browser, ".events p") if text.endswith("(root)")]
        return len(shown) == len(wanted) and all(map(str.__contains__, shown, wanted))
    wait_until(has_come)


def test_a_backdated_note_is_filed_under_its_own_day_and_year(browser):
    browser.imitate(zone="America/New_York")
    browser.go("events")
    browser.find(".events", "The latest")
    assert "DIMM" not in browser.find("main").text
    browser.find("button", "Show older entries").click()
    await_notes(browser, "The latest", *["routine"] * 101, *BY_TIME)
    assert texts_of(browser, "main h2")[-3:] == [
        "Sat, Jun 1, 2019", "Wed, Feb 3, 2016", "Sat, Jun 1, 2013"]
    browser.go("")
    browser.find(".events time", "Jun 1, 2019")


def test_a_search_reaches_beyond_the_entries_that_are_shown(cluster, browser):
    browser.go("events")
    retype(browser, "[aria-label=Search]", "dimm REPLACED")
    await_notes(browser, "replaced DIMM 7", "replaced DIMM 3")
    retype(browser, "[aria-label=Search]", "<b>")
    await_notes(browser, "<b>DIMM</b>")
    retype(browser, "[aria-label=Search]", "no such words")
    browser.find(".empty", "No entry matches")
    assert [one["text"] for one in cluster.ask("events", "--search", "n2 dimm")] == [BY_TIME[0]]


def test_the_filter_takes_a_list_of_nodes(cluster, browser):
    browser.go("events")
    retype(browser, "[aria-label^=Nodes]", "n[2-")
    browser.find(".empty", "cannot be read")
    assert browser.all("[role=alert]") == []
    browser.type("3]")
    await_notes(browser, *BY_TIME[:3])
    assert len(cluster.ask("events", "--topic", "note", "--node", "n[2-3]")) == 3


def test_pages_in_order_of_time_miss_and_repeat_nothing(web, token_of, users):
    token = token_of(users[0])
    texts, before = [], ""
    while before is not None:
        page = web.get(f"/api/events?by_time=1&last=1&node=n[1-3]&topic=note&before={before}",
                       token)
        texts += [one["text"] for one in page["events"]]
        before = page["more_before"]
    assert texts == BY_TIME
    assert web.send("GET", "/api/events?by_time=1&before=99999", token).status == 404
