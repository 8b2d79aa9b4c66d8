"""A Muster that runs wherever it is unpacked. It carries every library that the programs need, and
a glibc for hosts whose own is older; src/main/portable/starter.cc describes the layout."""

import os
import re
import shutil
import sys
from pathlib import Path

from tools.package.credits import credit
from tools.package.staging import install, output_of, version_of

OLDEST_GLIBC = (2, 17)

# Those that no program of ours names are for the host's modules that look up users and hosts.
# Were one of them to load the host's older libpthread beside our libc, it would crash.
PARTS_OF_GLIBC = ["libc.so.6", "libm.so.6", "libanl.so.1", "libdl.so.2", "libpthread.so.0",
                  "libresolv.so.2", "librt.so.1", "libutil.so.1", "libnsl.so.1",
                  "libnss_compat.so.2", "libnss_dns.so.2", "libnss_files.so.2"]


def libraries_of(file: Path) -> dict[str, Path]:
    """All that it loads, directly or not, by the names that it asks for."""
    listed = output_of("ldd", file)
    if missing := re.findall(r"(\S+) => not found", listed):
        sys.exit(f"tarball: {file} needs {', '.join(missing)}, which this machine lacks")
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (.+) \(0x", listed)}


def look_in(file: Path, folder: str) -> None:
    """RPATH, unlike RUNPATH, comes before the LD_LIBRARY_PATH that a site's modules set."""
    output_of("patchelf", "--force-rpath", "--set-rpath", folder, file)


def carry_libraries(programs: list[Path], lib: Path) -> list[Path]:
    """Returns the files of this machine that it has copied."""
    wanted: dict[str, Path] = {}
    for program in programs:
        needs = libraries_of(program)
        if needs.keys() - PARTS_OF_GLIBC:
            wanted |= needs
            look_in(program, "$ORIGIN/lib")
    for plugin in (wanted["libpmix.so.2"].resolve().parent / "pmix").glob("*.so"):
        wanted |= {f"pmix/{plugin.name}": plugin, **libraries_of(plugin)}
    wanted = {name: path for name, path in wanted.items() if name not in PARTS_OF_GLIBC}
    (lib / "pmix").mkdir(parents=True)
    for name, path in wanted.items():
        shutil.copy(path, lib / name)
        look_in(lib / name, "$ORIGIN/.." if "/" in name else "$ORIGIN")
    return list(wanted.values())


def carry_glibc(program: Path, folder: Path) -> list[Path]:
    """Returns the files of this machine that it has copied."""
    libc = libraries_of(program)["libc.so.6"]
    shutil.copy(output_of("patchelf", "--print-interpreter", program).strip(), folder / "ld.so")
    (folder / "glibc").mkdir()
    for name in PARTS_OF_GLIBC:
        if libc.with_name(name).exists():
            shutil.copy(libc.with_name(name), folder / "glibc" / name)
    (folder / "glibc/version").symlink_to(output_of("getconf", "GNU_LIBC_VERSION").split()[1])
    return [libc]


def put_starters(programs: list[Path], starter: Path, folder: Path) -> None:
    asked = re.findall(r"GLIBC_(\d+)\.(\d+)", output_of("readelf", "--version-info", starter))
    if (newest := max((int(major), int(minor)) for major, minor in asked)) > OLDEST_GLIBC:
        sys.exit(f"tarball: the starter asks for glibc {newest[0]}.{newest[1]}")
    for way in ("on-host", "on-carried"):
        (folder / way).mkdir()
    for program in programs:
        real = program.rename(f"{program}.real")
        shutil.copy(starter, program)
        (folder / "on-host" / program.name).symlink_to(f"../{real.name}")
        (folder / "on-carried" / program.name).symlink_to("../ld.so")


def pack(build: Path, scratch: Path, output: Path) -> Path:
    programs = install(build, scratch)
    top, folder = scratch / "usr", programs[0].parent
    carried = carry_libraries(programs, folder / "lib") + carry_glibc(programs[0], folder)
    put_starters(programs, build / "portable/starter", folder)
    credit(top, carried)

    name = top.rename(scratch / f"muster-{version_of(build)}-linux-{os.uname().machine}").name
    tarball = output / f"{name}.tar.gz"
    output_of("tar", "--create", "--gzip", "--file", tarball, "--sort=name", "--owner=0",
              "--group=0", "--numeric-owner", "--mode=u+w,go=rX", name, cwd=scratch)
    return tarball
