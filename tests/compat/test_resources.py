"""Typed GPUs, a site's own resources and licences, and where a job lies on a node."""

import os
import re
from pathlib import Path

import pytest

from tests.compat.test_sbatch_and_srun import output_of, sbatch
from tests.harness.cluster import running_cluster
from tests.harness.gpus import amd_machine, nvidia_machine

CONFIG = """controller = "head"
licences = { solver = 3 }
[[nodes]]
names = "n[1-2]"
[[nodes]]
names = "n3"
cpus = 4
gpus = "t4:2"
tmp = "10G"
resources = { fpga = 1 }
"""
HOLD = "echo up $CUDA_VISIBLE_DEVICES; until [ -e go ]; do sleep .1; done"


@pytest.fixture(scope="module")
def mixed_cluster(as_root, public_folder, bin_folder):
    """n1 finds NVIDIA's GPUs, n2 finds AMD's, and those of n3 are declared."""
    def prepare(cluster):
        cluster.config.write_text(CONFIG)
        cluster.env["PATH"] = f"{bin_folder}/shims:{os.environ['PATH']}"
        cluster.env_of = {"n1": nvidia_machine(cluster.home / "n1"),
                          "n2": amd_machine(cluster.home / "n2")}
    with running_cluster(public_folder, 3, prepare) as cluster:
        yield cluster


@pytest.fixture
def cluster(mixed_cluster, folder):
    yield mixed_cluster
    mixed_cluster.cancel_all()


def test_gpus_are_found_with_their_types(cluster):
    assert {name: node["resources"] for name, node in cluster.nodes().items()} == {
        "n1": {"gpu:a100": 2, "gpu:1g.10gb": 2}, "n2": {"gpu:mi250x": 4},
        "n3": {"gpu:t4": 2, "fpga": 1}}


@pytest.mark.parametrize("option, expected", [
    ("--gres=gpu:a100:2", "n1 0,1 "), ("--gpus=1g.10gb:2", "n1 MIG-10,MIG-12 "),
    ("--gpus-per-task=t4:1", "n3 0 "), ("--gpus-per-node=mi250x:4", "n2 0,1,2,3 0,1,2,3"),
])
def test_a_job_sees_the_type_that_it_asked_for(cluster, option, expected):
    script = 'srun sh -c \'echo "$(hostname) $CUDA_VISIBLE_DEVICES $ROCR_VISIBLE_DEVICES"\''
    assert output_of(cluster, script, "-n1", option) == f"{expected}\n"


@pytest.mark.parametrize("option", ["--licenses=solver:2", "--gres=fpga", "--gpus=t4:2",
                                    "-wn3 --tmp=6G"])
def test_a_second_job_waits_for_what_the_first_holds(cluster, option):
    first = sbatch(cluster, HOLD, *option.split())
    cluster.await_output(first, "up")
    second = sbatch(cluster, HOLD, *option.split())
    assert output_of(cluster, "echo small") == "small\n"
    assert cluster.job(second)["state"] == "pending"
    Path("go").touch()
    assert cluster.output(second) == cluster.output(first)


@pytest.mark.parametrize("option, words", [
    ("--licenses=solver:4", "solver"), ("--gres=fpga:2", "fpga"), ("--gpus=h100:1", "h100"),
    ("--gpus=11", "GPU"), ("-wn1 --sockets-per-node=4", "socket"),
])
def test_what_can_never_be_had_is_refused(cluster, option, words):
    refused = cluster.start("sbatch", *option.split(), "--wrap", "true").wait()
    assert refused.code == 1 and words in refused.err


def test_a_node_that_is_kept_for_one_user_takes_only_their_jobs(cluster, users):
    first = sbatch(cluster, HOLD, "-wn3", "--exclusive=user", user=users[0])
    cluster.await_output(first, "up")
    other = sbatch(cluster, "true", "-wn3", user=users[1])
    assert output_of(cluster, "echo own", "-wn3", user=users[0]) == "own\n"
    assert cluster.job(other)["state"] == "pending"


def test_pbs_chunks_may_differ_and_set_the_thread_count(cluster):
    Path("job").write_text("echo $NCPUS $OMP_NUM_THREADS; cat $PBS_NODEFILE; pbsdsh -n 1 hostname")
    select = "select=1:ncpus=3:ompthreads=2:host=n3+1:ncpus=4:mpiprocs=2:host=n1+1:host=n3"
    job = cluster.start("qsub", "-l", select, "job").check().out
    assert cluster.output(re.match(r"\d+", job)[0]).split() == "2 2 n3 n1 n1 n3 n1".split()
