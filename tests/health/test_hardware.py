"""From fault to reaction to recovery, for hardware that is files in the kernel's formats."""

import time

import pytest

from tests.harness.jobs import GATED
from tests.harness.machine import CHIP, CPUS, EDAC, GPUS, MIRROR, PORTS, SUPPLIES, meminfo
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits

CAP = f"{CPUS}/cpu0/cpufreq/scaling_max_freq"
ROOM = "sys/class/hwmon/hwmon1/temp1_input"


def log_in_kernel(machine, text, seconds_ago=0):
    before = machine.get("dev/kmsg")
    microseconds = int(1e6 * (time.monotonic() - seconds_ago))
    machine.put({"dev/kmsg": f"{before}\n3,{before.count(';') + 1},{microseconds},-;{text}"})


def test_a_few_corrected_errors_are_counted_and_many_drain_the_node(cluster):
    n1 = cluster.machines["n1"]
    n1.put({f"{EDAC}/dimm1/dimm_ce_count": 4})
    wait_until(lambda: "4 corrected" in cluster.check("n1", "memory-errors")["message"])
    assert cluster.nodes()["n1"]["state"] == "idle"
    n1.put({f"{EDAC}/dimm1/dimm_ce_count": 504})
    assert cluster.await_alert("DIMM B1 has 50")["nodes"] == ["n1"]
    cluster.await_event("drained: DIMM B1")
    assert cluster.output(cluster.submit("hostname")) == "n2\n"
    cluster.muster("resume", "n1").check()
    cluster.await_calm()
    assert cluster.ask("events", "--report")["memory"]["with_errors_share"] == 0.5


def test_a_verdict_tells_of_an_uncorrectable_error_on_another_of_its_nodes(cluster, folder):
    n2 = cluster.machines["n2"]
    # So seldom that only the look which follows the failure can find it.
    with cluster.also(every='"1h"'):
        job = cluster.submit(f"{GATED}; kill -BUS $$", "-N", 2)
        cluster.await_output(job, "began")
        log_in_kernel(n2, "EDAC MC0: 1 UE memory read error on DIMM B1 (channel:1 slot:0)")
        n2.put({f"{EDAC}/dimm1/dimm_ue_count": 1})
        (folder / "go").touch()
        cluster.finish(job)
        verdict = cluster.ask("why", job)
        assert verdict["cause"] == "node-failure"
        assert "SIGBUS" in verdict["summary"]
        assert "n2 logged an uncorrectable error in DIMM B1 " in verdict["summary"]
    cluster.await_event("drained: an uncorrectable error")

    # A reboot clears the counters, and not the fault.
    cluster.kill("n2")
    n2.heal()
    n2.put({"proc/sys/kernel/random/boot_id": "another"})
    cluster.revive("n2")
    cluster.await_check("n2", "memory-errors", "failing")
    cluster.muster("resume", "n2").check()
    cluster.await_calm()


def test_disks_and_power_supplies_raise_alerts_and_drain_nothing(cluster):
    cluster.machines["n3"].put({"sys/block/md0/md/degraded": 1,
                                "says/dmsetup": MIRROR.replace("AA", "AD")})
    cluster.machines["n1"].put({"says/smartctl.code": 8,
                                "says/ipmitool": SUPPLIES + ", Power Supply AC lost"})
    assert cluster.await_alert("md0 is degraded")["nodes"] == ["n3"]
    wait_until(lambda: "vg-data has a failed leg" in cluster.check("n3", "raid")["message"])
    cluster.await_alert("SMART says that sda is failing")
    cluster.await_alert("PS2 Status: Presence detected, Power Supply AC lost")
    assert cluster.output(cluster.submit("hostname", "--on", "n1")) == "n1\n"
    for host in ("n1", "n3"):
        cluster.machines[host].heal()
    for check in ("raid", "disks", "power-supplies"):
        cluster.await_event(f"{check} is in order again")


def test_a_gpu_that_has_failed_is_no_longer_offered(cluster):
    n1 = cluster.machines["n1"]
    with cluster.also(gpus="2"):
        log_in_kernel(n1, "NVRM: Xid (PCI:0000:af:00): 13, Graphics Exception")  # A job's fault.
        log_in_kernel(n1, "NVRM: Xid (PCI:0000:3b:00): 48, An uncorrectable double bit error")
        assert "af:00" not in cluster.await_alert("Xid 48 on the GPU at 0000:3b:00")["text"]
        assert cluster.nodes()["n1"]["gpus"] == 1
        job = cluster.submit("echo $CUDA_VISIBLE_DEVICES", "--gpus", 1, "--on", "n1")
        assert cluster.output(job) == "1\n"
        cluster.muster("resume", "n1").check()
        wait_until(lambda: cluster.nodes()["n1"]["gpus"] == 2)

        n1.put({"says/nvidia-smi": GPUS.split()[0]})
        wait_until(lambda: cluster.nodes()["n1"]["gpus"] == 1)
        n1.heal()
        wait_until(lambda: cluster.nodes()["n1"]["gpus"] == 2)


def test_a_hot_room_holds_then_slows_then_freezes_and_all_is_undone(cluster, folder):
    sensor, n1 = cluster.machines["n3"], cluster.machines["n1"]
    with cluster.also(f"[room]\nhosts = 'n3'\nfile = '/{ROOM}'\n"):
        job = cluster.submit(GATED, "--on", "n1", "--time", "1h")
        cluster.await_output(job, "began")
        sensor.put({ROOM: 31_000})
        cluster.await_state("drained", "n1", "n2")
        waiting = cluster.submit("true")
        sensor.put({ROOM: 34_000})
        wait_until(lambda: n1.get(CAP) == "1200000")
        assert "half speed" in cluster.job(job)["reason"]
        sensor.put({ROOM: 38_000})
        cluster.await_job(job, "suspended")
        cluster.await_alert("the room is at 38.0 C")

        sensor.put({ROOM: "\0?"})  # A missing reading is not a cold room, nor is a restart.
        cluster.await_alert("the room's sensor cannot be read")
        for host in ("head", "n1"):
            cluster.kill(host)
            cluster.revive(host)
        cluster.await_check("n1", "cpu-cap", "ok")
        assert [cluster.job(each)["state"] for each in (job, waiting)] == ["suspended", "pending"]

        sensor.put({ROOM: 22_000})
        cluster.output(waiting)
        steps = [event["text"] for event in cluster.events("--topic", "heat", "--node", "n2")]
        assert steps[-3:] == ["it is cooler: the CPUs are capped at half speed",
                              "it is cooler: no jobs start", "it is cooler: jobs start again"]
        wait_until(lambda: n1.get(CAP) == "2400000")
        (folder / "go").touch()
        cluster.output(job)
        assert "added to its time limit" in cluster.muster("why", job).out


def test_a_cap_that_does_not_take_is_an_alert(cluster):
    n1 = cluster.machines["n1"]
    cpufreq = (n1.root / CAP).parent
    cluster.start("mount", "--bind", "-o", "ro", cpufreq, cpufreq, on="n1").check()
    try:
        n1.put({f"{CHIP}/temp1_input": 98_000})
        cluster.await_alert("coretemp Package id 0 is at 98.0 C")
        cluster.await_alert("the cap did not take on 1 CPU")
        assert cluster.nodes()["n2"]["state"] == "idle"
    finally:
        cluster.start("umount", "--lazy", cpufreq, on="n1").check()
    n1.heal()
    cluster.await_calm()


def test_a_slow_link_drains_its_node_until_it_is_mended(cluster):
    n1 = cluster.machines["n1"]
    n1.put({f"{PORTS}/1/rate": "10 Gb/sec (1X QDR)"})
    cluster.await_event("drained: mlx5_0 port 1 runs at 10 of its 40 Gb/s")
    assert cluster.nodes()["n1"]["state"] == "drained"
    n1.heal()
    cluster.await_event("returned to service")
    cluster.await_calm()


def test_a_persons_drain_is_never_undone(cluster):
    n1 = cluster.machines["n1"]
    n1.put({f"{PORTS}/1/state": "1: DOWN", f"{PORTS}/1/phys_state": "2: Polling"})
    cluster.await_event("drained: mlx5_0 port 1 is down")
    cluster.muster("drain", "n1", "--reason", "new cable").check()
    n1.heal()
    cluster.await_event("infiniband is in order again")
    node = cluster.nodes()["n1"]
    assert (node["state"], node["reason"]) == ("drained", "new cable")
    assert cluster.await_event("drained: new cable")["by"] == "root"


def test_links_that_fall_everywhere_are_one_incident(cluster):
    with cluster.also(gather='"3s"'):
        for host in cluster.names:
            cluster.machines[host].put({f"{PORTS}/1/state": "1: DOWN"})
        assert cluster.await_alert("likely a switch")["nodes"] == ["n1", "n2"]
        job = cluster.submit("true")
        assert cluster.job(job)["state"] == "pending"
        for host in cluster.names:
            cluster.machines[host].heal()
        cluster.output(job)
    assert len(cluster.events("--alerts", "--topic", "infiniband")) == 1
    assert not [event for event in cluster.events() if event["text"].startswith("drained")]


def test_a_login_host_that_is_short_of_memory_names_the_process(cluster):
    n3 = cluster.machines["n3"]
    n3.put({"proc/77/status": "Name:\tmatlab\nState:\tS (sleeping)\nUid:\t1234\t1234\t1234\t1234\n"
                              f"VmRSS:\t{60 << 20} kB", "proc/meminfo": meminfo(available_gib=1)})
    assert cluster.await_alert("matlab (process 77, user 1234) has 60.0 GiB")["nodes"] == ["n3"]
    n3.heal()
    cluster.await_event("memory is in order again")


def test_a_node_that_keeps_throttling_is_reported(cluster):
    def is_reported():
        count = f"{CPUS}/cpu0/thermal_throttle/core_throttle_count"
        cluster.machines["n2"].put({count: int(cluster.machines["n2"].get(count)) + 1})
        return "keep throttling" in cluster.alert_file.read_text()
    wait_until(is_reported)
    cluster.await_event("throttling is in order again")


def test_a_node_that_comes_back_smaller_is_not_learnt_as_normal(cluster):
    n1 = cluster.machines["n1"]
    cluster.kill("n1")
    n1.put({f"{CPUS}/online": "0-15", "proc/meminfo": meminfo(total_gib=48, available_gib=40),
            "proc/sys/kernel/random/boot_id": "another"})
    job = cluster.submit("true", "--on", "n1")
    cluster.revive("n1")
    cluster.await_event("drained: it has only 16 of its 32 CPUs and 48.0 GiB of its 64.0 GiB")
    assert cluster.job(job)["state"] == "pending"
    n1.heal()
    cluster.output(job)


def test_a_setting_that_wastes_the_node_is_reported(cluster):
    with cluster.also(memory='"1M"', off='["space", "clock"]'):
        cluster.await_alert("1 MiB of memory, where it has")
    cluster.await_event("settings is in order again")


def test_garbled_sensors_are_unknown_and_drain_nothing(cluster):
    n1 = cluster.machines["n1"]
    n1.put({f"{EDAC}/ue_count": "-7", f"{PORTS}/1/state": "\xff\xfe", f"{CPUS}/online": "",
            "sys/block/md0/md/degraded": "9" * 99, "says/nvidia-smi": "what?",
            f"{CHIP}/temp1_input": 255_000})
    (n1.root / ROOM).unlink()
    for check in ("memory-errors", "infiniband", "hardware", "raid", "gpus", "temperature"):
        cluster.await_check("n1", check, "unknown")
    assert cluster.output(cluster.submit("hostname", "--on", "n1")) == "n1\n"
    n1.heal()
    cluster.await_calm()
