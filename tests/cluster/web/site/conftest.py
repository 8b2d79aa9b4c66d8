"""These tests change a site's settings and history, so each module has a cluster of its own."""

import pytest

from tests.harness.cluster import running_cluster
from tests.harness.processes import Process
from tests.harness.web import AS_HEAD, Browser, Web


@pytest.fixture(scope="module")
def cluster(as_root, public_folder, bin_folder):
    """Three nodes of 4 CPUs, in Tokyo."""
    def prepare(shared):
        shared.config.write_text('time_zone = "Asia/Tokyo"\n' + shared.config.read_text())
    with running_cluster(public_folder, 3, prepare) as shared:
        yield shared


@pytest.fixture(scope="module")
def web(cluster):
    command = [*AS_HEAD, "muster", "web", "--no-link", "--port", 0]
    with Web(Process(command, cluster.env, cwd="/")) as server:
        yield server


@pytest.fixture(scope="module")
def signed_in(cluster, web, users):
    with Browser() as one:
        one.driver.get(cluster.muster("web", "--link", "--port", web.port, user=users[0]).out)
        one.find(".user", users[0])
        yield one


@pytest.fixture
def browser(signed_in, web):
    """Signed in as the first user, with the pages newly loaded."""
    signed_in.imitate()
    signed_in.driver.get("about:blank")
    signed_in.driver.get(web.url)
    signed_in.find(".node")
    yield signed_in
    assert signed_in.faults() == []
