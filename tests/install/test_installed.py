"""Each way of installing, on hosts that cannot see the checkout. The hosts' /usr is an overlay in
their own mount namespaces, so nothing here changes this machine's."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness.hosts import QUICK_SCHEDULING, TESTBED, Slurm
from tests.harness.jobs import NOBODY, placement, write_script
from tests.harness.libraries import CONDA, DEBIANS
from tests.harness.packages import package
from tests.harness.processes import BUILT, ROOT, Process
from tools.package.staging import is_dynamic_program
from tools.package.tarball import PARTS_OF_GLIBC

BUILD = BUILT.parent
BARE_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
OLD_GLIBC = CONDA / "glibc/x86_64-conda-linux-gnu/sysroot/lib64"


def on_each(hosts, script):
    for started in [hosts.start("sh", "-ec", script, on=host) for host in ["head", *hosts.names]]:
        started.check()


@pytest.fixture
def site(make_hosts, folder):
    hosts = make_hosts(2)
    hosts.ssh.write_text(hosts.ssh.read_text().replace(str(TESTBED), shutil.copy(TESTBED, folder)))
    shutil.copy(ROOT / "tests/why/logs/openmpi4-segv.log", "old.log")
    source = re.search(r"CMAKE_HOME_DIRECTORY.*=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    Path("layers").mkdir()
    on_each(hosts, f"""
        mount -t tmpfs tmpfs layers
        for top in /usr /var/lib/dpkg; do
          layer=$PWD/layers/$(basename $top)
          mkdir $layer $layer.work
          mount -t overlay -o lowerdir=$top,upperdir=$layer,workdir=$layer.work overlay $top
        done
        mount --rbind /etc /etc
        mount -o remount,bind,ro /etc
        for hidden in {shlex.join([str(BUILD), source, str(ROOT)])} /run/systemd; do
          [ ! -e "$hidden" ] || mount -t tmpfs tmpfs "$hidden"
        done""")
    hosts.env["PATH"] = BARE_PATH
    return hosts


def assert_works(start, launch, built, shows_stacks=True):
    """`launch` is muster run with options for two ranks on each of n1 and n2. Between them, these
    jobs need every helper of the shepherd."""
    for library in DEBIANS:
        ring = start(*launch, "--bind", "core", built("ring", library)).check()
        assert placement(ring.out) == ["n1", "n1", "n2", "n2"] and "PMIx" not in ring.err
    crashed = start(*launch, built("fault"), "segv", 2).wait()
    assert crashed.code == 139 and "rank 2 on n2 was killed by SIGSEGV" in crashed.err, crashed
    assert ("in fault_segv at fault.c" in crashed.err) == shows_stacks
    muster = launch[launch.index("run") - 1]
    assert json.loads(start(muster, "why", "--json", "old.log").check().out)["cause"] == "app-crash"


def over_ssh(muster, hosts):
    return [muster, "run", "--rsh", hosts.ssh, "--hosts", "n[1-2]:2"]


def assert_queues(start, muster):
    """A batch job, which starts a step through a stand-in."""
    env = {"XDG_STATE_HOME": Path("state").absolute(), "MUSTER_CONFIG": ""}
    try:
        start(muster, "submit", "--local", "--wait", "-o", "job.out", "--wrap", "srun echo ran",
              env=env).check()
        start(muster, "web", "--token", env=env).check()  # It has shared libraries of its own.
    finally:
        start(muster, "cluster", "stop", env=env).check()
    assert Path("job.out").read_text() == "ran\n"


def test_cmake_installs_every_program(prefix):
    made = {name for lists in (ROOT / "src").rglob("CMakeLists.txt")
            for name in re.findall(r"^muster_program\((\S+)", lists.read_text(), re.M)}
    assert set(os.listdir(prefix / "libexec/muster")) == made | {
        "libmuster-criu.so", "libmuster-watch.so", "muster-traceback", "pam_muster.so", "shims"}
    assert sorted(os.listdir(prefix / "bin")) == ["muster", "musterd"]
    shims = Path(Process([prefix / "bin/muster", "shims"]).check().out.strip())
    assert {shim.name: shim.resolve() for shim in shims.iterdir()} == dict.fromkeys(
        os.listdir(BUILT / "shims"), prefix / "libexec/muster/muster")
    found = Process(["man", "--where", "muster-run"], {"PATH": f"{prefix}/bin:{BARE_PATH}"})
    assert found.check().out == f"{prefix}/share/man/man1/muster-run.1\n"


def test_the_systemd_units_are_sound(prefix):
    units = list((prefix / "lib/systemd/system").glob("*.service"))
    assert sorted(unit.name for unit in units) == sorted(os.listdir(ROOT / "system/units"))
    verified = Process(["systemd-analyze", "verify", "--man=no", *units], stderr=subprocess.STDOUT)
    assert "muster" not in verified.check().out
    assert not [unit for unit in units if "/usr/local" in unit.read_text()]


def test_from_a_prefix(prefix, site, built):
    # LD_PRELOAD cannot name a path with a space.
    assert_works(site.start, over_ssh(prefix / "bin/muster", site), built, shows_stacks=False)
    assert_queues(site.start, prefix / "bin/muster")


def test_from_the_deb(site, folder, public_folder, built):
    deb = package("deb", public_folder)
    assert "libpmix2" in Process(["dpkg-deb", "--field", deb, "Depends"]).check().out
    assert not re.search(r"^.{7}-", Process(["dpkg-deb", "--contents", deb]).check().out, re.M)
    # The package's scripts meet a stand-in for systemd.
    write_script("mocks/systemctl", '#!/bin/sh\necho "$@" >>$MOCK_LOG\n')
    Path("mocks/deb-systemd-invoke").symlink_to("systemctl")
    # dpkg alone gets an /etc that it can write to.
    write_script("with-etc", """#!/bin/sh -e
        mount -t overlay -o lowerdir=/etc,upperdir=layers/etc,workdir=layers/etc.work overlay /etc
        exec "$@"
        """)
    dpkg = f"""mkdir -p /run/systemd/system layers/etc layers/etc.work
        MOCK_LOG={folder}/$(hostname).log PATH={folder}/mocks:$PATH \\
        unshare --mount ./with-etc dpkg --no-triggers --log=/dev/null --force-unsafe-io"""
    on_each(site, f"{dpkg} --install {deb}")
    assert not Path("/usr/libexec/muster").exists()

    assert_works(site.start, over_ssh("muster", site), built)
    assert_queues(site.start, "muster")
    site.start("systemd-analyze", "verify", "--man=no", "muster-agent.service").check()
    page = site.start("man", "--where", "musterd").check().out
    assert page == "/usr/share/man/man8/musterd.8.gz\n"
    site.start("zsh", "-fc", "autoload +X _muster").check()

    site.start("sh", "-ec", f"{dpkg} --install {deb}; {dpkg} --purge muster").check()
    reload_logind = "kill --kill-who=main --signal=HUP systemd-logind"
    assert Path("head.log").read_text().replace(".service", "").splitlines() == [
        "daemon-reload", reload_logind,
        "daemon-reload", reload_logind, "try-restart muster-controller muster-agent muster-web",
        "stop muster-web muster-agent muster-controller",
        "--quiet disable muster-web muster-agent muster-controller",
        "daemon-reload"]
    assert site.start("find", "layers/usr", "-name", "*muster*").check().out == ""


@pytest.fixture(scope="module")
def tarball(public_folder):
    return package("tarball", public_folder)


@pytest.fixture
def moved(as_root, tarball, folder):
    """The tarball, which an ordinary user has unpacked and moved."""
    Process([*NOBODY, "tar", "xf", tarball]).check()
    return Path(tarball.name.removesuffix(".tar.gz")).rename(folder / "moved")


def dynamic_programs_in(folder):
    return list(filter(is_dynamic_program, folder.glob("muster*")))


def libraries_of(*programs):
    return set(re.findall(r"=> (\S+) \(", Process(["ldd", *programs]).check().out))


def test_from_the_tarball_as_a_user_of_a_slurm_site(site, moved, folder, built):
    # The site has none of our libraries where they can be found. Its MPI and its Slurm have some
    # of their own, which only their LD_LIBRARY_PATH names.
    ours = {path for path in libraries_of(*dynamic_programs_in(BUILT)) - libraries_of("/bin/bash")
            if Path(path).name not in PARTS_OF_GLIBC}
    assert {"libpmix.so.2", "libhwloc.so.15", "libdw.so.1"} < {Path(path).name for path in ours}
    Path("site").mkdir()
    for path in ours:
        shutil.copy(path, "site")
    plugins = [f"{Path(path).resolve().parent}/pmix" for path in ours if "libpmix" in path]
    on_each(site, f"rm -r {shlex.join([*plugins, *(os.path.realpath(path) for path in ours)])}")
    programs = list((moved / "libexec/muster").glob("*.real"))
    assert "not found" not in site.start("ldd", *programs).check().out
    site.env["LD_LIBRARY_PATH"] = folder / "site"

    def start(*command, **how):
        return site.start(*NOBODY, *command, **how)

    with Slurm(site, QUICK_SCHEDULING):
        salloc = ["salloc", "--quiet", "-N2", "--ntasks-per-node=2"]
        assert_works(start, [*salloc, moved / "bin/muster", "run"], built)
    assert_queues(start, moved / "bin/muster")
    script = f"{built('ring', 'openmpi4')} && cat /proc/$(pgrep -P $PPID muster-pmix)/maps"
    loaded = start(moved / "bin/muster", "run", "-n", 1, "sh", "-c", script).check().out
    assert f"{moved}/libexec/muster/lib/pmix/" in loaded and "/site/" not in loaded


def test_from_the_tarball_on_an_old_glibc(site, moved, built):
    if not OLD_GLIBC.exists():
        pytest.skip("glibc 2.17 comes from conda-forge; ./dev test installs it with micromamba")
    # The hosts' own tools need their glibc, so it is our programs that are shown the old one.
    programs = moved / "libexec/muster"
    for program in dynamic_programs_in(programs):
        Process(["patchelf", "--set-interpreter", OLD_GLIBC / "ld-2.17.so", program]).check()
        if program.suffix != ".real":
            Process(["patchelf", "--force-rpath", "--set-rpath", OLD_GLIBC, program]).check()
    assert Process([programs / "muster.real", "--version"]).wait().code != 0

    assert_works(site.start, over_ssh(moved / "bin/muster", site), built)
    assert_queues(site.start, moved / "bin/muster")
    rank = site.start(moved / "bin/muster", "run", "-n", 1, "--no-stack", "sh", "-c",
                      "cat /proc/$PPID/comm /proc/$PPID/maps; env >env").check()
    assert rank.out.startswith("muster-shepherd\n") and f"{programs}/glibc/libc.so.6" in rank.out
    assert str(programs) not in Path("env").read_text()
