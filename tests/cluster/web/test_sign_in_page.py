"""Signing in and out, and what the pages say when the server or the controller hangs."""

import pytest

from tests.harness.processes import wait_until


def token_in(browser):
    return browser.value("localStorage.getItem('muster-token')")


def is_good(web, token):
    return {200: True, 401: False}[web.send("GET", "/api/session", token).status]


def is_stale(browser):
    return bool(browser.all("main[data-stale], [role=alert]"))


def test_a_page_says_when_the_server_hangs_and_recovers(browser, web):
    browser.find(".node")
    with web.stalled():
        browser.find("main[data-stale] [role=alert]", "does not answer. This is how things stood")
        assert len(browser.all(".node")) == 3
    wait_until(lambda: not is_stale(browser))


def test_a_page_says_when_the_controller_hangs_and_recovers(cluster, browser):
    browser.find(".node")
    with cluster.stalled():
        browser.find("main[data-stale] [role=alert]", "controller did not reply. This is how")
    wait_until(lambda: not is_stale(browser))
    cluster.await_state("idle", *cluster.names)


def test_a_request_that_is_never_answered_is_made_again(browser):
    browser.find(".node")
    # The next request is lost, and the page's clock runs a hundred times as fast.
    browser.driver.execute_script("""
        const {fetch, setTimeout} = window;
        window.setTimeout = (act, ms) => setTimeout(act, ms / 100);
        window.fetch = (_, {signal}) => new Promise((_, reject) => {
            window.fetch = fetch;
            signal.onabort = () => {
                window.setTimeout = setTimeout;
                window.hasGivenUp = true;
                reject(signal.reason);
            };
        })""")
    wait_until(lambda: browser.value("window.hasGivenUp"))
    wait_until(lambda: not is_stale(browser))


@pytest.mark.parametrize("leaves", [False, True])
def test_signing_out_needs_no_server_which_is_told_later(browser, web, leaves):
    token = token_in(browser)
    cdp = browser.driver.execute_cdp_cmd
    cdp("Network.enable", {})
    cdp("Network.setBlockedURLs", {"urls": ["*/api/*"]})
    try:
        browser.find("[aria-label='Sign out']").click()
        browser.find(".sign-in [role=status]", "yet to confirm")
        assert token_in(browser) is None and is_good(web, token)
        if leaves:
            browser.driver.get("about:blank")
    finally:
        cdp("Network.setBlockedURLs", {"urls": []})
    if leaves:
        browser.driver.get(web.url)
    browser.find("h1", "Sign in")
    wait_until(lambda: not browser.all(".sign-in [role=status]"))
    assert not is_good(web, token) and browser.value("localStorage.length") == 0


def test_signing_out_does_not_wait_for_a_server_that_hangs(browser, web):
    token = token_in(browser)
    with web.stalled():
        browser.find("[aria-label='Sign out']").click()
        browser.find("h1", "Sign in")
    wait_until(lambda: not is_good(web, token))


def test_a_second_sign_in_ends_the_first_but_not_another_browsers(browser, web, link_of, users):
    first = token_in(browser)
    elsewhere = web.redeem(link_of(users[0])).json["token"]
    link = link_of(users[1])
    browser.driver.get(link)
    browser.find(".user", users[1])
    wait_until(lambda: not is_good(web, first))
    second = token_in(browser)

    browser.driver.get(link)
    browser.find("#toast", "still signed in as before")
    assert is_good(web, second) and is_good(web, elsewhere)


def test_other_tabs_follow_a_second_sign_in(browser, link_of, users):
    first_tab = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    browser.sign_in(link_of(users[1]), users[1])
    browser.driver.close()
    browser.driver.switch_to.window(first_tab)
    browser.find(".user", users[1])
    browser.find(".node")


def test_a_sign_in_that_expires_leads_back_to_the_sign_in_page(cluster, browser, link_of, users):
    browser.go("jobs")
    browser.find("h1", "Queue")
    brief = cluster.muster("web", "--token", "--valid", "1s", user=users[0]).check().out.strip()
    browser.driver.execute_script("localStorage.setItem('muster-token', arguments[0])", brief)
    browser.find(".sign-in [role=alert]", "Your sign-in has ended.")
    assert token_in(browser) is None

    browser.driver.get(link_of(users[0], "--valid", "1ms"))
    browser.find(".sign-in [role=alert]", "This link has expired")
    browser.driver.get(link_of(users[0]))
    browser.find(".user", users[0])
