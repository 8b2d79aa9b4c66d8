"""The guides' commands work, and print what the guides show."""

import pytest

from tests.guides.reader import follow
from tests.harness.cluster import Personal, Shared
from tests.harness.jobs import NOBODY


@pytest.fixture
def programs(folder, built):
    (folder / "solver").symlink_to(built("ring"))
    (folder / "faulty").symlink_to(built("fault"))


def test_a_first_job_on_a_laptop(folder):
    with Personal(folder) as laptop:
        follow("first-job.md", lambda _, command: laptop.start(*command, env={"HOME": folder}))


def test_inside_a_real_slurm(make_slurm, programs):
    hosts = make_slurm(3).hosts
    follow("inside-slurm.md", lambda _, command: hosts.start(*NOBODY, *command))


def test_when_something_is_wrong(make_hosts, folder, programs):
    with Shared(make_hosts(2), folder) as cluster:
        follow("trouble.md", lambda _, command: cluster.start(*command))
