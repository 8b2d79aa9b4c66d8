import pytest

from tests.harness.training import PYTHON

pytest.register_assert_rewrite("tests.run.launching")


@pytest.fixture(autouse=True)
def with_pytorch(folder):
    """Checkpoints and reports land in the test's own folder."""
    assert PYTHON.exists(), "./dev test-training installs PyTorch, and needs micromamba for that"
