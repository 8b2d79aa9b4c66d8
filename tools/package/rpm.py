"""The RPM, which is the tarball laid out under /usr. So one package suits RHEL 7 and all later."""

import os
from pathlib import Path

from tools.package import tarball
from tools.package.staging import output_of, version_of

SPEC = Path(__file__).with_name("muster.spec")


def pack(build: Path, scratch: Path, output: Path) -> Path:
    version = version_of(build)
    macros = {"_topdir": scratch / "rpm", "_rpmdir": output, "muster_version": version,
              "muster_tarball": tarball.pack(build, scratch, output)}
    output_of("rpmbuild", "-bb", "--quiet", SPEC,
              *(f"--define={name} {value}" for name, value in macros.items()))
    return output / f"muster-{version}-1.{os.uname().machine}.rpm"
