"""Small job scripts, each of which gets what it asks for. Those with directives go to sbatch."""

import os
from pathlib import Path

import pytest

from tests.harness.cluster import running_cluster
from tests.harness.jobs import write_program
from tests.harness.processes import Process

CASES = Path(__file__).parent / "cases"
WIDE = """[[nodes]]
names = "n[1-4]"
cpus = 8
memory = "16000M"
gpus = 4
[[queue]]
name = "main"
[[queue]]
name = "debug"
nodes = "n[3-4]"
"""
HELPERS = {
    "assert_equal": 'printf %s "$1" >got; printf %s "$2" >wanted',
    "await": 'until "$@"; do sleep .1; done',
    "is_out_of_queue": '[ -z "$(squeue -hj "$1")" ]',
    # Returns once so many processes have called it.
    "meet": 'echo >>met; until [ "$(wc -l <met)" -ge "$1" ]; do sleep .1; done',
}


def cases_in(folder):
    return pytest.mark.parametrize("case", sorted(folder.glob("*.sh")), ids=lambda case: case.stem)


@pytest.fixture(scope="module")
def path(public_folder, bin_folder):
    helpers = public_folder / "case-helpers"
    helpers.mkdir()
    for name, body in HELPERS.items():
        write_program(helpers / name, body)
    return f"{helpers}:{bin_folder}/shims:{os.environ['PATH']}"


def cluster_of(count, nodes, parent, path, **env):
    def prepare(cluster):
        cluster.config.write_text(f'controller = "head"\n{nodes}[jobs]\nkill_after = "2s"\n')
        cluster.env.update(env, PATH=path, HELPERS=path.partition(":")[0])
    return running_cluster(parent, count, prepare)


@pytest.fixture(scope="module")
def wide(as_root, public_folder, path):
    with cluster_of(4, WIDE, public_folder, path) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def pinned(as_root, public_folder, path):
    """One node, which takes CPUs 0 and 1 for two cores, whatever this machine has."""
    with cluster_of(1, '[[nodes]]\nnames = "n1"\n', public_folder, path,
                    HWLOC_SYNTHETIC="core:2 pu:1") as cluster:
        yield cluster


def check(done):
    said = done.err + "".join(file.read_text() for file in Path().glob("slurm-*.out"))
    assert Path("got").exists(), said
    assert Path("got").read_text() == Path("wanted").read_text(), said


def check_on(cluster, case):
    is_batch = "\n#SBATCH" in case.read_text()
    try:
        check(cluster.start(*(["sbatch", "--wait"] if is_batch else ["bash"]), case).wait())
    finally:
        cluster.cancel_all()


@cases_in(CASES)
def test_on_four_nodes_with_gpus(wide, folder, case):
    check_on(wide, case)


@cases_in(CASES / "real-cpus")
def test_on_real_cpus(pinned, folder, case):
    check_on(pinned, case)


@cases_in(CASES / "no-cluster")
def test_with_no_cluster(path, folder, case):
    check(Process(["bash", case], {"PATH": path}).wait())
