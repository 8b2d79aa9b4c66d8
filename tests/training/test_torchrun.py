"""The real torchrun: as the measure of --torch, and as the tasks of Muster's srun."""

import pytest

from tests.harness.cluster import Shared
from tests.harness.processes import Process
from tests.harness.training import MEET, PYTHON, TORCHRUN, TRAIN, met


def test_every_variable_of_torchrun_is_set_and_most_are_the_same():
    dump = [PYTHON, "-c", "import json, os; print(json.dumps({**os.environ}) + '\\n', end='')"]
    theirs = met(Process([TORCHRUN, "--standalone", "--nproc-per-node", 2, "--no-python",
                          *dump]).check().out)
    ours = met(Process(["muster", "run", "--torch", "-n", 2, *MEET]).check().out)
    for their_rank, our_rank in zip(theirs, ours):
        differing = {name for name, value in their_rank.items() if our_rank.get(name) != value}
        # The last three concern only torchrun's own agent.
        assert differing <= {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID",
                             "TORCHELASTIC_USE_AGENT_STORE", "TORCHELASTIC_ERROR_FILE",
                             "TORCHELASTIC_SIGNALS_TO_HANDLE"}


@pytest.mark.parametrize("fault, words", [
    ("raise", "did not catch an exception: ValueError: batch 5 has no labels"),
    ("crash", "was killed by SIGSEGV")])
def test_the_verdict_names_the_worker_that_failed_first(make_hosts, folder, fault, words):
    with Shared(make_hosts(2), folder) as cluster:
        job = cluster.submit(
            f"srun sh -c '{TORCHRUN} --nnodes 2 --nproc-per-node 2 --master-addr n1 "
            f"--node-rank $SLURM_NODEID {TRAIN} --at 5 --rank 3 --fault {fault}'",
            "-N", 2, "-n", 2, "-c", 2)
        assert cluster.start("muster", "wait", job).wait(600).code == 1
        assert f"muster: rank 3 on n2 {words}" in cluster.muster("logs", job).out
        verdict = cluster.ask("why", job)
        assert (verdict["rank"], verdict["host"]) == (3, "n2") and words in verdict["summary"]
