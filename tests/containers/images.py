"""Real Apptainer images, made of this machine's own files, since no registry need be in reach."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.harness.libraries import CONDA, LIBRARIES
from tests.harness.processes import Process

APPTAINER = CONDA / "apptainer/bin"
# UCX, which is all that Debian's MPICH has, takes hosts that share a kernel for one host.
ACROSS_HOSTS = ["mpich5", "openmpi4"]
TOOLS = ["sh", "bash", "cat", "env", "hostname", "ldd", "ls", "sleep", "touch"]
# What the MPI libraries load as they start.
PLUGINS = ["usr/lib/*/openmpi/lib/openmpi3", "usr/lib/*/pmix2/lib/pmix", "usr/lib/*/pmix2/share",
           "usr/lib/*/ucx", "usr/share/openmpi", "etc/openmpi"]
# The image has settings of its own, for the tests to see which prevail.
SETTINGS = """export FLAVOUR=image CUDA_VISIBLE_DEVICES=all PATH=/opt/app:$PATH
export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
"""


def _copy_with_libraries(files: list[Path], root: Path) -> None:
    listing = subprocess.run(["ldd", *files], capture_output=True, text=True).stdout
    for file in {*files, *map(Path, re.findall(r"(/\S+) \(0x", listing))}:
        if root not in file.parents:
            target = root / os.path.normpath(file).lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)


def make_tree(root: Path) -> None:
    """Has test programs in /opt/app, which the host lacks."""
    for name in ["bin", "lib", "lib64"]:
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for name in ["opt/app", "etc", "dev", "proc", "sys", "tmp", "var/tmp", ".singularity.d/env"]:
        (root / name).mkdir(parents=True)
    for name in ["passwd", "group", "hosts", "resolv.conf", "localtime"]:
        (root / "etc" / name).touch()
    (root / ".singularity.d/env/90-environment.sh").write_text(SETTINGS)
    programs = [LIBRARIES[library].build(program, root / "opt/app")
                for library in [*ACROSS_HOSTS, "mpich4"] for program in ["ring", "fault", "bulk"]]
    plugins = [file for pattern in PLUGINS for file in Path("/").glob(f"{pattern}/**/*")
               if file.is_file()]
    _copy_with_libraries([*programs, *plugins, *(Path("/usr/bin") / tool for tool in TOOLS)], root)


def build(image: Path, tree: Path, *options: str) -> Path:
    Process([APPTAINER / "apptainer", "build", *options, image, tree]).check(600)
    return image
