"""Real PyTorch, which `./dev test-training` installs, and a program that trains with it."""

from tests.harness.libraries import CONDA
from tests.harness.processes import ROOT

PYTHON = CONDA / "torch/bin/python"
TORCHRUN = CONDA / "torch/bin/torchrun"
TRAIN = ROOT / "tests/programs/train.py"
