from contextlib import ExitStack

import pytest

from tests.harness.cluster import Personal, Shared


@pytest.fixture
def personal(folder):
    with Personal(folder) as cluster:
        yield cluster


@pytest.fixture
def make_cluster(make_hosts, folder):
    """make_cluster(N, SETTING=TOML) gives a running cluster of N nodes with 4 CPUs each."""
    with ExitStack() as stack:
        def make(count, init=("--cpus", 4), nodes=None, **settings):
            cluster = Shared(make_hosts(count), folder, init, nodes)
            cluster.configure(**settings)
            return stack.enter_context(cluster)
        yield make
