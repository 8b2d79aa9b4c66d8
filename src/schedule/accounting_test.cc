// Shares, billing, budgets and QOS, on a cluster of one node whose jobs run to their limits.
#include <gmock/gmock.h>

#include <random>

#include "schedule/months.h"
#include "schedule/scheduler.h"

namespace muster::schedule {
namespace {

constexpr Instant kFirstOfMarch{1'930'089'600s};  // In 2031.

struct OneNode : Scheduler {
  Instant now = kFirstOfMarch;
  std::uint64_t last_id = 0;
  std::map<std::string, double> cpu_hours;  ///< Of the jobs that have ended, by group.

  OneNode(const resource::Amounts& size, Policy rules) : Scheduler(std::move(rules), 1) {
    machine.set_node(NodeId{0}, size, Machine::State::kOpen);
  }

  JobId add(const std::string& group, const Shape& shape, Duration limit, std::uint32_t user = 0,
            const std::string& qos = "") {
    queue.add({now, JobId{++last_id}},
              {shape, limit, accounts.open({UserId{user}}, group, "main", qos)});
    return JobId{last_id};
  }

  Decisions pass_after(Duration length) {
    now = now + length;
    for (const auto& [id, job] : std::map(machine.running())) {
      if (job.until > now) continue;
      accounts.charge(job.account, job.rate, job.since, job.until);
      cpu_hours[accounts.group_accounts()[accounts[job.account].group_account].group] +=
          static_cast<double>(job.placement[0].resources.cpus) * in_seconds(job.until - job.since) /
          3600;
      machine.release(id);
    }
    return run_pass(*this, now);
  }
};

TEST(NestedShares, ComeOutWithinATenthHoweverManyUsersAGroupHas) {
  OneNode cluster({48}, {.overdue_after = 24h,
                         .has_fair_share = true,
                         .groups = {{"science", 3},
                                    {"arts", 1},
                                    {.name = "chem", .share = 20, .parent = "science"},
                                    {.name = "physics", .share = 10, .parent = "science"},
                                    {.name = "optics", .share = 1, .parent = "physics"},
                                    {.name = "plasma", .share = 4, .parent = "physics"}}});
  const std::map<std::string, std::pair<double, std::uint32_t>> dues_and_users{
      {"arts", {0.25, 1}}, {"chem", {0.5, 2}}, {"optics", {0.05, 6}}, {"plasma", {0.2, 1}}};
  std::minstd_rand random(1);
  for (const auto& [group, entry] : dues_and_users) {
    for (std::uint32_t i = 0; i < 1500; ++i)
      cluster.add(group, {.tasks = 1U << random() % 4}, (1 + random() % 4) * 1h, i % entry.second);
  }
  constexpr int kHours = 12 * 24;
  for (int hour = 0; hour < kHours; ++hour) cluster.pass_after(1h);
  for (const auto& [group, entry] : dues_and_users) {
    const double due = entry.first * 48 * kHours;
    EXPECT_NEAR(cluster.cpu_hours[group], due, due / 10) << group;
  }
}

TEST(NestedShares, AreReportedAmongSiblings) {
  OneNode cluster(
      {4}, {.has_fair_share = true,
            .groups = {{"top", 3}, {"rest", 1}, {.name = "sub", .share = 3, .parent = "top"}}});
  cluster.accounts.charge("top", UserId{1}, {3600, cluster.now});
  cluster.accounts.charge("sub", UserId{2}, {3 * 3600, cluster.now});
  const std::vector<ShareUsage> groups =
      Accounting(cluster.accounts, cluster.machine, cluster.now).of_groups();
  EXPECT_DOUBLE_EQ(groups[0].cpu_hours, 4);
  EXPECT_DOUBLE_EQ(groups[0].share_fraction, 0.75);
  EXPECT_EQ(groups[2].ancestors, Strings{"top"});
  EXPECT_DOUBLE_EQ(groups[2].share_fraction, 0.75);
  EXPECT_DOUBLE_EQ(groups[2].factor, 0.5);
}

TEST(NestedShares, AGroupWithNoMembersFollowsItsParentUnlessItHasSubgroups) {
  const Policy policy{
      .groups = {
          {"top"}, {"lab", 1, {"kim"}, "top"}, {"grant", 1, {}, "lab"}, {"open", 1, {}, "top"}}};
  const UserInfo kim{UserId{1}, "kim"};
  const UserInfo lee{UserId{2}, "lee"};
  EXPECT_EQ(policy.group_for(kim, "grant"), "grant");
  EXPECT_EQ(policy.group_for(lee, "grant"), "other");
  EXPECT_EQ(policy.group_for(lee, "open"), "open");
  EXPECT_EQ(policy.group_for(lee, "top"), "other");
}

TEST(Billing, AddsThePartsUpOrTakesTheLargest) {
  Billing billing{.cpu = 0.5, .memory_gib = 0.25, .gpu = 8, .named = {{"fpga", 3}}};
  const resource::Amounts held{4, 16'384, 1, {{"fpga", 2}}};
  EXPECT_DOUBLE_EQ(billing.rate_of(held), 2 + 4 + 8 + 6);
  billing.takes_largest = true;
  EXPECT_DOUBLE_EQ(billing.rate_of(held), 8);
}

TEST(Billing, MakesAGroupThatUsesGpusPayInCpus) {
  OneNode cluster({8, 0, 8}, {.queues = {{.name = "main", .billing = {.gpu = 2}}},
                              .has_fair_share = true,
                              .groups = {{"gpu"}, {"cpu"}}});
  for (int i = 0; i < 800; ++i) {
    cluster.add("gpu", {.per_node = {.gpus = 1}}, 1h);
    cluster.add("cpu", {}, 1h);
  }
  for (int hour = 0; hour < 100; ++hour) cluster.pass_after(1h);
  EXPECT_NEAR(cluster.cpu_hours["cpu"] / cluster.cpu_hours["gpu"], 3, 0.3);
}

TEST(Budgets, AJobThatWouldOverdrawWaitsForTheNextPeriod) {
  OneNode cluster(
      {8}, {.groups = {{"top"}, {.name = "sub", .parent = "top"}}, .budgets = {{"top", 10}}});
  cluster.add("sub", {.tasks = 2}, 3h);
  const JobId second = cluster.add("sub", {.tasks = 2}, 3h);
  EXPECT_EQ(cluster.pass_after(0s).starts.size(), 1U);
  cluster.add("top", {.tasks = 4}, 1h);  // It costs just what is left.
  EXPECT_EQ(cluster.pass_after(1h).starts.size(), 1U);

  const Instant april = kFirstOfMarch + 31 * 24h;
  EXPECT_EQ(cluster.pass_after(5h).again_at, april);
  const std::vector<Slot> expected = forecast(cluster, {cluster.accounts}, cluster.now, second);
  ASSERT_EQ(expected.size(), 1U);
  EXPECT_EQ(expected[0].at, april);
  EXPECT_EQ(cluster.pass_after(april - cluster.now).starts.size(), 1U);
}

TEST(Budgets, AYearBeginsInTheMonthThatTheSiteNames) {
  const Budget budget{.months = 12, .first_month = month_number("2040-04")};
  const BudgetPeriod period = period_at(budget, {}, kFirstOfMarch);
  EXPECT_EQ(TimeZone().format(period.from), "2030-04-01 00:00");
  EXPECT_EQ(TimeZone().format(period.until), "2031-04-01 00:00");
}

TEST(Qos, RaisesOnlyThoseWhoMayUseIt) {
  OneNode cluster({1}, {.qualities = {{.name = "high", .priority = 5, .users = {"7"}}}});
  cluster.add("other", {}, 1h, 1, "high");
  const JobId entitled = cluster.add("other", {}, 1h, 7, "high");
  EXPECT_EQ(cluster.pass_after(0s).starts.at(0).job, entitled);
}

}  // namespace
}  // namespace muster::schedule
