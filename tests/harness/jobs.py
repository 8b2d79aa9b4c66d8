"""Writing small jobs, and reading what they have done."""

import json
import re
from pathlib import Path
from typing import Any, Union

NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]

# Runs until the test makes the file "go".
GATED = "echo began; until [ -e go ]; do sleep 0.05; done"


def write_script(name: Union[str, Path], text: str) -> Path:
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def write_program(name: Union[str, Path], body: str) -> Path:
    return write_script(name, f"#!/bin/sh\n{body}\n")


def report() -> Any:
    return json.loads(Path("report.json").read_text())


def placement(text: str) -> list[str]:
    """The host of each rank, from lines like ring's. Each rank must have run exactly once."""
    found = [(int(rank), int(size), host)
             for rank, size, host in re.findall(r"^rank (\d+) of (\d+) on (\S+)", text, re.M)]
    expected = [(rank, len(found)) for rank in range(len(found))]
    assert sorted(entry[:2] for entry in found) == expected, text
    return [host for _, _, host in sorted(found)]
