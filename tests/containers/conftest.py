import os

import pytest

from tests.containers.images import APPTAINER, build, make_tree
from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts


@pytest.fixture(scope="session")
def tree(public_folder, bin_folder):
    assert (APPTAINER / "apptainer").exists(), "./dev test-containers installs Apptainer"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}:{APPTAINER}")
        # Our copy of Muster is in /var/tmp, and must be as hidden as an installed one would be.
        patch.setenv("APPTAINER_NO_MOUNT", "tmp")
        make_tree(public_folder / "tree")
        yield public_folder / "tree"


@pytest.fixture(scope="session")
def image(tree):
    """A folder, since an ordinary user can mount a SIF only where /dev/fuse is open to all."""
    return build(tree.with_name("image"), tree, "--sandbox")


@pytest.fixture(scope="session")
def containers_cluster(as_root, public_folder, bin_folder, image):
    home = public_folder / "containers"
    home.mkdir()
    with Hosts(3) as hosts:
        cluster = Shared(hosts, home)
        cluster.env["PATH"] = f"{bin_folder}/shims:{os.environ['PATH']}"
        with cluster:
            yield cluster


@pytest.fixture
def cluster(containers_cluster, folder):
    containers_cluster.env["HOME"] = folder
    yield containers_cluster
    containers_cluster.cancel_all()


@pytest.fixture
def user(cluster, users):
    """user(COMMAND...) starts it on the login host, as an ordinary user."""
    return lambda *command, **how: cluster.start(*command, user=users[0], **how)
