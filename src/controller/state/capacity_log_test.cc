#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

using CapacityLogTest = ClusterTest;

TEST_F(CapacityLogTest, TellsDownFromWantedAndKeepsEachHourApart) {
  now_ = now_ + 29min + 30s;
  const Instant began = now_;
  ASSERT_TRUE(call(kRoot, protocol::MarkNodes{.nodes = {"n3"}, .reason = "fan"}));
  submit({.components = {{.tasks = 3}}});
  submit({.components = {{.tasks = 4}}});
  settle();
  for (int minute = 0; minute < 40; ++minute) pass_time(1min);

  const auto report = call(kAda, protocol::ReportCapacity{Instant{1h}, Instant{2h}});
  EXPECT_LE(std::chrono::abs(report->recorded.from - began), 1min);
  EXPECT_EQ(report->recorded.length, 30min);
  EXPECT_EQ(report->recorded.total.cpus, 6 * 1800);
  EXPECT_EQ(report->recorded.down.cpus, 2 * 1800);
  EXPECT_EQ(report->recorded.wanted.cpus, 1 * 1800);
  EXPECT_EQ(report->recorded.down.memory_mib, 1000 * 1800);
  EXPECT_EQ(call(kAda, protocol::ReportCapacity{Instant{2h}, kNever})->recorded.length, 10min);
}

}  // namespace
}  // namespace muster::controller
