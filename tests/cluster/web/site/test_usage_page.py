"""The usage page, in Chromium."""

from datetime import datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from tests.harness.database import query
from tests.harness.gestures import retype, texts_of
from tests.harness.jobs import GATED
from tests.harness.processes import wait_until

TOKYO = ZoneInfo("Asia/Tokyo")
FIRST_UID = 70001  # No account has these, so they are shown as numbers.


def months_ago(count):
    """When that month began in Tokyo."""
    start = datetime.now(TOKYO).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    for _ in range(count):
        start = (start - timedelta(1)).replace(day=1)
    return start


def rewrite_history(cluster, sql):
    cluster.kill("head")
    query(cluster.folder / "state/head/queue.db", sql)
    cluster.revive("head")
    wait_until(lambda: cluster.muster("nodes").code == 0)


def table(browser, number):
    """Its rows, each as a list of cells."""
    rows = texts_of(browser, f".month-tables .card:nth-child({number}) tbody tr")
    return [[cell.strip() for cell in row.split("\t")] for row in rows]


def sums(rows):
    """Of the jobs, the hours and the parts, as they are shown."""
    return [sum(Decimal(row[column].strip("%").replace(",", "")) for row in rows)
            for column in (2, 3, 4)]


@pytest.fixture(scope="module")
def busy_month(cluster):
    """One in which 60 users of three groups had a little over 7 CPU-hours each."""
    month = f"{months_ago(6):%Y-%m}"
    groups = ["bio"] * 7 + ["chem"] * 22 + ["physics"] * 31
    rewrite_history(cluster, "INSERT INTO usage VALUES " + ",".join(
        f"('{month}', '{group}', {FIRST_UID + i}, {3600 * (7.049 - i / 10000)}, 2, 0, 0, 0)"
        for i, group in enumerate(groups)))
    return month


def test_users_add_up_to_their_groups_and_groups_to_the_total(browser, busy_month):
    browser.go(f"usage?month={busy_month}")
    browser.find("tr", "physics")
    *groups, total = table(browser, 1)
    assert total == ["In all", "60", "120", "422.8", "100.0%"]
    assert [row[:2] for row in groups] == [["physics", "31"], ["chem", "22"], ["bio", "7"]]
    assert sums(groups) == sums(table(browser, 2)) == sums([total])

    browser.find("button", "Show 10 others").click()
    users = table(browser, 2)
    assert len(users) == 60 and {row[3] for row in users} == {"7.0", "7.1"}
    for group in groups:
        assert sums([row for row in users if row[1] == group[0]]) == sums([group])


def test_a_filter_finds_any_user_or_group(browser, busy_month):
    last = str(FIRST_UID + 59)
    browser.go(f"usage?month={busy_month}")
    assert last not in browser.find(".month-tables").text
    retype(browser, "[type=search]", last)
    assert [row[:2] for row in table(browser, 2)] == [[last, "physics"]]
    retype(browser, "[type=search]", "BIO")
    browser.driver.refresh()
    browser.find("tr", "Found")
    assert len(table(browser, 2)) == 7 and sums(table(browser, 2)) == sums(table(browser, 1)[-1:])
    retype(browser, "[type=search]", "nobody at all")
    browser.find(".month-tables", "No user or group matches")


def test_a_job_is_split_where_the_clusters_month_ends(cluster, browser, users, folder):
    job = cluster.submit(GATED, "-n", 4, user=users[0])
    cluster.await_output(job, "began")
    before, whole, current = months_ago(2), months_ago(1), months_ago(0)
    began_ms = int(1000 * (whole - timedelta(hours=3)).timestamp())
    rewrite_history(cluster, f"UPDATE attempts SET started = {began_ms} WHERE job = {job}")

    def check():
        browser.go("usage")
        for month, jobs, hours in ((before, 1, 4 * 3), (whole, 0, 4 * 24 * (current - whole).days)):
            browser.find(f".month[title^='{month:%B %Y}']").click()
            browser.find("h2", f"{month:%B %Y}, by user")
            assert sums(table(browser, 2)) == [jobs, hours, 100]

    browser.imitate(zone="America/Los_Angeles")
    check()
    browser.find(".heading", "Asia/Tokyo")
    (folder / "go").touch()
    assert cluster.finish(job)["state"] == "completed"
    browser.driver.refresh()
    check()


def test_the_latest_month_is_the_clusters_and_not_the_browsers(browser):
    earliest = months_ago(0)
    browser.driver.execute_script("""
        window.Date = class extends Date {
          constructor(...parts) { super(...(parts.length ? parts : [Date.now() + 70 * 864e5])); }
        };""")
    browser.go("usage")
    shown = browser.find(".month[aria-pressed=true]").get_attribute("title")
    assert shown.startswith((f"{earliest:%B %Y}", f"{months_ago(0):%B %Y}"))
