import os

import pytest

from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts
from tests.harness.jobs import write_program


@pytest.fixture(scope="session")
def compat_cluster(as_root, public_folder, bin_folder):
    home = public_folder / "compat"
    home.mkdir()
    with Hosts(3) as hosts:
        cluster = Shared(hosts, home, ("--cpus", 8))
        write_program(home / "sendmail", f'cat >"$(mktemp {home}/mail.XXXXXX)"')
        cluster.configure(sendmail=f'["{home}/sendmail"]', features='["xeon"]')
        with cluster.config.open("a") as config:
            config.write('[[queue]]\nname = "small"\nmax_time = "2h"\n')
        cluster.env["PATH"] = f"{bin_folder}/shims:{os.environ['PATH']}"
        with cluster:
            yield cluster


@pytest.fixture
def cluster(compat_cluster, folder):
    """Three nodes of 8 CPUs, in the queues main and small, with the shims first on the PATH. Many
    tests share it, so it has their history."""
    compat_cluster.env["HOME"] = folder
    yield compat_cluster
    compat_cluster.cancel_all()
