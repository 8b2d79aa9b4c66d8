"""Each test has a folder of its own, where its journal and its tasks' files land."""

import pytest


@pytest.fixture(autouse=True)
def in_own_folder(folder):
    return folder
