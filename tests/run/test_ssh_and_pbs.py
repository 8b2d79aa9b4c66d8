"""Reaching hosts through a real sshd, and through a stand-in for PBS."""

from pathlib import Path

import pytest

from tests.harness.hosts import install_pbs_stand_in
from tests.harness.jobs import placement, write_program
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


@pytest.fixture
def in_pbs_job(hosts, folder):
    Path("nodes").write_text("n1\nn1\nn2\nn3\nn3\n")
    env = {**install_pbs_stand_in(hosts, folder), "PBS_NODEFILE": folder / "nodes",
           "PBS_JOBID": "7.head"}
    return lambda *command: hosts.start(*command, on="n1", env=env)


@pytest.mark.parametrize("launcher", ["pbsdsh", "ssh"])
def test_inside_a_pbs_job(in_pbs_job, hosts, folder, launcher):
    if launcher == "ssh":
        Path("pbs/pbsdsh").unlink()
        Path("pbs/ssh").unlink()
        write_program("pbs/ssh",
                      f'printf "%s\\n" "$@" | grep ^n >>pbs/called; exec {hosts.ssh} "$@"')
    job = in_pbs_job("muster", "run", *shell(SAY_PLACE)).check()
    assert placement(job.out) == ["n1", "n1", "n2", "n3", "n3"]
    assert sorted(Path("pbs/called").read_text().split()) == ["n2", "n3"]
    assert not list(folder.glob(".muster-ticket*"))


def test_torque_is_not_asked_for_a_dead_node_which_would_stall_it(in_pbs_job, hosts):
    Path("nodes").write_text("n1\nn2\nn3\n")
    with hosts.parted(["n2"]):
        job = in_pbs_job("env", "PBS_VERSION=TORQUE-6.1.3", "PBS_MOMPORT=15003",
                         "muster", "run", "--spares", 1, *shell(SAY_PLACE)).check()
    assert placement(job.out) == ["n1", "n3"]
    assert Path("pbs/called").read_text().split() == ["n3"]


def test_the_first_nodes_ranks_stay_in_the_session_by_which_pbs_finds_them(in_pbs_job):
    job = in_pbs_job(*shell("ps -o sid= $$; muster run -n 2 sh -c 'ps -o sid= $$'")).check()
    assert len(job.lines) == 3 and len(set(job.lines)) == 1


def test_a_shepherds_failure_is_told_although_pbsdsh_succeeds(in_pbs_job):
    Path("pbs/ssh").unlink()
    write_program("pbs/ssh", "exit 254")
    job = in_pbs_job("muster", "run", "true").wait()
    assert job.code == 75 and "install this version of Muster" in job.err
