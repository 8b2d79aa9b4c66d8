import os

import pytest

from tests.harness.cluster import running_cluster
from tests.harness.jobs import write_program


@pytest.fixture(scope="session")
def compat_cluster(as_root, public_folder, bin_folder):
    def prepare(cluster):
        home = cluster.home
        write_program(home / "sendmail", f'cat >"$(mktemp {home}/mail.XXXXXX)"')
        cluster.configure(sendmail=f'["{home}/sendmail"]', features='["xeon"]')
        cluster.append('[[queue]]\nname = "small"\nmax_time = "2h"\n')
        cluster.env["PATH"] = f"{bin_folder}/shims:{os.environ['PATH']}"
    with running_cluster(public_folder, 3, prepare, ("--cpus", 8)) as cluster:
        yield cluster


@pytest.fixture
def cluster(compat_cluster, folder):
    """Three nodes of 8 CPUs, in the queues main and small, with the shims first on the PATH. Many
    tests share it, so it has their history."""
    compat_cluster.env["HOME"] = folder
    yield compat_cluster
    compat_cluster.cancel_all()
