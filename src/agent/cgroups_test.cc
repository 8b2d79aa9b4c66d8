#include "agent/cgroups.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "agent/cgroup_tree.h"
#include "os/files.h"

namespace muster::agent {
namespace {

constexpr std::string_view kUnified =
    "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

TEST(Cgroups, FindsOurOwnInEitherVersion) {
  const Cgroup modern = find_cgroup(kUnified, "0::/system.slice/a.service\n", "");
  EXPECT_TRUE(modern.is_version_2);
  EXPECT_EQ(modern.memory, "/sys/fs/cgroup/system.slice/a.service");
  EXPECT_EQ(find_cgroup(kUnified, "0::/a/muster-daemons\n", "").cpuset, "/sys/fs/cgroup/a");
  EXPECT_EQ(find_cgroup(kUnified, "0::/a\n", "/jobs.service").memory,
            "/sys/fs/cgroup/jobs.service");

  const Cgroup old = find_cgroup(
      "39 36 0:35 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "40 36 0:36 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
      "46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n",
      "4:memory:/box/in\n3:cpuset:/\n0::/\n", "");
  EXPECT_FALSE(old.is_version_2);
  EXPECT_EQ(old.memory, "/sys/fs/cgroup/memory/in");
  EXPECT_EQ(old.cpuset, "/sys/fs/cgroup/cpuset");
  EXPECT_EQ(find_cgroup("", "", "").memory, "");
}

/// Plain files in the layout of version 2.
class FakeTree : public testing::Test {
 protected:
  ~FakeTree() override { os::remove_tree(root_); }
  void put(const std::string& name, const std::string& text) const {
    ASSERT_TRUE(os::write_file(root_ + name, text));
  }
  std::string get(const std::string& name) const { return os::read_or_empty(root_ + name); }

  std::string root_ = *os::make_private_directory("/tmp/muster-cgroup-test.");
};

TEST(Cgroups, PutsKeepersWhereSystemdCountsThemWithTheJobs) {
  EXPECT_EQ(keeper_groups_in(kUnified, "0::/a\n", "/j"),
            Strings{"/sys/fs/cgroup/j/muster-daemons"});
  EXPECT_EQ(keeper_groups_in(kUnified, "0::/a\n", ""), Strings{});
  EXPECT_EQ(keeper_groups_in("1 0 0:1 / /sys/memory rw - cgroup cgroup rw,memory\n"
                             "2 0 0:2 / /sys/systemd rw - cgroup cgroup rw,name=systemd\n",
                             "4:memory:/a\n1:name=systemd:/a\n", "/j"),
            Strings{"/sys/systemd/j"});
}

TEST_F(FakeTree, GetsTheLimitsAndGivesTheUsage) {
  put("/cgroup.controllers", "cpuset cpu memory pids\n");
  put("/cgroup.procs", std::to_string(getpid()) + "\n");
  const Cgroup jobs = prepare_cgroup({root_, root_, true, "", root_}, false, {.memory_mib = 9});
  const Cgroup job = jobs.child("job");
  EXPECT_EQ(get("/muster-daemons/cgroup.procs"), std::to_string(getpid()));
  EXPECT_EQ(get("/muster-jobs/memory.max"), "9437184");
  renew_memory_cap(jobs, 10);
  EXPECT_EQ(get("/muster-jobs/memory.max"), "10485760");
  ASSERT_TRUE(job.create({3, {0, 1, 4}, 50}));
  EXPECT_EQ(get("/muster-jobs/job/memory.max"), "3145728");
  EXPECT_EQ(get("/muster-jobs/job/cpuset.cpus"), "0-1,4");
  EXPECT_EQ(get("/muster-jobs/job/pids.max"), "50");

  put("/muster-jobs/job/memory.stat", "anon 4096\nfile 900000\nshmem 8192\nanon_thp 1\n");
  put("/muster-jobs/job/memory.events", "oom 0\noom_kill 2\n");
  const MemoryCounts counts = job.memory_counts();
  EXPECT_EQ(counts.used_bytes, 12288U);
  EXPECT_EQ(counts.kills, 2U);
  EXPECT_FALSE(counts.has_outgrown_limit);
}

TEST_F(FakeTree, BelievesAFreezeOnlyWhenTheKernelSaysSo) {
  const Cgroup job{root_, root_, true};
  put("/cgroup.events", "populated 1\nfrozen 0\n");
  ASSERT_TRUE(job.freeze());
  EXPECT_EQ(get("/cgroup.freeze"), "1");
  EXPECT_FALSE(job.hold_frozen({}));
  put("/cgroup.events", "populated 1\nfrozen 1\n");
  EXPECT_TRUE(job.hold_frozen({}));
  EXPECT_TRUE(job.thaw());
  EXPECT_EQ(get("/cgroup.freeze"), "0");
}

TEST_F(FakeTree, MovesNoStrangerAndUsesOnlyWhatIsOffered) {
  put("/cgroup.controllers", "memory\n");
  put("/cgroup.procs", "1\n" + std::to_string(getpid()) + "\n");
  EXPECT_EQ(prepare_cgroup({root_, root_, true}, false, {}).cpuset, "");
  EXPECT_EQ(get("/muster-daemons/cgroup.procs"), "");
}

}  // namespace
}  // namespace muster::agent
