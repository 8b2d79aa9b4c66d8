"""A running `muster web`, and the two ways to use it: its API, and a browser."""

import http.client
import json
import os
import re
import shutil
import signal
import ssl
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Iterator, Mapping, Optional

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from tests.harness.processes import PATIENCE_S, Process, state_of, wait_until

# With the name of the controller's host, but on the loopback that the test itself can reach.
AS_HEAD = ["unshare", "--uts", "sh", "-c", 'hostname head && exec "$@"', "-"]


@dataclass
class Answer:
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


class Web:
    """A context, which ends the server. With `trust`, it is spoken to in TLS."""

    def __init__(self, server: Process, trust: Optional[ssl.SSLContext] = None) -> None:
        self.server = server.await_output("muster: serving")
        self.trust = trust
        self.port = int(re.findall(r"serving https?://\S+:(\d+)/", server.err)[0])
        self.url = f"{'https' if trust else 'http'}://127.0.0.1:{self.port}/"

    def __enter__(self) -> "Web":
        return self

    def __exit__(self, *_: object) -> None:
        has_survived = self.server.code is None
        self.server.popen.terminate()
        self.server.wait()
        assert has_survived, self.server

    @contextmanager
    def stalled(self) -> Iterator[None]:
        """The kernel still takes connections, and nothing answers them."""
        self.server.popen.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: state_of(self.server.pid) == "T")
            yield
        finally:
            self.server.popen.send_signal(signal.SIGCONT)

    def connect(self) -> http.client.HTTPConnection:
        if self.trust is None:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_S,
                                           context=self.trust)

    def send(self, method: str, path: str, token: Optional[str] = None, body: object = None,
             headers: Optional[Mapping[str, str]] = None) -> Answer:
        usual = {"Content-Type": "application/json"}
        if token is not None:
            usual["Authorization"] = f"Bearer {token}"
        connection = self.connect()
        try:
            connection.request(method, path, None if body is None else json.dumps(body),
                               {**usual, **(headers or {})})
            response = connection.getresponse()
            return Answer(response.status, dict(response.headers), response.read().decode())
        finally:
            connection.close()

    def get(self, path: str, token: str) -> Any:
        answer = self.send("GET", path, token)
        assert answer.status == 200, answer
        return answer.json

    def redeem(self, link: str) -> Answer:
        return self.send("POST", "/api/session", body={"link": link.strip().rpartition("/")[2]})


class Browser:
    """A context with a headless Chromium. Whatever looks for an element waits for it."""

    def __init__(self, *more_flags: str) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or "chromium"
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update", "lang=en-US",
                     *["no-sandbox"] * (os.geteuid() == 0), *more_flags]:
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        service = Service(shutil.which("chromedriver") or "chromedriver")
        self.driver = webdriver.Chrome(service=service, options=options)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()

    def imitate(self, width: int = 1400, theme: str = "light", zone: str = "UTC") -> None:
        command = self.driver.execute_cdp_cmd
        command("Emulation.setDeviceMetricsOverride",
                {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False})
        command("Emulation.setEmulatedMedia",
                {"features": [{"name": "prefers-color-scheme", "value": theme}]})
        command("Emulation.setTimezoneOverride", {"timezoneId": zone})

    def sign_in(self, link: str, user: str) -> None:
        """On a page that has just been loaded."""
        self.driver.get("about:blank")
        self.driver.get(link)
        self.find(".user", user)

    def go(self, address: str) -> None:
        """To another of the pages."""
        self.driver.execute_script("location.hash = arguments[0]", f"#/{address}")

    def all(self, selector: str) -> list[Any]:
        return list(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def find(self, selector: str, text: str = "") -> Any:
        def first() -> Any:
            try:
                return next((one for one in self.all(selector) if text in one.text), None)
            except StaleElementReferenceException:
                return None
        try:
            return wait_until(first)
        except TimeoutError:
            raise AssertionError(f"no {selector} has {text!r} in: {self.all('body')[0].text}")

    def type(self, *keys: str) -> None:
        """Into whatever has the focus."""
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def value(self, expression: str) -> Any:
        return self.driver.execute_script(f"return {expression}")

    def faults(self) -> list[str]:
        """Exceptions and breaches of the content policy since the last call, but not refusals."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]
