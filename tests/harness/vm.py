"""A real Debian 12 under QEMU's software emulation, which needs no KVM and reaches no network."""

import fcntl
import hashlib
import json
import shlex
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any, Optional

from tests.harness.libraries import CONDA
from tests.harness.processes import ROOT, Process, Word, wait_until

MAKE_IMAGE = ROOT / "tests/vm/make-image"
BOOT_LIMIT_S = 600


def image() -> Path:
    """The folder of the disk, which is made again only when its recipe changes."""
    folder = CONDA / f"vm-{hashlib.sha256(MAKE_IMAGE.read_bytes()).hexdigest()[:12]}"
    CONDA.mkdir(parents=True, exist_ok=True)
    with (CONDA / "vm.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = CONDA / "vm-draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            Process([MAKE_IMAGE, draft]).check(1800)
            draft.rename(folder)
    return folder


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Machine:
    """A context. What is written to its disk outlasts its reboots, and then is thrown away."""

    def __init__(self, folder: Path, kernel_options: str = "") -> None:
        self.folder = folder
        self.image = image()
        self.port = _free_port()
        self.kernel_options = kernel_options
        self.console = folder / "console.log"

    def __enter__(self) -> "Machine":
        self.qemu = Process([
            "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64",
            "-nodefaults", "-display", "none", "-accel", "tcg", "-smp", 2, "-m", 1024,
            "-kernel", self.image / "kernel", "-initrd", self.image / "initrd", "-append",
            f"root=/dev/vda rw console=ttyS0 mitigations=off net.ifnames=0 {self.kernel_options}",
            "-drive", f"file={self.image}/disk.img,format=raw,if=virtio,snapshot=on",
            "-device", "virtio-rng-pci", "-serial", f"file:{self.console}",
            "-nic", f"user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22",
            "-qmp", f"unix:{self.folder}/qmp,server,nowait"])
        self._await_boot(after="")
        return self

    def __exit__(self, *_: object) -> None:
        self.qemu.popen.kill()
        self.qemu.wait()

    def start(self, *command: Word, **options: Any) -> Process:
        """As root, over one connection that stays open, since a handshake takes a second."""
        return self._ssh("root", shlex.join(map(str, command)), "ControlMaster=auto",
                         f"ControlPath={self.folder}/ssh", "ControlPersist=yes", **options)

    def sh(self, script: str) -> str:
        """The output of a script of root's, which must succeed."""
        return self.start("bash", "-ec", script).check(BOOT_LIMIT_S).out.strip()

    def log_in(self, user: str, script: str, **options: Any) -> Process:
        """A real login, which ends with the script."""
        return self._ssh(user, script, "LogLevel=INFO", **options)  # Which shows PAM's messages.

    def put(self, path: Word, content: Path | str, mode: str = "644") -> None:
        data = content.read_bytes() if isinstance(content, Path) else content.encode()
        copying = self.start("install", "-D", "-m", mode, "/dev/stdin", path, stdin=subprocess.PIPE)
        copying.popen.communicate(data)
        copying.check()

    def reboot(self) -> None:
        before = self._boot_id()
        self.start("systemctl", "reboot").wait()
        self._await_boot(after=before)

    def reset(self) -> None:
        """As if by the button, so that nothing is told and nothing is flushed."""
        before = self._boot_id()
        self._hang_up()
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self.folder / "qmp"))
            for command in ("qmp_capabilities", "system_reset"):
                monitor.sendall(json.dumps({"execute": command}).encode())
            next(line for line in monitor.makefile() if '"RESET"' in line)
        self._await_boot(after=before)

    def _ssh(self, user: str, script: str, *settings: str, **options: Any) -> Process:
        settings += ("BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null",
                     "LogLevel=ERROR", "KexAlgorithms=curve25519-sha256", "ConnectTimeout=30")
        return Process(["ssh", "-F", "none", "-i", self.image / "key", "-p", self.port,
                        *(f"-o{setting}" for setting in settings), f"{user}@127.0.0.1", script],
                       **options)

    def _boot_id(self) -> Optional[str]:
        asked = self._ssh("root", "cat /proc/sys/kernel/random/boot_id", "ConnectTimeout=5").wait()
        return asked.out if asked.code == 0 else None

    def _hang_up(self) -> None:
        Process(["ssh", "-F", "none", "-S", self.folder / "ssh", "-O", "exit", "vm"]).wait()

    def _await_boot(self, after: Optional[str]) -> None:
        def has_booted() -> bool:
            assert self.qemu.code is None, self.qemu
            return self._boot_id() not in (None, after)
        self._hang_up()
        wait_until(has_booted, BOOT_LIMIT_S, pause_s=1)
        self.sh("until systemctl --quiet is-active multi-user.target; do sleep 1; done")
