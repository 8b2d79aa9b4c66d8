"""The MPI libraries that Muster is tested with, and how to build a program for each."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.harness.processes import ROOT, Process

# Where ./dev installs those of conda-forge.
CONDA = Path("/var/cache" if os.geteuid() == 0 else Path.home() / ".cache") / "muster-dev"

# Open MPI starts up to a second sooner if it need not probe for fabrics.
QUICK_TRANSPORTS = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader,tcp"}


@dataclass(frozen=True)
class Library:
    name: str
    mpiexec: Path
    compiler: tuple[str, ...]
    link_flags: tuple[str, ...] = ()

    def is_installed(self) -> bool:
        return self.mpiexec.exists() and shutil.which(self.compiler[0]) is not None

    def build(self, program: str, folder: Path, *flags: str) -> Path:
        """Builds tests/programs/`program`.c, unless `folder` already has it."""
        target = folder / f"{program}.{self.name}"
        if not target.exists():
            source = ROOT / f"tests/programs/{program}.c"
            Process([*self.compiler, "-g", "-O2", *flags, source, "-o", target, *self.link_flags],
                    env={"MPICH_CC": "gcc", "OMPI_CC": "gcc"}, stdin=subprocess.DEVNULL).check()
        return target


def _from_conda(name: str) -> Library:
    prefix = CONDA / name
    return Library(name, prefix / "bin/mpiexec", (str(prefix / "bin/mpicc"),),
                   (f"-Wl,-rpath,{prefix}/lib",))


def _intel() -> Library:
    """Its runtime comes with no header or wrapper, and shares MPICH's binary interface."""
    prefix = CONDA / "intel"
    headers = f"/usr/include/{os.uname().machine}-linux-gnu/mpich"
    return Library("intel", prefix / "bin/mpiexec", ("gcc", f"-I{headers}"),
                   (f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-l:libmpi.so.12"))


LIBRARIES = {library.name: library for library in [
    Library("mpich4", Path("/usr/bin/mpiexec.mpich"), ("mpicc.mpich",)),
    Library("openmpi4", Path("/usr/bin/mpiexec.openmpi"), ("mpicc.openmpi",)),
    _from_conda("mpich5"),
    _from_conda("openmpi5"),
    _from_conda("mvapich"),
    _intel(),
]}
DEBIANS = ["mpich4", "openmpi4"]
