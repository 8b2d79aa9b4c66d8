"""What every kind of package starts from."""

import subprocess
from pathlib import Path


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def version_of(build: Path) -> str:
    return output_of(build / "bin/muster", "--version").split()[1]


def is_dynamic_program(file: Path) -> bool:
    """Whether it names a loader, as a library, a plug-in or a static program does not."""
    return file.is_file() and "INTERP" in output_of("readelf", "--program-headers", file)


def install(build: Path, root: Path) -> list[Path]:
    """Installs for /usr, but under `root`, and returns the programs that use a C library."""
    output_of("env", f"DESTDIR={root}", "cmake", "--install", build, "--strip", "--prefix", "/usr")
    return sorted(filter(is_dynamic_program, (root / "usr/libexec/muster").iterdir()))
