"""The Debian package. It is not CPack's, which counts each link to a program at the program's size,
and so claims ten times the room."""

import shutil
from pathlib import Path

from tools.package.credits import credit
from tools.package.staging import install, output_of, version_of

DEBIAN = Path(__file__).with_name("debian")
NEEDRESTART = "etc/needrestart/conf.d/muster.conf"


def dependencies_of(programs: list[Path], scratch: Path) -> str:
    (scratch / "debian").mkdir()
    (scratch / "debian/control").touch()  # It insists on being in a source package.
    found = output_of("dpkg-shlibdeps", "--warnings=0", "-O", *programs, cwd=scratch)
    return found.strip().removeprefix("shlibs:Depends=")


def pack(build: Path, scratch: Path, output: Path) -> Path:
    root = scratch / "root"
    programs = install(build, root)
    share = root / "usr/share"
    (share / "zsh/site-functions").rename(share / "zsh/vendor-completions")
    output_of("gzip", "--best", "--no-name", *share.glob("man/*/*"))
    credit(root / "usr")
    # The package does all that this script would.
    (share / "muster/install-units").unlink()
    (root / NEEDRESTART).parent.mkdir(parents=True)
    (share / "muster/needrestart.conf").rename(root / NEEDRESTART)
    (share / "muster").rmdir()
    modules = root / "usr/lib" / output_of("gcc", "-print-multiarch").strip() / "security"
    modules.mkdir(parents=True)
    (modules / "pam_muster.so").symlink_to("/usr/libexec/muster/pam_muster.so")

    fields = {"version": version_of(build),
              "architecture": output_of("dpkg", "--print-architecture").strip(),
              "kibibytes": output_of("du", "--summarize", "-k", root).split()[0]}
    shutil.copytree(DEBIAN, root / "DEBIAN")
    (root / "DEBIAN/conffiles").write_text(f"/{NEEDRESTART}\n")
    fields["depends"] = dependencies_of(programs, scratch)
    (root / "DEBIAN/control").write_text((DEBIAN / "control").read_text().format_map(fields))
    output_of("chmod", "--recursive", "u+w,go=rX", root)  # Whatever the umask is, or was.

    deb = output / "muster_{version}_{architecture}.deb".format_map(fields)
    output_of("dpkg-deb", "--root-owner-group", "-Zzstd", "--build", root, deb)
    return deb
