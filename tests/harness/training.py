"""Real PyTorch, which `./dev test-training` installs, and programs that want its variables."""

import json
import sys

from tests.harness.libraries import CONDA
from tests.harness.processes import ROOT

PYTHON = CONDA / "torch/bin/python"
TORCHRUN = CONDA / "torch/bin/torchrun"
TRAIN = ROOT / "tests/programs/train.py"

# This one needs no PyTorch.
MEET = [sys.executable, str(ROOT / "tests/programs/meet.py")]


def met(output: str) -> list[dict[str, str]]:
    """The variables of each rank, from what MEET has printed. Each must have run exactly once."""
    ranks = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    ranks.sort(key=lambda rank: int(rank["RANK"]))
    assert [int(rank["RANK"]) for rank in ranks] == list(range(int(ranks[0]["WORLD_SIZE"])))
    return ranks
