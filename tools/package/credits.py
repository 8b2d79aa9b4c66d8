"""Passes on the licences of the libraries that a package holds, and says where their source is."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from tools.package.staging import output_of

COMPILED_IN = ["libasio-dev", "libexpected-dev", "libfmt-dev", "libmsgpack-cxx-dev", "libre2-dev",
               "libsqlite3-dev", "libssl-dev", "libstdc++6", "libtomlplusplus-dev",
               "nlohmann-json3-dev", "zlib1g-dev"]


def package_of(file: Path) -> str:
    # With /usr merged, dpkg knows each file by only one of its two paths.
    real = str(file.resolve())
    for path in (real, real.removeprefix("/usr")):
        found = subprocess.run(["dpkg-query", "--search", path], capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.split(":")[0]
    sys.exit(f"package: {file} is from no Debian package, so its licence cannot be passed on")


def credit(prefix: Path, carried: Sequence[Path] = ()) -> None:
    """`carried` are the files of this machine that have been copied into the package."""
    folder = prefix / "share/doc/muster/libraries"
    packages = sorted({*COMPILED_IN, *map(package_of, carried)})
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / f"{package}.copyright")
    sources = output_of("dpkg-query", "--show", "--showformat",
                        "${Package}: ${source:Package} ${source:Version}\n", *packages)
    (folder / "SOURCES").write_text(
        "The libraries in Muster are Debian's, with at most their search paths changed.\n"
        f"These are their source packages, which https://snapshot.debian.org keeps.\n\n{sources}")
