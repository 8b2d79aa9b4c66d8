"""Upgrading hosts one by one while a job runs on all of them. The later release is this one with
another version number, and test_mixed_releases.py has peers that know other messages."""

import os
import re
import shutil
import signal

import pytest

from tests.harness.cluster import Shared
from tests.harness.processes import Process, wait_until

pytestmark = pytest.mark.waits

STEPS = """
srun -N3 -n3 --overlap sh -c 'until [ -e go ]; do sleep 0.1; done; echo lasted' &
until [ -e go ]; do
  srun -N3 -n3 --overlap {ring} >ring.out || exit
  # This one's leader is on the last node.
  muster exec n3 srun -N3 -n3 --overlap true || exit
  echo round
done
wait $!
"""


@pytest.fixture
def releases(bin_folder, folder):
    """The old version and the new, and the folder of the new one's programs."""
    old = Process(["musterd", "--version"]).check().out.split()[1]
    new = "9" + old[1:]
    later = shutil.copytree(bin_folder, folder / "later", symlinks=True)
    daemon = later / "musterd"
    daemon.write_bytes(daemon.read_bytes().replace(f"{old}\0".encode(), f"{new}\0".encode()))
    yield old, new, later
    shutil.rmtree(later)


def install(programs, target):
    """As a package manager does: each new file is renamed over the old one."""
    for program in programs.iterdir():
        if program.is_file() and not program.samefile(target / program.name):
            os.link(program, target / "unpacked")
            (target / "unpacked").rename(target / program.name)


def test_a_job_runs_steps_on_all_its_nodes_throughout(make_hosts, folder, bin_folder, releases,
                                                      built, users, request):
    old, new, later = releases
    cluster = Shared(make_hosts(3), folder)
    request.addfinalizer(cluster.__exit__)
    (prefix := folder / "opt").mkdir()
    for host in ["head", *cluster.names]:
        shutil.copytree(bin_folder, folder / host, symlinks=True, copy_function=os.link)
        cluster.start("mount", "--bind", folder / host, prefix, on=host).check()
    cluster.env["PATH"] = f"{prefix}:{prefix}/shims:{os.environ['PATH']}"
    for node in cluster.names:
        cluster.separate(node)
    cluster.__enter__()
    job = cluster.submit(STEPS.format(ring=built("ring")), "-N", 3, "--tasks-per-node", 1,
                         user=users[0])

    def await_whole_round():
        cluster.await_output(job, "round", cluster.muster("logs", job).out.count("round") + 2)

    def versions():
        return [node["version"] for node in cluster.nodes().values()]

    cluster.await_output(job, "round")
    for done, host in enumerate(["head", "n2", "n1", "n3"]):
        install(later, folder / host)
        cluster.daemons[host].popen.send_signal(signal.SIGTERM)
        cluster.daemons[host].check()
        cluster.revive(host)
        wait_until(lambda: versions().count(new) == done)
        await_whole_round()
        if host == "n2":
            assert versions() == [old, new, old]
            table = cluster.muster("nodes", on="n1").out
            assert re.search(rf"^n2 .* {new}", table, re.M)
            assert f"Muster is {old} on n[1,3], and {new} on the controller." in table
            listed = cluster.start("sinfo", "-ho", "%v %N").check().lines
            assert listed == [f"{old} n[1,3]", f"{new} n2"]
            assert f"Version={new}\n" in cluster.start("scontrol", "show", "node", "n2").check().out
            # An old agent starts new keepers, and a new job may have nodes of both releases.
            install(later, folder / "n1")
            beside = cluster.submit("srun hostname", "-N", 3)
            assert sorted(cluster.output(beside).split()) == cluster.names

    (folder / "go").touch()
    assert cluster.output(job).count("lasted") == 3
    assert cluster.job(job)["restarts"] == 0 and cluster.events("release") == []
    assert "Muster is" not in cluster.muster("nodes").out
