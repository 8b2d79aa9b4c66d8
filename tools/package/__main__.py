"""python3 -m tools.package deb|tarball|rpm BUILD_FOLDER OUTPUT_FOLDER: prints its path."""

import sys
import tempfile
from pathlib import Path

from tools.package import deb, rpm, tarball

PACKERS = {"deb": deb.pack, "tarball": tarball.pack, "rpm": rpm.pack}

if len(sys.argv) != 4 or sys.argv[1] not in PACKERS:
    sys.exit(__doc__)
build, output = (Path(folder).resolve() for folder in sys.argv[2:])
output.mkdir(parents=True, exist_ok=True)
with tempfile.TemporaryDirectory() as scratch:
    print(PACKERS[sys.argv[1]](build, Path(scratch), output))
