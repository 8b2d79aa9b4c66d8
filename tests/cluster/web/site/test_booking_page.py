"""The calendar and its dialogs, in Chromium."""

from datetime import date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from selenium.webdriver.common.keys import Keys

from tests.harness.gestures import centre_of, drag_down, lose_next_reply, retype, tap, texts_of
from tests.harness.processes import wait_until

NEW_YORK = ZoneInfo("America/New_York")
SOON = date.today() + timedelta(3)


@pytest.fixture(autouse=True)
def rules(cluster):
    """rules(TOML) replaces what [booking] has. A test leaves no rule and no booking behind."""
    usual = cluster.config.read_text()

    def replace(toml):
        cluster.config.write_text(usual)
        cluster.add_settings(f'[booking]\nmax_ahead = "400d"\n{toml}\n')
    replace("")
    yield replace
    for booking in cluster.ask("book"):
        cluster.muster("book", "--cancel", booking["id"]).check()
    cluster.config.write_text(usual)


def spans(cluster):
    return [tuple(datetime.fromisoformat(one[end]).timestamp() for end in ("from", "until"))
            for one in cluster.ask("book")]


def column_of(browser, day):
    browser.go(f"calendar?week={day}")
    browser.find(".day")
    return browser.all(".day")[texts_of(browser, ".week h3 b").index(str(day.day))]


def open_form(browser):
    browser.go(f"calendar?week={SOON + timedelta(7)}")
    browser.find("button", "Book time").click()
    browser.find("dialog", "Hours")


def press(browser, words):
    """By key, since two quick clicks in one place are a double tap."""
    browser.find("dialog button", words).send_keys(Keys.ENTER)


@pytest.mark.parametrize("hours, minutes", [(".5", 30), ("1.05", 63), ("0,5", 30), ("1:30", 90)])
def test_what_is_typed_is_booked(cluster, browser, hours, minutes):
    start = datetime(date.today().year + 1, 1, 5, 9, 5, tzinfo=timezone.utc)
    open_form(browser)
    assert browser.value("document.activeElement.name") == "date"
    browser.type(f"01/05/{start.year}")
    browser.find("[name=time]").send_keys("0905A")
    retype(browser, "[name=hours]", hours, Keys.ENTER)
    browser.find("#toast", "You have n1")
    assert spans(cluster) == [(start.timestamp(), start.timestamp() + 60 * minutes)]


def test_what_is_no_number_is_kept_and_refused(browser):
    open_form(browser)
    for name, text in (("hours", "1h30"), ("hours", "0"), ("count", "1,5")):
        retype(browser, f"[name={name}]", text, Keys.ENTER)
        assert browser.find(f"[name={name}]:invalid").get_property("value") == text


@pytest.mark.parametrize("verb", ["Book", "Cancel the booking", "Cancel the job"])
def test_a_double_tap_does_not_answer_the_dialog_that_it_opens(cluster, browser, users, folder,
                                                               verb):
    cluster.muster("book", "--at", "+9d", "--for", "1h", "-J", "mine", user=users[0]).check()
    job = cluster.submit("true", "--hold", user=users[0])
    address, opener = {"Book": ("calendar", "main .primary"),
                       "Cancel the booking": ("calendar", "[title='Cancel mine']"),
                       "Cancel the job": ("jobs", f"[title='Cancel job {job}']")}[verb]
    browser.imitate(390)
    browser.go(address)
    browser.find(opener).send_keys(Keys.ENTER)
    button = "dialog[open] footer button:last-child"
    point = centre_of(browser, browser.find(button, verb))
    browser.type(Keys.ESCAPE)
    # The opener goes where the button will be, as scrolling can bring it on a phone.
    browser.driver.execute_script("""
        const [opener, x, y] = arguments;
        opener.style.cssText = `position: fixed; z-index: 9; left: ${x - 15}px; top: ${y - 15}px`;
        window.taps = window.answers = 0;
        addEventListener("click", () => ++window.taps, true);
        addEventListener("submit", () => ++window.answers, true);""", browser.find(opener), *point)

    tap(browser, point, 0, 0.2)
    wait_until(lambda: browser.value("window.taps") == 2)
    assert browser.value("window.answers") == 0 and browser.all(button)
    tap(browser, point, 1)
    browser.find("#toast", "You have" if verb == "Book" else "is cancelled")
    cluster.cancel_all()


def test_enter_held_down_does_not_book(browser):
    open_form(browser)
    browser.value("addEventListener('submit', () => window.isAnswered = true, true)")
    browser.driver.execute_cdp_cmd("Input.dispatchKeyEvent", {
        "type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13,
        "autoRepeat": True})
    assert not browser.value("window.isAnswered")


@pytest.mark.parametrize("hours, news", [("1", "You have n1"), ("2", "earlier try had booked n1")])
def test_book_pressed_again_after_a_lost_reply_books_once(cluster, browser, hours, news):
    open_form(browser)
    lose_next_reply(browser, "POST")
    browser.find("dialog .primary").click()
    browser.find("dialog [role=alert]", "does not answer")
    [first] = spans(cluster)
    retype(browser, "[name=hours]", hours, Keys.ENTER)
    browser.find("#toast", news)
    assert spans(cluster) == [first]

    browser.find("main button", "Book time").send_keys(Keys.ENTER)
    press(browser, "Book")
    wait_until(lambda: len(spans(cluster)) == 2)


def test_a_key_is_one_users_and_outlasts_the_booking(web, token_of, users):
    def book(user, key="once"):
        return web.send("POST", "/api/bookings", token_of(user),
                        {"length_s": 600, "nodes": 1, "key": key})
    first = book(users[0]).json["id"]
    assert book(users[1]).json["id"] != first
    web.send("DELETE", f"/api/bookings/{first}", token_of(users[0]))
    again = book(users[0]).json
    assert (again["id"], again["state"]) == (first, "cancelled")
    assert book(users[0], "k" * 129).status == 400


def test_the_release_of_an_unused_booking_is_foretold_and_told(cluster, browser, rules, users):
    open_form(browser)
    browser.find("dialog", "released if no job has used it 15m after it begins")
    rules('release_after = "never"')
    browser.driver.refresh()
    open_form(browser)
    assert "released" not in browser.find("dialog").text

    rules('release_after = "1s"')
    made = cluster.muster("book", "--for", "1h", "-J", "forgotten", user=users[0]).check()
    assert "released if no job has used it 1s after" in made.out
    wait_until(lambda: "was released at" in cluster.muster("book", user=users[0]).out)
    assert cluster.ask("book") == []
    assert "released" not in cluster.muster("book", user=users[1]).out
    browser.driver.get("about:blank")
    browser.driver.back()
    assert "as no job had used it" in browser.find("tr", "forgotten").text
    assert not browser.all("[title='Cancel forgotten']")


def test_all_the_quota_that_is_shown_can_be_booked(cluster, browser, rules, users):
    rules("node_hours = 11")
    cluster.muster("book", "--at", "+1d", "--for", "10s", user=users[0]).check()
    assert "You can book 10.99 more" in cluster.muster("book", user=users[0]).out
    open_form(browser)
    browser.find(".heading", "You have 10.99 node-hours left")
    retype(browser, "[name=hours]", "10.998", Keys.ENTER)
    browser.find("dialog [role=alert]", "That is 11 node-hours, and you have 10.99 of 11 left")
    browser.find("dialog", "This takes 11 node-hours, and you have 10.99 left")
    retype(browser, "[name=hours]", "10.99", Keys.ENTER)
    browser.find(".heading", "You have 0 node-hours left")


def test_a_drained_node_is_booked_only_after_a_warning(cluster, browser, users):
    cluster.muster("drain", "n1", "--reason", "new fan").check()
    try:
        sound = cluster.muster("book", "--at", "+1d", "--for", "1h", "-N", 2).check()
        assert "n[2-3]" in sound.out and sound.err == ""
        whole = cluster.muster("book", "--at", "+2d", "--for", "1h", "-N", 3).check()
        assert "warning: n1 is drained" in whole.err

        open_form(browser)
        retype(browser, "[name=count]", "3", Keys.ENTER)
        browser.find("dialog [role=alert]", "n1 is drained")
        assert len(spans(cluster)) == 2
        press(browser, "Book anyway")
        browser.find("tr", "n1 is drained or down")
        assert len(spans(cluster)) == 3
    finally:
        cluster.muster("resume", "n1").check()


def test_the_form_names_its_zone_and_its_errors_quote_no_other(browser):
    browser.imitate(zone=NEW_YORK.key)
    open_form(browser)
    browser.find("dialog", "Times are in America/New_York")
    browser.type((date.today() - timedelta(3)).strftime("%m/%d/%Y"), Keys.ENTER)
    error = browser.find("dialog [role=alert]", "in the past").text
    assert ":" not in error


@pytest.mark.parametrize("change_h, first, last, length_h",
                         [(1, 0, 6, 5), (-1, 0, 6, 7), (1, 2.5, 6, 3), (1, 0, 2.5, 2)])
def test_a_drag_across_a_change_of_the_clocks_ends_where_it_was_let_go(cluster, browser, change_h,
                                                                       first, last, length_h):
    def at(day, hour):
        return datetime.combine(day, time(hour), NEW_YORK)
    day = next(day for day in (SOON + timedelta(days) for days in range(380))
               if at(day, 6).utcoffset() - at(day, 0).utcoffset() == timedelta(hours=change_h))
    browser.imitate(zone=NEW_YORK.key)
    drag_down(browser, column_of(browser, day), (first + 0.25) / 24, (last - 0.25) / 24)
    browser.find("[name=name]").send_keys(Keys.ENTER)
    browser.find("#toast", "You have")
    start = at(day, 3 if first else 0).timestamp()
    assert spans(cluster) == [(start, start + 3600 * length_h)]


def test_a_drag_that_begins_in_the_past_keeps_its_end(cluster, browser):
    offset_h = 12 - datetime.now(timezone.utc).hour  # Where it is now just after noon.
    browser.imitate(zone=f"Etc/GMT{-offset_h:+}")
    now = datetime.now(timezone(timedelta(hours=offset_h)))
    drag_down(browser, column_of(browser, now.date()), 9.25 / 24, 17.75 / 24)
    browser.find("[name=name]").send_keys(Keys.ENTER)
    browser.find("#toast", "You have")
    [(_, until)] = spans(cluster)
    assert until == now.replace(hour=18, minute=0, second=0, microsecond=0).timestamp()
