import pytest

from tests.harness.packages import package
from tests.vm.site import booted


@pytest.fixture(scope="session")
def deb(as_root, public_folder):
    return package("deb", public_folder)


@pytest.fixture(scope="package")
def lasting_site(public_folder, deb):
    with booted(public_folder) as site:
        site.install(deb)
        site.form_cluster()
        yield site


@pytest.fixture
def site(lasting_site):
    """Shared by the tests, each of which must leave the machine as it found it."""
    yield lasting_site
    if jobs := [job["id"] for job in lasting_site.ask("jobs")]:
        lasting_site.muster("cancel", *jobs, user="root").check()
        lasting_site.muster("wait", *jobs)
