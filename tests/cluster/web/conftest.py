import pytest

from tests.harness.cluster import running_cluster
from tests.harness.processes import Process
from tests.harness.web import AS_HEAD, Browser, Web


@pytest.fixture(scope="session")
def web_cluster(as_root, public_folder, bin_folder):
    booking = "[booking]\nnode_hours = 100\n"
    with running_cluster(public_folder, 3, lambda new: new.append(booking)) as cluster:
        yield cluster


@pytest.fixture
def cluster(web_cluster, folder):
    """Three nodes of 4 CPUs. Many tests share it, so it has their history."""
    yield web_cluster
    web_cluster.cancel_all()


@pytest.fixture(scope="session")
def web(web_cluster):
    """One server for all users, which root has started."""
    command = [*AS_HEAD, "muster", "web", "--no-link", "--port", 0]
    with Web(Process(command, web_cluster.env, cwd="/")) as server:
        yield server


@pytest.fixture
def token_of(cluster):
    return lambda user: cluster.muster("web", "--token", user=user).check().out.strip()


@pytest.fixture
def link_of(cluster, web):
    def link(user, *options):
        made = cluster.muster("web", "--link", "--port", web.port, *options, user=user)
        return made.check().out.strip()
    return link


@pytest.fixture(scope="module")
def chromium():
    with Browser() as one:
        yield one


@pytest.fixture
def browser(chromium, link_of, users):
    """Signed in as the first user."""
    chromium.imitate()
    chromium.sign_in(link_of(users[0]), users[0])
    yield chromium
    assert chromium.faults() == []
