"""Stand-ins for the GPU vendors' drivers. Each gives the variables that make Muster find it."""

from pathlib import Path

from tests.harness.processes import ROOT, Process, Word

# Two sockets, each with two NUMA nodes of two cores with two threads.
TWO_SOCKETS = "pack:2 numa:2 l3:1 core:2 pu:2"
SOCKET_CPUS = ["0-7", "8-15"]


def _machine(root: Path, files: dict[str, str]) -> dict[str, Word]:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return {"MUSTER_SYSTEM_ROOT": root, "HWLOC_SYNTHETIC": TWO_SOCKETS}


def nvidia_machine(root: Path) -> dict[str, Word]:
    """An A100 on the second socket, one on the first, and two MIG instances on the second."""
    env = _machine(root, {"proc/driver/nvidia/version": "stand-in"} | {
        f"sys/bus/pci/devices/0000:a{gpu}:00.0/local_cpulist": SOCKET_CPUS[socket]
        for gpu, socket in enumerate([1, 0, 1])} | {
        f"proc/driver/nvidia/capabilities/gpu0/mig/gi{instance}/{name}": f"DeviceFileMinor: {minor}"
        for instance in (10, 12)
        for name, minor in (("access", instance), ("ci0/access", instance + 1))})
    Process(["gcc", "-shared", "-fPIC", f'-DFOLDER="{root}"',
             ROOT / "tests/programs/nvml_stand_in.c", "-o", root / "libnvidia-ml.so.1"]).check()
    return {**env, "LD_LIBRARY_PATH": root}


def amd_machine(root: Path) -> dict[str, Word]:
    """Two MI250X on the second socket, and then two on the first."""
    nodes = "sys/class/kfd/kfd/topology/nodes"
    files = {f"{nodes}/0/properties": "simd_count 0"}
    for gpu, socket in enumerate([1, 1, 0, 0]):
        device = f"sys/class/drm/renderD{128 + gpu}/device"
        files[f"{nodes}/{gpu + 1}/properties"] = f"simd_count 440\ndrm_render_minor {128 + gpu}"
        files[f"{device}/product_name"] = "AMD Instinct MI250X"
        files[f"{device}/local_cpulist"] = SOCKET_CPUS[socket]
    return _machine(root, files)
