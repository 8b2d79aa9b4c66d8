"""Muster's packages, made from the build."""

import sys
from functools import cache
from pathlib import Path

from tests.harness.processes import BUILT, ROOT, Process


@cache
def package(kind: str, folder: Path) -> Path:
    """Made under a umask that must not shut the package's users out."""
    made = Process([sys.executable, "-m", "tools.package", kind, BUILT.parent, folder], cwd=ROOT,
                   umask=0o077)
    path = Path(made.check().out.strip())
    path.chmod(0o644)
    return path
