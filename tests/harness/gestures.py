"""What a user's fingers do in a Browser, and what a bad network does to it."""

import time
from typing import Any

from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from tests.harness.web import Browser

Point = tuple[float, float]


def retype(browser: Browser, selector: str, *keys: str) -> None:
    """Replaces a field's text, key by key."""
    browser.driver.execute_script("arguments[0].focus(); arguments[0].select()",
                                  browser.find(selector))
    browser.type(Keys.BACKSPACE, *keys)


def centre_of(browser: Browser, element: Any) -> Point:
    box = browser.driver.execute_script("return arguments[0].getBoundingClientRect()", element)
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tap(browser: Browser, point: Point, *delays_s: float) -> None:
    """Taps once for each delay. The taps bear those times, however slow the machine is."""
    command = browser.driver.execute_cdp_cmd
    now = time.time()
    for delay in delays_s:
        for kind, points in (("touchStart", [{"x": point[0], "y": point[1]}]), ("touchEnd", [])):
            command("Input.dispatchTouchEvent",
                    {"type": kind, "touchPoints": points, "timestamp": now + delay})


def drag_down(browser: Browser, element: Any, first: float, last: float) -> None:
    """Between two fractions of the element's height."""
    height = element.size["height"]
    ActionChains(browser.driver, duration=0) \
        .move_to_element_with_offset(element, 0, int((first - 0.5) * height)).click_and_hold() \
        .move_to_element_with_offset(element, 0, int((last - 0.5) * height)).release().perform()


def lose_next_reply(browser: Browser, method: str) -> None:
    """The next such request reaches the server, but the page hears that it failed."""
    browser.driver.execute_script("""
        const [method, usual] = [arguments[0], window.fetch];
        window.fetch = async (path, request) => {
          const response = await usual(path, request);
          if (request.method !== method) return response;
          window.fetch = usual;
          throw new TypeError("Failed to fetch");
        };""", method)


def texts_of(browser: Browser, selector: str) -> list[str]:
    """All from one moment, which no refresh can come between."""
    return list(browser.driver.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((one) => one.innerText)",
        selector))
