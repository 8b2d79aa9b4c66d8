"""Real clients of Slurm and PBS, unmodified."""

from pathlib import Path

import pytest

from tests.harness.libraries import CONDA

PYTHON = CONDA / "clients/bin/python"
CLIENTS = Path(__file__).parent / "clients"


@pytest.mark.skipif(not PYTHON.exists(), reason="./dev test installs them with micromamba")
@pytest.mark.parametrize("client", ["dask_cluster.py slurm", "dask_cluster.py pbs",
                                    "submitit_jobs.py"])
def test_client(cluster, client):
    name, *arguments = client.split()
    assert cluster.start(PYTHON, CLIENTS / name, *arguments).check().out.endswith("\nok\n")
