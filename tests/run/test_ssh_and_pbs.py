"""Reaching hosts through a real sshd, and through a stand-in for PBS."""

import os
from pathlib import Path

import pytest

from tests.harness.jobs import placement, write_script
from tests.harness.processes import Process, wait_until
from tests.run.launching import SAY_PLACE, shell


def start_sshd(hosts, folder):
    """Gives the ssh command by which root can log in to each host."""
    for key in ["host_key", "user_key"]:
        Process(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key]).check()
    Path("sshd_config").write_text(f"HostKey {folder}/host_key\nStrictModes no\nPidFile none\n"
                                   f"AuthorizedKeysFile {folder}/user_key.pub\nUsePAM yes\n")
    Path("known_hosts").write_text("* " + Path("host_key.pub").read_text())
    for host in hosts.names:
        hosts.start(*shell("mount -t tmpfs none /run && mkdir /run/sshd && "
                           f"exec /usr/sbin/sshd -D -e -f {folder}/sshd_config"),
                    on=host).await_output("Server listening")
    return f"ssh -F none -o UserKnownHostsFile={folder}/known_hosts"


def test_over_a_real_sshd(make_hosts, built, folder):
    hosts = make_hosts(3)
    ssh = start_sshd(hosts, folder)
    launch = ["muster", "run", "--hosts", "n[1-3]:1", "--rsh"]
    job = hosts.start(*launch, f"{ssh} -i user_key", built("ring", "openmpi4")).check()
    assert placement(job.out) == hosts.names

    refused = hosts.start(*launch, ssh, "true").wait()
    assert refused.code == 75 and "set up an ssh key" in refused.err

    job = hosts.start(*launch, f"{ssh} -i user_key", *shell("echo up; exec sleep 1000"))
    job.await_output("up", 3).popen.kill()
    wait_until(lambda: all(len(hosts.pids(host)) == 1 for host in hosts.names))


# As both manuals have it: -n takes a position in the node file, counted from 0, and the task gets
# neither stdin nor the caller's environment. The other options differ, so this has none.
PBSDSH = """#!/bin/sh
[ "$1" = -n ] && [ "$3" = -- ] || exit 2
host=$(sed -n "$(($2 + 1))p" "$PBS_NODEFILE")
echo "$host" >>called
shift 3
exec {ssh} "$host" "$@" </dev/null
"""


@pytest.mark.parametrize("launcher", ["pbsdsh", "ssh"])
def test_inside_a_pbs_job(hosts, folder, launcher):
    Path("nodes").write_text("n1\nn1\nn2\nn3\nn3\n")
    ssh = f'#!/bin/sh\nprintf "%s\\n" "$@" | grep ^n >>called\nexec {hosts.ssh} "$@"'
    write_script(f"bin/{launcher}", PBSDSH.format(ssh=hosts.ssh) if launcher == "pbsdsh" else ssh)
    job = hosts.start("muster", "run", *shell(SAY_PLACE), on="n1", env={
        "PBS_NODEFILE": folder / "nodes", "PBS_JOBID": "7.head", "HOME": folder,
        "PATH": f"{folder}/bin:{os.environ['PATH']}"}).check()
    assert placement(job.out) == ["n1", "n1", "n2", "n3", "n3"]
    assert sorted(Path("called").read_text().split()) == ["n2", "n3"]
    assert not list(folder.glob(".muster-ticket*"))
