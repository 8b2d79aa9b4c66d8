"""What keeps jobs from each other on a node. tests/vm has the same under cgroup version 2."""

import os
import stat
from datetime import datetime
from pathlib import Path

import pytest

from tests.harness.cluster import Shared
from tests.harness.gpus import amd_machine, nvidia_machine
from tests.harness.jobs import GATED
from tests.harness.processes import wait_until

NVIDIA_FILES = [*(f"nvidia{minor}" for minor in range(3)),
                *(f"nvidia-caps/nvidia-cap{minor}" for minor in range(10, 14))]
AMD_FILES = [f"dri/renderD{minor}" for minor in range(128, 132)]
NO_DRIVER = 60  # Kept for local use, so opening such a file fails, though not for want of a right.


@pytest.mark.parametrize("machine, files, taken, asked, expected", [
    (nvidia_machine, NVIDIA_FILES, "a100:1", "a100:1", "nvidia1 0 0"),
    (nvidia_machine, NVIDIA_FILES, "1g.10gb:1", "1g.10gb:1",
     "nvidia0 nvidia-caps/nvidia-cap12 nvidia-caps/nvidia-cap13 MIG-12 MIG-12"),
    (amd_machine, AMD_FILES, "3", "1", "dri/renderD131 0 3"),
], ids=["whole", "mig", "amd"])
def test_a_job_opens_only_the_files_of_its_own_gpus(make_hosts, folder, machine, files, taken,
                                                    asked, expected):
    cluster = Shared(make_hosts(1), folder, init=[])
    cluster.env_of = {"n1": machine(folder / "n1")}
    for minor, name in enumerate(files):
        path = folder / "n1/dev" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(path, stat.S_IFCHR | 0o666, os.makedev(NO_DRIVER, minor))
    with cluster:
        cluster.await_output(cluster.submit(GATED, "--gpus", taken), "began")
        job = cluster.submit(f"""cd n1/dev; for file in {' '.join(files)}; do
            cat $file 2>&1 | grep -q 'not permitted' || echo $file; done
            srun sh -c 'echo ${{ROCR_VISIBLE_DEVICES:-$CUDA_VISIBLE_DEVICES}} $MUSTER_JOB_GPUS'
            """, "--gpus", asked)
        assert cluster.output(job).split() == expected.split()


def test_a_user_who_takes_the_name_of_a_jobs_tmpdir_costs_it_nothing(make_cluster, users):
    cluster = make_cluster(1)
    cluster.start("mount", "-t", "tmpfs", "tmpfs", "/tmp", on="n1").check()
    with cluster.stalled("n1"):
        job = cluster.submit("touch $TMPDIR/mine; stat --format %U $TMPDIR", user=users[0])
        started = datetime.fromisoformat(wait_until(lambda: cluster.job(job)["started"]))
        second = int(started.timestamp()) * 1000
        guesses = [f"/tmp/muster-tmp.{job}.1.{ms:x}" for ms in range(second, second + 1000)]
        cluster.start("mkdir", *guesses, user=users[1], on="n1").check()
    assert cluster.output(job) == f"{users[0]}\n"
    assert cluster.nodes()["n1"]["state"] == "idle"
    assert len(set(os.listdir(cluster.hosts.root_of("n1") / "tmp"))
               - {Path(guess).name for guess in guesses}) == 1, "no guess was moved aside"
