#include "agent/meter/census.h"

#include <gmock/gmock.h>

#include "agent/keeper/usage_watch.h"

namespace muster::agent {
namespace {

model::TaskName named_by(std::string variables) {
  std::ranges::replace(variables, ' ', '\0');
  return task_named_in(variables);
}

TEST(Census, TheInnermostLauncherNamesTheRank) {
  EXPECT_EQ(named_by("SLURM_PROCID=0 XPMI_RANK=4 RANK=2").rank, std::nullopt);
  EXPECT_EQ(named_by("SLURM_STEP_ID=1 SLURM_PROCID=3"), (model::TaskName{1, "", 3}));
  EXPECT_EQ(named_by("OMPI_COMM_WORLD_RANK=1 PMI_RANK=5").rank, 5U);
  EXPECT_EQ(named_by("PMI_RANK=1 LOCAL_RANK=0 RANK=8 PMIX_NAMESPACE=w"),
            (model::TaskName{{}, "w", 8}));
}

TEST(Census, ChildrenJoinTheirRankAndLaunchersTheScript) {
  const auto process = [](pid_t pid, pid_t parent, std::optional<std::uint32_t> rank) {
    return JobProcess{pid, {.parent = parent}, {.rank = rank}};
  };
  // 2 is a daemon that srun has started as its rank 0, and 5 has cleared its environment.
  const TaskProcesses tasks = sort_into_tasks(
      {process(5, 4, {}), process(1, 0, {}), process(2, 1, 0), process(3, 2, 0), process(4, 2, 1)});
  const auto pids_of = [&](std::optional<std::uint32_t> rank) {
    std::vector<pid_t> pids;
    for (const JobProcess& one : tasks.at({.rank = rank})) pids.push_back(one.pid);
    return pids;
  };
  EXPECT_THAT(pids_of({}), testing::ElementsAre(1, 2));
  EXPECT_THAT(pids_of(0), testing::ElementsAre(3));
  EXPECT_THAT(pids_of(1), testing::ElementsAre(4, 5));
}

TEST(Sampling, SlowsWithAgeAndWithItsCost) {
  EXPECT_EQ(sampling_pause(3s, false, 0ms), 1s);
  EXPECT_EQ(sampling_pause(2h, false, 1ms), 30s);
  EXPECT_EQ(sampling_pause(2h, true, 1ms), 2s);
  EXPECT_EQ(sampling_pause(2h, true, 20ms), 8s);
}

}  // namespace
}  // namespace muster::agent
