import json
import os
import subprocess

import pytest

from tests.harness.processes import BUILT

MUSTER = BUILT / "muster"


class Why:
    """Runs `muster why` in a folder of its own, out of sight of any site's rules."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "MUSTER_CONFIG": str(folder / "etc/muster.toml")}
        self.prefix = []

    def run(self, *arguments, stdin=b""):
        return subprocess.run([*self.prefix, MUSTER.resolve(), "why", *arguments], input=stdin,
                              cwd=self.folder, env=self.environment, capture_output=True,
                              timeout=120)

    def verdict(self, *arguments, stdin=b""):
        done = self.run("--json", *arguments, stdin=stdin)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)

    def complaint(self, *arguments):
        done = self.run(*arguments)
        assert (done.returncode, done.stdout) == (2, b"")
        return done.stderr.decode()


@pytest.fixture
def why(tmp_path):
    return Why(tmp_path)
