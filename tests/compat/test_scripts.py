"""Job scripts, as people write and save them, make the request that they mean."""

import json
from pathlib import Path

import pytest

from tests.harness.processes import Process

SCRIPTS = Path(__file__).parent / "scripts"
EXPECTED = json.loads((SCRIPTS / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_request(name):
    dialect = "slurm" if name.endswith(".sbatch") else "pbs"
    command = ["muster", "submit", "--dry-run", "--json", SCRIPTS / name]
    stated = Process([*command[:-1], "--dialect", dialect, command[-1]]).wait()
    if "error" in EXPECTED[name]:
        assert stated.code == 2 and EXPECTED[name]["error"] in stated.err
        assert f"{name}:" in stated.err
    else:
        request = json.loads(stated.check().out)
        assert {key: request[key] for key in EXPECTED[name]} == EXPECTED[name]
    assert Process(command).wait().out == stated.out


def test_options_of_muster_submit_override_directives():
    asked = Process(["muster", "submit", "--dry-run", "--json", "-N", 1, "--mem-per-cpu", "1G",
                     SCRIPTS / "long-options.sbatch"]).check()
    request = json.loads(asked.out)
    assert [request[key] for key in ["nodes", "name", "memory_per_node_mib"]] == [1, "relax", None]
