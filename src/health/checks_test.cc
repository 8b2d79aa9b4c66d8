#include "health/checks.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "health/check_fixture.h"

namespace muster::health {
namespace {

using testing::HasSubstr;

TEST_F(Checks, ABareMachineHasNothingToComplainOf) {
  for (const Check& check : plan_checks(settings, role, mounts))
    EXPECT_EQ(run_check(check.key()).status, Status::kOk) << check.key();
}

TEST_F(Checks, EightHundredAndFiftyErrorsAMonthDrainAndAHundredDoNot) {
  for (const int monthly : {100, 850}) {
    states.clear();
    Reading last;
    for (int hour = 0; hour < 24 * 10; ++hour) {
      count_errors(monthly * hour / (24 * 30));
      last = run_check("memory-errors", 1h);
    }
    EXPECT_EQ(last.need, monthly == 850 ? Need::kDrain : Need::kNothing) << last.message;
  }
  EXPECT_EQ(run_check("memory-errors", 48h).status, Status::kOk);
}

TEST_F(Checks, ErrorsFromBeforeTheFirstCheckAreSpreadAndRebootsLoseNone) {
  count_errors(300);
  system.files[kController + "/seconds_since_reset"] = std::to_string(100 * 24 * 3600);
  EXPECT_EQ(run_check("memory-errors").status, Status::kOk);
  states["memory-errors"].this_boot.clear();
  system.files[kController + "/seconds_since_reset"] = "60";
  count_errors(5);
  EXPECT_EQ(run_check("memory-errors").value, 305);
  system.files[kController + "/ce_count"] = "";
  EXPECT_EQ(run_check("memory-errors").status, Status::kUnknown);
  count_errors(5);
  EXPECT_EQ(run_check("memory-errors").value, 305);
}

TEST_F(Checks, AFillingDiskIsCheckedSoonerAndEachLevelIsLeftHigherUp) {
  const auto at = [&](double gib) {
    system.disk.free_bytes = static_cast<std::uint64_t>(gib * kGiB);
    return run_check("space /data set", 60s);
  };
  EXPECT_EQ(at(100).status, Status::kOk);
  EXPECT_EQ(result.again_in, 9s);
  EXPECT_THAT(at(90).message,
              HasSubstr("90.0 GiB of 1000.0 GiB free, and at this rate is full in 9m"));
  EXPECT_EQ(at(29).need, Need::kHold);
  EXPECT_EQ(at(9).need, Need::kFreeze);
  EXPECT_EQ(at(29).need, Need::kFreeze);
  EXPECT_EQ(at(31).need, Need::kHold);
  EXPECT_EQ(at(40).status, Status::kWarning);
  EXPECT_EQ(at(120).status, Status::kOk);
}

TEST_F(Checks, OneUsersOrGroupsFullVolumeIsNoIncident) {
  run_check("space /data set");
  system.disk = {.bytes = kGiB, .owner = 1234};
  EXPECT_EQ(run_check("space /data set").status, Status::kOk);
  system.disk = {.bytes = kGiB, .group = 1234};
  EXPECT_EQ(run_check("space /data set").status, Status::kOk);
  system.disk.group = 0;
  EXPECT_EQ(run_check("space /data set").need, Need::kFreeze);
}

TEST_F(Checks, ADiscoveredDiskThatHasAlwaysBeenFullFreezesNothing) {
  system.disk.free_inodes = 0;
  const Reading reading = run_check("space /data set");
  EXPECT_EQ(reading.status, Status::kWarning);
  EXPECT_EQ(reading.need, Need::kNothing);
}

TEST_F(Checks, NeitherHomesNorSnapshotsCrowdOutTheDisksThatMatter) {
  mounts = "1 1 0:1 / /scratch rw - lustre fs rw\n2 1 0:2 / /a/.snapshot rw - nfs a:/ rw\n";
  for (int i = 3; i < 99; ++i)
    mounts += fmt::format("{0} 1 0:{0} / /home/{0} rw - nfs h:/ rw\n", i);
  EXPECT_THAT(run_check("space /scratch").message, HasSubstr("free"));
  EXPECT_EQ(run_check("space /a/.snapshot").message, "no such check");
}

TEST_F(Checks, EveryCheckThatCouldHoldANodeForTheSiteHoldsItWhenStuck) {
  settings.mounts = {{.path = "/scratch"}};
  settings.services = {{.unit = "sssd"}};
  role.longest_check = 35s;
  std::size_t holds = 0;
  for (const Check& check : plan_checks(settings, role, "")) {
    EXPECT_LE(check.limit, 35s);
    if (check.when_stuck({}).back().need == Need::kHold) ++holds;
  }
  EXPECT_EQ(holds, 3U);
}

TEST_F(Checks, DeclaredGpusWithNoDriverAreNotOffered) {
  role.gpus = 4;
  EXPECT_EQ(run_check("gpus").message, "nothing to check");
  system.files = {{"/sys/bus/pci/devices/0000:3b:00.0/vendor", "0x10de\n"},
                  {"/sys/bus/pci/devices/0000:3b:00.0/class", "0x030200\n"}};
  EXPECT_EQ(run_check("gpus").value, 0);
}

TEST_F(Checks, NeitherTwoFallsNorAnEthernetPortDrainsANode) {
  system.files = {{kPort + "/state", "4: ACTIVE\n"}, {kPort + "/rate", "100 Gb/sec\n"}};
  for (const char* falls : {"0", "2"}) {
    system.files[kPort + "/counters/link_downed"] = falls;
    EXPECT_EQ(run_check("infiniband").status, Status::kOk);
  }
  states.clear();
  system.files[kPort + "/link_layer"] = "Ethernet\n";
  EXPECT_EQ(run_check("infiniband").message, "nothing to check");
}

TEST_F(Checks, AFailureThatIsDeassertedIsNone) {
  system.files = {{"/dev/ipmi0", ""},
                  {"says ipmitool", "PS1 | 01h | ok | 10.1 | Predictive Failure Deasserted\n"}};
  EXPECT_EQ(run_check("power-supplies").status, Status::kOk);
  system.files["says ipmitool"] += "PS2 | 02h | ok | 10.2 | Presence detected, Failure detected\n";
  EXPECT_EQ(run_check("power-supplies").status, Status::kFailing);
}

TEST_F(Checks, ARoomThatHasNeverReadCoolerSwitchesNothingOff) {
  settings.room = {.hosts = {"n1"}, .command = {"sensor"}};
  system.files["says sensor"] = "70";
  run_check("room");
  EXPECT_EQ(run_check("room").need, Need::kFreeze);
}

TEST_F(Checks, ANodesOwnFullDiskDrainsItAndAStorageHostsOnlyWarns) {
  mounts = "1 1 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 9:0 / /export rw - xfs /dev/md0 rw\n";
  system.disk.free_bytes = 3 * kGiB;
  EXPECT_EQ(run_check("space /").status, Status::kOk);
  system.disk.free_bytes = 100 * kMiB;
  EXPECT_EQ(run_check("space /").need, Need::kDrain);
  EXPECT_EQ(run_check("space /export").message, "no such check");
  role.runs_jobs = false;
  EXPECT_EQ(run_check("space /export").status, Status::kWarning);
}

TEST_F(Checks, ALinkThatFlapsFailsUntilItHasBeenSteady) {
  system.files = {{kPort + "/state", "4: ACTIVE\n"}, {kPort + "/rate", "2.5 Gb/sec (1X SDR)\n"}};
  for (int falls = 7; falls < 10; ++falls) {
    system.files[kPort + "/counters/link_downed"] = std::to_string(falls);
    EXPECT_EQ(run_check("infiniband").status, Status::kOk);
  }
  system.files[kPort + "/counters/link_downed"] = "10";
  EXPECT_EQ(run_check("infiniband").message, "mlx4_0 port 1 keeps going down");
  EXPECT_EQ(run_check("infiniband", 2h).status, Status::kOk);
  system.files.clear();
  EXPECT_EQ(run_check("infiniband").message, "mlx4_0 port 1 has gone");
}

TEST_F(Checks, OneWildReadingOfTheRoomSwitchesNothingOff) {
  settings.room = {.hosts = {"n1"}, .command = {"sensor"}};
  const auto at = [&](const char* degrees) {
    system.files["says sensor"] = degrees;
    return run_check("room").need;
  };
  EXPECT_EQ(at("22.5"), Need::kNothing);
  EXPECT_EQ(at("60"), Need::kNothing);
  EXPECT_EQ(at("34"), Need::kSlow);
  EXPECT_EQ(at("31.5 C"), Need::kSlow);
  EXPECT_EQ(at("30.5"), Need::kHold);
  at("41");
  EXPECT_EQ(at("41"), Need::kPowerOff);
}

TEST_F(Checks, AClockIsReportedOnlyIfItOnceWasSynchronised) {
  EXPECT_EQ(run_check("clock").status, Status::kOk);
  system.is_synchronised = true;
  run_check("clock");
  system.is_synchronised = false;
  EXPECT_EQ(run_check("clock").status, Status::kWarning);
}

TEST_F(Checks, TheBenchmarkRunsOnlyOnAnIdleNodeAndOneBadRunIsForgiven) {
  system.files["/proc/cpuinfo"] = "processor\t: 0\nmodel name\t: Xeon\n";
  for (int run = 0; run < 3; ++run) run_check("speed");
  system.score = 40;
  EXPECT_EQ(run_check("speed").value, 100);
  role.is_idle = false;
  EXPECT_EQ(run_check("speed").value, 100);
  role.is_idle = true;
  EXPECT_EQ(run_check("speed").value, 40);
}

TEST_F(Checks, AnXidThatAUserWroteIntoTheLogIsIgnored) {
  system.files = {{"/proc/driver/nvidia/version", ""},
                  {"says nvidia-smi", "00000000:3B:00.0\n"},
                  {"/dev/kmsg", "12,5,100,-;NVRM: Xid (PCI:0000:3b:00): 79, off the bus\n"}};
  EXPECT_EQ(run_check("gpus").status, Status::kOk);
  system.files["/dev/kmsg"] += "4,6,3600000000,-;NVRM: Xid (PCI:0000:3b:00): 79, off the bus\n";
  const Reading reading = run_check("gpus");
  EXPECT_EQ(reading.value, 0);
  EXPECT_EQ(system.now() - reading.clue->at, 60s);
}

TEST_F(Checks, AnXidOfAMigInstanceCostsAllOfItsCardsInstances) {
  role.gpus = 4;
  system.files = {{"/proc/driver/nvidia/capabilities/mig/config", ""},
                  {"says nvidia-smi", "00000000:3B:00.0\n00000000:5E:00.0\n"},
                  {"says nvidia-smi --list-gpus",
                   "GPU 0: NVIDIA A100 (UUID: GPU-1)\nGPU 1: NVIDIA A100 (UUID: GPU-2)\n"
                   "  MIG 1g.5gb Device 0: (UUID: MIG-3)\n  MIG 1g.5gb Device 1: (UUID: MIG-4)\n"
                   "  MIG 1g.5gb Device 2: (UUID: MIG-5)\n"}};
  EXPECT_EQ(run_check("gpus").message, "4 GPUs");
  system.files["/dev/kmsg"] = "4,6,9,-;NVRM: Xid (PCI:0000:5e:00 GPU-I:05 GPU-CI:00): 48, pid=7\n";
  const Reading reading = run_check("gpus");
  EXPECT_EQ(reading.message, "Xid 48 on the GPU at 0000:5e:00");
  EXPECT_THAT(reading.bad_gpus, testing::ElementsAre(1));
  EXPECT_EQ(reading.value, 1);
}

TEST_F(Checks, ASensorThatHasNeverReadCoolHoldsNothingUnlessItIsInsideTheChip) {
  const std::string chip = "/sys/class/hwmon/hwmon0/";
  system.files = {{chip + "name", "nct6779\n"},
                  {chip + "temp4_input", "127000"},
                  {chip + "temp4_crit", "100000"}};
  EXPECT_EQ(run_check("temperature").status, Status::kOk);
  for (const char* value : {"40000", "127000", "127000"}) {
    system.files[chip + "temp4_input"] = value;
    run_check("temperature");
  }
  EXPECT_EQ(result.reading->need, Need::kFreeze);
  states["temperature"].faults.clear();  // As `muster resume` does.
  EXPECT_EQ(run_check("temperature").status, Status::kOk);

  system.files[chip + "name"] = "coretemp\n";
  run_check("temperature");
  EXPECT_EQ(run_check("temperature").need, Need::kFreeze);
  system.files[chip + "temp4_fault"] = "1";
  EXPECT_EQ(run_check("temperature").need, Need::kNothing);
}

TEST_F(Checks, AGpuThatWentLongAgoExplainsNoLaterFailure) {
  role.gpus = 2;
  system.files = {{"/proc/driver/nvidia/version", ""}, {"says nvidia-smi", "00000000:3B:00.0\n"}};
  const Instant noticed = run_check("gpus").clue.value().at;
  EXPECT_EQ(run_check("gpus", 1h).clue.value().at, noticed);
}

RC_GTEST_PROP(Sensors, NoGarbageIsAReasonToAct, ()) {
  CheckBench bench;
  bench.settings.room = {.hosts = {"n1"}, .file = "/room"};
  const std::string chip = "/sys/class/hwmon/hwmon0";
  const std::map<std::string, std::string> healthy{
      {bench.kController + "/ce_count", "0"},
      {bench.kController + "/ue_count", "0"},
      {bench.kController + "/dimm0/dimm_ue_count", "0"},
      {bench.kController + "/dimm0/dimm_label", "A1"},
      {bench.kPort + "/state", "4: ACTIVE"},
      {bench.kPort + "/rate", "40 Gb/sec (4X QDR)"},
      {bench.kPort + "/counters/link_downed", "0"},
      {chip + "/temp1_input", "50000"},
      {chip + "/temp1_crit", "100000"},
      {"/room", "20000"},
      {"/sys/devices/system/cpu/online", "0-3"},
      {"/proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 99 kB\nShmem: 0 kB"},
      {"/proc/pressure/memory", ""},
      {"/sys/block/md0/md/degraded", "0"},
      {"/sys/block/dm-0/size", "1"},
      {"/sys/module/dm_raid/refcnt", "1"},
      {"says dmsetup", ""},
      {"/proc/driver/nvidia/version", ""},
      {"says nvidia-smi", "00000000:3B:00.0"},
      {"/dev/kmsg", ""},
      {"/dev/ipmi0", ""},
      {"says ipmitool", ""}};
  const auto garbage = rc::gen::map(
      rc::gen::pair(
          rc::gen::elementOf(Strings{"-", "x", "\xff", "99999999999999999999", "1e999", "nan"}),
          rc::gen::arbitrary<std::string>()),
      [](const auto& parts) { return parts.first + parts.second; });
  for (int round = 0; round < 4; ++round) {
    bench.system.files = healthy;
    for (const auto& [path, text] : healthy) {
      const int fate = round == 0 ? 2 : *rc::gen::inRange(0, 4);
      if (fate == 0) bench.system.files[path] = *garbage;
      if (fate == 1 && path != bench.kPort + "/counters/link_downed")
        bench.system.files.erase(path);
    }
    for (const Check& check : plan_checks(bench.settings, bench.role, "")) {
      const Reading reading = bench.run_check(check.key());
      RC_ASSERT(reading.need == Need::kNothing);
      RC_ASSERT(!reading.wants_reboot);
    }
  }
}

}  // namespace
}  // namespace muster::health
