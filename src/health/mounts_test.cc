#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "health/check_fixture.h"

namespace muster::health {
namespace {

class KnownMounts : public Checks {
 protected:
  KnownMounts() { show(""); }

  void show(const std::string& lines) {
    system.files["/proc/self/mountinfo"] = "1 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + lines;
  }
  void boot() {
    show("");
    system.clock = 0s;
    states["mount"].this_boot.clear();
    states["mount"].recent.clear();
  }
  Need need_after(Duration later) { return run_check("mount", later).need; }

  const std::string kHome = "2 1 0:40 / /home rw - nfs4 server:/home rw\n";
  const std::string kFstab = "# old:/x /x nfs\r\nserver:/home  /home/  nfs  nofail  0 0\r\n";
};

TEST_F(KnownMounts, OneInFstabIsWaitedForAtBootAndThenMountedAgain) {
  system.files["/etc/fstab"] = kFstab;
  show(kHome);
  EXPECT_EQ(run_check("mount").message, "/home");
  boot();
  EXPECT_EQ(run_check("mount", 20s).message, "waiting for /home");
  EXPECT_EQ(result.reading->need, Need::kHold);
  EXPECT_THAT(system.ran, testing::IsEmpty());
  EXPECT_EQ(run_check("mount", 1h).status, Status::kFailing);
  EXPECT_THAT(system.ran, testing::ElementsAre("mount /home"));
  show(kHome);
  EXPECT_EQ(run_check("mount").status, Status::kOk);
}

TEST_F(KnownMounts, OneThatIsTakenAwayHoldsTheNodeUntilItLeavesFstabOrIsForgiven) {
  for (const bool is_forgiven : {false, true}) {
    system.files["/etc/fstab"] = kFstab;
    show(kHome);
    run_check("mount");
    show("");
    EXPECT_EQ(need_after(1s), Need::kHold);
    EXPECT_THAT(system.ran, testing::IsEmpty());
    is_forgiven ? states["mount"].faults.clear() : system.files["/etc/fstab"].clear();
    EXPECT_EQ(need_after(1s), Need::kNothing);
  }
}

TEST_F(KnownMounts, ADeadLineInFstabCostsOnlyTheWaitAtBoot) {
  system.files["/etc/fstab"] = kFstab + "server:/old /old nfs noauto\n";
  boot();
  EXPECT_EQ(run_check("mount", 20s).message, "waiting for /home");
  EXPECT_EQ(run_check("mount", 5min).status, Status::kWarning);
  EXPECT_EQ(result.reading->need, Need::kNothing);
}

TEST_F(KnownMounts, OneThatNoFileListsIsNeededOnceTwoBootsHaveHadIt) {
  for (const int boots : {1, 2}) {
    states.clear();
    for (int i = 0; i < boots; ++i) {
      show("2 1 0:40 / /gpfs rw - gpfs fs0 rw\n");
      run_check("mount");
      boot();
    }
    EXPECT_EQ(need_after(20s), Need::kHold);
    EXPECT_EQ(need_after(1h), boots == 2 ? Need::kHold : Need::kNothing);
  }
}

TEST_F(KnownMounts, TheAutomounterIsWaitedForAndNotWhatItMounts) {
  show(
      "2 1 0:40 / /home rw - autofs auto.home rw\n3 2 0:41 / /home/ada rw - nfs4 s:/ada rw\n"
      "4 1 0:42 / /proc/sys/fs/binfmt_misc rw - autofs systemd-1 rw\n");
  run_check("mount");
  boot();
  EXPECT_EQ(run_check("mount", 20s).message, "waiting for /home");
}

RC_GTEST_PROP(Fstab, NoTextHoldsANodeThatIsLongUpAndHasLostNothing, ()) {
  const auto word = rc::gen::oneOf(
      rc::gen::elementOf(Strings{"s:/x", "/", "//", "/a\\04", "nfs", "noauto", "#", "\n"}),
      rc::gen::arbitrary<std::string>());
  CheckBench bench;
  bench.system.files = {{"/etc/fstab", join(*rc::gen::container<Strings>(word), " ")},
                        {"/proc/self/mountinfo", bench.mounts}};
  RC_ASSERT(bench.run_check("mount").need == Need::kNothing);
}

TEST_F(Checks, WritesThatAreStillCachedCountAgainstAShareAndAreSentWhenRoomIsShort) {
  const auto cache = [&](int gibibytes) {
    system.files["/sys/kernel/debug/bdi/0:40/stats"] =
        fmt::format("BdiWriteback:  0 kB\nBdiReclaimable:  {} kB\n", gibibytes << 20);
  };
  system.disk.free_bytes = 900 * kGiB;
  cache(1);
  EXPECT_EQ(run_check("space /data set").status, Status::kOk);
  EXPECT_THAT(system.ran, testing::IsEmpty());
  system.disk.free_bytes = 200 * kGiB;
  EXPECT_EQ(run_check("space /data set").status, Status::kOk);
  EXPECT_THAT(system.ran, testing::ElementsAre("/data set"));
  cache(195);
  EXPECT_EQ(run_check("space /data set").need, Need::kFreeze);
}

}  // namespace
}  // namespace muster::health
