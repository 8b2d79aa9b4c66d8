"""Fixtures for the tests that drive the real programs."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from tests.harness.cluster import real_users
from tests.harness.hosts import QUICK_SCHEDULING, Hosts, Slurm
from tests.harness.libraries import DEBIANS, LIBRARIES, QUICK_TRANSPORTS
from tests.harness.processes import BUILT


@pytest.fixture(scope="session")
def public_folder():
    """Unlike pytest's own, a folder that every user can enter."""
    with tempfile.TemporaryDirectory(prefix="muster-test.", dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="session", autouse=True)
def bin_folder(public_folder):
    """A copy of the programs that every user can run, first on the PATH."""
    folder = public_folder / "bin"
    shutil.copytree(BUILT, folder, symlinks=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        for name in [name for name in os.environ if name.startswith(("SLURM_", "PBS_"))]:
            patch.delenv(name)
        # Without these, no personal cluster reaches the systemd of whoever runs the tests.
        for name in ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"):
            patch.delenv(name, raising=False)
        for name, value in QUICK_TRANSPORTS.items():
            patch.setenv(name, value)
        yield folder


@pytest.fixture
def folder(public_folder, monkeypatch):
    """The test's working directory, which every user can write to."""
    path = Path(tempfile.mkdtemp(dir=public_folder))
    path.chmod(0o777)
    monkeypatch.chdir(path)
    monkeypatch.setenv("PWD", str(path))
    return path


@pytest.fixture(scope="session")
def as_root():
    if os.geteuid() != 0:
        assert not os.environ.get("CI"), "CI must run as root, so that no test is skipped"
        pytest.skip("needs root, to make namespaces and cgroups and to act as other users")


@pytest.fixture(scope="session")
def users(as_root):
    with real_users(3) as names:
        yield names


@pytest.fixture
def make_hosts(as_root):
    """make_hosts(N) gives Hosts of the test's own, which it may break as it likes."""
    with ExitStack() as stack:
        yield lambda count: stack.enter_context(Hosts(count))


@pytest.fixture(scope="module")
def make_slurm(as_root):
    """make_slurm(N) gives a real Slurm on N hosts, and the same one to all of a module's tests."""
    with ExitStack() as stack:
        yield cache(lambda count: stack.enter_context(
            Slurm(stack.enter_context(Hosts(count)), QUICK_SCHEDULING)))


@pytest.fixture(scope="session")
def three_hosts(as_root):
    with Hosts(3) as shared:
        yield shared


@pytest.fixture
def hosts(three_hosts):
    """Shared by many tests, each of which must leave nothing on them."""
    yield three_hosts
    try:
        three_hosts.await_clean()
    except AssertionError:
        three_hosts.__exit__()
        three_hosts.__enter__()
        raise


@pytest.fixture(scope="session")
def built(public_folder):
    """built(PROGRAM, LIBRARY) gives the path of one of tests/programs."""
    def build(program, library="mpich4"):
        if library not in DEBIANS and not LIBRARIES[library].is_installed():
            pytest.skip(f"{library} comes from conda-forge; ./dev test installs it with micromamba")
        return LIBRARIES[library].build(program, public_folder)
    return build
