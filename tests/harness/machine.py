"""Hardware that no test can break for real: files in the kernel's formats, and stand-ins for the
vendors' tools. An agent finds the files through MUSTER_SYSTEM_ROOT."""

import os
from pathlib import Path

from tests.harness.processes import Word

EDAC = "sys/devices/system/edac/mc/mc0"
CPUS = "sys/devices/system/cpu"
PORTS = "sys/class/infiniband/mlx5_0/ports"
CHIP = "sys/class/hwmon/hwmon0"
GPUS = "00000000:3B:00.0\n00000000:AF:00.0"
SUPPLIES = ("PS1 Status       | C8h | ok  | 10.1 | Presence detected\n"
            "PS2 Status       | C9h | ok  | 10.2 | Presence detected")
MIRROR = "vg-data: 0 2097152 mirror 2 253:1 253:2 2048/2048 1 AA 1 core"


def meminfo(total_gib: int = 64, available_gib: int = 60, shared_gib: int = 0) -> str:
    return (f"MemTotal:       {total_gib << 20} kB\nMemAvailable:   {available_gib << 20} kB\n"
            f"Shmem:          {shared_gib << 20} kB")


HEALTHY: dict[str, Word] = {
    **{f"{EDAC}/{name}": 0 for name in ("ce_count", "ue_count", "seconds_since_reset")},
    **{f"{EDAC}/dimm{i}/dimm_{kind}_count": 0 for i in (0, 1) for kind in ("ce", "ue")},
    f"{EDAC}/dimm0/dimm_label": "DIMM A1", f"{EDAC}/dimm1/dimm_label": "DIMM B1",
    f"{CPUS}/online": "0-31", f"{CPUS}/cpu0/thermal_throttle/core_throttle_count": 0,
    f"{CPUS}/cpu0/cpufreq/cpuinfo_min_freq": 800_000,
    f"{CPUS}/cpu0/cpufreq/cpuinfo_max_freq": 2_400_000,
    f"{CPUS}/cpu0/cpufreq/scaling_max_freq": 2_400_000,
    f"{PORTS}/1/state": "4: ACTIVE", f"{PORTS}/1/phys_state": "5: LinkUp",
    f"{PORTS}/1/rate": "40 Gb/sec (4X QDR)", f"{PORTS}/1/counters/link_downed": 0,
    f"{PORTS}/2/state": "1: DOWN", f"{PORTS}/2/phys_state": "2: Polling",
    f"{PORTS}/2/rate": "10 Gb/sec (4X SDR)",
    f"{CHIP}/name": "coretemp", f"{CHIP}/temp1_label": "Package id 0",
    f"{CHIP}/temp1_input": 55_000, f"{CHIP}/temp1_crit": 100_000,
    "sys/class/hwmon/hwmon1/temp1_input": 22_000,
    "sys/block/md0/md/degraded": 0, "sys/block/dm-0/size": 1, "sys/block/sda/size": 1,
    "sys/module/dm_mirror/refcnt": 1, "proc/driver/nvidia/version": "",
    "proc/meminfo": meminfo(), "dev/ipmi0": "",
    "etc/systemd/system/multi-user.target.wants/sssd.service": "",
    "says/nvidia-smi": GPUS, "says/ipmitool": SUPPLIES, "says/dmsetup": MIRROR,
    "says/smartctl": "", "says/smartctl.code": 0, "says/systemctl": "active",
}

# Prints what the test has it say, and logs the calls that would change something.
TOOL = """#!/bin/sh
says=${0%/*}/../says/${0##*/} code=0
if [ "$1" = restart ]; then
  echo "$*" >>"$says.calls"
  [ ! -e "$says.cure" ] || mv "$says.cure" "$says"
fi
[ ! -e "$says.code" ] || read -r code <"$says.code"
while IFS= read -r line; do echo "$line"; done <"$says"
exit "$code"
"""


class Machine:
    """It starts out healthy. Its table of mounts is the real one of whoever reads it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.env: dict[str, Word] = {"MUSTER_SYSTEM_ROOT": root,
                                     "PATH": f"{root}/bin:{os.environ['PATH']}"}
        self.heal()
        self.put({"dev/kmsg": "6,1,0,-;Linux version 6.1.0"})
        (root / "proc/self").symlink_to("/proc/self")
        for tool in ("nvidia-smi", "ipmitool", "dmsetup", "smartctl", "systemctl"):
            self.put({f"bin/{tool}": TOOL})
            (root / "bin" / tool).chmod(0o755)

    def put(self, files: dict[str, Word]) -> None:
        """Each changes at a stroke, as the kernel's do."""
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / "draft").write_text(f"{content}\n")
            (self.root / "draft").rename(self.root / name)

    def get(self, name: str) -> str:
        return (self.root / name).read_text().strip()

    def heal(self) -> None:
        self.put(HEALTHY)
