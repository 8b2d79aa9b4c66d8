import pytest

from tests.harness.processes import BUILT, Process


@pytest.fixture(scope="session")
def prefix(public_folder):
    """Where `cmake --install` has put Muster."""
    path = public_folder / "any prefix"
    Process(["cmake", "--install", BUILT.parent, "--prefix", path]).check()
    return path
