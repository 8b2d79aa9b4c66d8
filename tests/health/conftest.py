import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.harness.hosts import Hosts
from tests.health.watched import Watched


@pytest.fixture(scope="package")
def disk(as_root, public_folder):
    """Room for 128 MiB, which hosts that are made afterwards share."""
    path = Path(tempfile.mkdtemp(dir=public_folder))
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m,nr_inodes=1000", "tmpfs", path],
                   check=True)
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture(scope="package")
def lasting_cluster(disk, public_folder, bin_folder):
    home = Path(tempfile.mkdtemp(dir=public_folder))
    home.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("PWD", str(home))
        with Hosts(3) as hosts, Watched(hosts, home) as cluster:
            yield cluster


@pytest.fixture
def cluster(lasting_cluster, folder):
    """Shared by the tests, each of which must see it recover."""
    lasting_cluster.await_calm()
    lasting_cluster.forget_the_past()
    yield lasting_cluster
    for machine in lasting_cluster.machines.values():
        machine.heal()
    lasting_cluster.cancel_all()
    lasting_cluster.muster("resume", *lasting_cluster.names).check()
