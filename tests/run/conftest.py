import pytest

pytest.register_assert_rewrite("tests.run.launching")


@pytest.fixture(autouse=True)
def in_own_folder(folder):
    """Reports and other files of a run land in the test's own folder."""
