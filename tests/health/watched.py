"""A cluster whose hardware the tests can break."""

import json
from contextlib import contextmanager

from tests.harness.cluster import Shared
from tests.harness.machine import Machine
from tests.harness.processes import wait_until

QUICK = dict(every='"400ms"', slow_every='"1s"', gather='"600ms"', return_after='"600ms"',
             cool_for='"500ms"', unkillable_after='"500ms"',
             off='["space /", "space /tmp", "space /var", "settings", "clock"]')


class Watched(Shared):
    """The nodes n1 and n2, and n3 with no CPUs. Alerts are appended to a file."""

    def __init__(self, hosts, folder, **settings):
        super().__init__(hosts, folder, ["--cpus", 4, "--login", "n3"], ["n1", "n2"])
        self.machines = {host: Machine(folder / host) for host in hosts.names}
        self.alert_file = folder / "alerts"
        self.alert_file.touch()
        self.configure(**{**QUICK, "command": f'"cat >>{self.alert_file}"', **settings})
        self.seen = 0

    def revive(self, host, env=None, **how):
        own = self.machines[host].env if host in self.machines else {}
        return super().revive(host, env={**own, **(env or {})}, **how)

    @contextmanager
    def also(self, toml="", **settings):
        """Adds to muster.toml for a while."""
        before = self.config.read_text()
        self.configure(**settings)
        self.config.write_text(self.config.read_text() + toml)
        try:
            self.muster("cluster", "reload").check()
            yield
        finally:
            self.config.write_text(before)
            self.muster("cluster", "reload").check()

    def forget_the_past(self):
        self.seen = max([0, *(event["id"] for event in self.ask("events", "-n", 1))])
        self.alert_file.write_text("")

    def events(self, *options):
        return [event for event in self.ask("events", "-n", 1000, *options)
                if event["id"] > self.seen]

    def await_event(self, text, *options):
        return wait_until(lambda: [one for one in self.events(*options) if text in one["text"]])[0]

    def await_alert(self, text):
        """Until it has reached the site's command too."""
        alert = self.await_event(text, "--alerts")
        wait_until(lambda: text in self.alert_file.read_text())
        return alert

    def check(self, host, name):
        checks = self.checks(host)
        return next((each for each in checks if each["name"] == name), {"status": "absent"})

    def checks(self, *hosts):
        return json.loads(self.muster("health", "--json", "--cluster", *hosts).out)

    def await_check(self, host, name, status):
        return wait_until(lambda: (each := self.check(host, name))["status"] == status and each)

    def await_job(self, job, state):
        return wait_until(lambda: (record := self.job(job))["state"] == state and record)

    def await_calm(self):
        wait_until(lambda: all(each["status"] == "ok" for each in self.checks()))
        self.await_state("idle", *self.names)
