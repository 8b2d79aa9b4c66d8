"""The guides' commands work, and print what the guides show."""

import os

import pytest

from tests.guides.reader import follow
from tests.harness.cluster import Personal, Shared
from tests.harness.jobs import NOBODY, write_program

# These hosts have no systemd. An empty root keeps the agents off this machine's own sensors.
SYSTEMCTL = """[ "$1 $2" = "enable --now" ] || exit 1
MUSTER_SYSTEM_ROOT=/nonexistent setsid -f {bin}/musterd "${{3#muster-}}" >/dev/null 2>&1"""

# What the host writes in these folders stays on the host.
KEEP_APART = """set -e; names=$(cat /etc/hosts)
for folder in /etc /var/lib /run; do
  own=/dev/shm/own$folder; mkdir -p $own/upper $own/work
  mount -t overlay -o lowerdir=$folder,upperdir=$own/upper,workdir=$own/work overlay $folder
done
echo "$names" >/etc/hosts"""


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


def test_setting_up_a_cluster(make_hosts, folder, bin_folder):
    hosts = make_hosts(2)
    write_program(hosts.folder / "systemctl", SYSTEMCTL.format(bin=bin_folder))
    for host in ["head", *hosts.names]:
        hosts.start("sh", "-c", KEEP_APART, on=host).check()
    path = {"PATH": f"{hosts.folder}:{os.environ['PATH']}"}
    follow("setting-up.md", lambda host, command: hosts.start(*command, on=host, env=path))
