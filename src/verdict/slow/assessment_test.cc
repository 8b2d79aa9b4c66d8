#include "verdict/slow/assessment.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

namespace muster::verdict {
namespace {

using enum Bottleneck;
using testing::ElementsAre;
using testing::HasSubstr;

const Stack kComputing{{.function = "solve", .file = "a.c", .line = 5}};
const Stack kReducing{{.function = "PMPI_Allreduce", .module = "libmpi.so.12"},
                      {.function = "main", .file = "a.c", .line = 9}};

/// A sound job, into which each test puts its fault.
class ProbedJob {
 public:
  ProbedJob(std::uint32_t node_count, std::uint32_t per_node, double in_mpi = 0.1,
            unsigned seed = 1)
      : per_node_(per_node), random_(seed) {
    for (std::uint32_t node = 0; node < node_count; ++node) {
      nodes.push_back({fmt::format("n{}", node + 1), true, per_node});
      for (std::uint32_t cpu = 0; cpu < per_node; ++cpu) {
        nodes.back().tasks.push_back(
            {{.rank = node * per_node + cpu}, "solver", 1, 0, {{1, 0, {cpu}, cpu}}});
        wait(node * per_node + cpu, in_mpi);
      }
    }
  }

  TaskProbe& rank(std::uint32_t number) {
    return nodes[number / per_node_].tasks[number % per_node_];
  }

  void wait(std::uint32_t number, double share) {
    const std::uint32_t seen = std::binomial_distribution<std::uint32_t>(100, share)(random_);
    rank(number).stacks = {100, seen, share == 1, false, seen > 50 ? kReducing : kComputing};
  }

  void idle(std::uint32_t number) {
    wait(number, 0);
    rank(number).cpus = 0;
    rank(number).busy_threads.clear();
  }

  std::vector<NodeProbe> nodes;

 private:
  std::uint32_t per_node_;
  std::mt19937 random_;
};

TEST(Assessment, ChanceAloneMakesNoRankSlow) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    for (const std::uint32_t nodes : {1U, 30U})
      ASSERT_EQ(assess(ProbedJob(nodes, 2, 0.006 * seed, seed).nodes).bottleneck, kNone) << seed;
  }
  EXPECT_EQ(assess(ProbedJob(1250, 8, 0.5).nodes).bottleneck, kNone);
}

TEST(Assessment, OneSlowRankIsFoundAmongTenThousand) {
  ProbedJob job(1250, 8, 0.5);
  job.wait(7777, 0.02);
  const Assessment found = assess(job.nodes);
  EXPECT_EQ(found.bottleneck, kSlowRank);
  EXPECT_THAT(found.verdict.summary, HasSubstr("rank 7777 on n973, which is computing in solve"));
}

TEST(Assessment, GpusThatSpinInNcclDoNoWorkIfARankIsMissing) {
  ProbedJob job(2, 1, 1);
  for (std::uint32_t rank = 0; rank < 2; ++rank) {
    job.nodes[rank].gpu_count = 1;
    job.nodes[rank].gpus = {{.percent = 100}};
    job.rank(rank).stacks.stack[0] = {.function = "cudaStreamSynchronize", .may_await_nccl = true};
  }
  EXPECT_THAT(assess(job.nodes).verdict.summary, HasSubstr("its kernels are long, or NCCL"));
  EXPECT_FALSE(assess(job.nodes).stands_still);
  for (std::uint32_t rank = 0; rank < 2; ++rank) job.rank(rank).stacks.stayed_in_call = false;
  EXPECT_EQ(assess(job.nodes).bottleneck, kNone);

  job.rank(0).stacks.stayed_in_call = true;
  job.idle(1);
  EXPECT_NE(assess(job.nodes).bottleneck, kStuck);
  job.nodes[1].gpus[0].percent = 0;
  EXPECT_EQ(assess(job.nodes).bottleneck, kStuck);
  EXPECT_THAT(assess(job.nodes).ranks, ElementsAre(1));
}

TEST(Assessment, AManagerThatWaitsForItsWorkersIsSound) {
  ProbedJob job(1, 4, 0.02);
  job.wait(0, 0.99);
  EXPECT_EQ(assess(job.nodes).bottleneck, kNone);
}

TEST(Assessment, ANodeIsSlowIfAllItsRanksOrItsCpusAre) {
  ProbedJob job(3, 2, 0.6);
  job.wait(2, 0);
  job.wait(3, 0);
  EXPECT_EQ(assess(job.nodes).bottleneck, kSlowNode);
  EXPECT_EQ(assess(job.nodes).verdict.host, "n2");
  for (NodeProbe& node : job.nodes) node.speed.khz = 3'000'000;
  job.nodes[1].speed.khz = 1'200'000;
  EXPECT_THAT(assess(job.nodes).verdict.summary, HasSubstr("n2 is slow: its CPUs run at 1.2 GHz"));
  job.nodes[1].speed = {.throttlings = 40};
  EXPECT_THAT(assess(job.nodes).verdict.summary, HasSubstr("throttled"));
}

TEST(Assessment, WaitingForACpuIsBlamedOnWhoeverHasIt) {
  ProbedJob job(1, 4);
  job.rank(1).busy_threads = {{0.5, 0.5, {1}, 1}};
  EXPECT_THAT(assess(job.nodes).verdict.summary, HasSubstr("outside the job take 50%"));
  job.rank(1).busy_threads.push_back({0.5, 0.5, {1}, 1});
  EXPECT_EQ(assess(job.nodes).bottleneck, kSharedCore);
  EXPECT_THAT(assess(job.nodes).verdict.summary,
              HasSubstr("2 busy threads of rank 1 on n1 share CPU 1"));
}

TEST(Assessment, SwappingComesBeforeTheWaitingThatItCauses) {
  ProbedJob job(2, 2, 0.9);
  job.idle(3);
  job.rank(3).blocked = 0.9;
  job.rank(3).major_faults_a_second = 500;
  EXPECT_EQ(assess(job.nodes).bottleneck, kFilesystem);
  job.rank(3).swapped_bytes = 900 * kMiB;
  EXPECT_EQ(assess(job.nodes).bottleneck, kSwapping);
  EXPECT_THAT(assess(job.nodes).ranks, ElementsAre(3));
}

TEST(Assessment, ARankThatIsSlowForItsWritingIsBlamedOnTheFileSystem) {
  ProbedJob job(1, 4, 0.4);
  job.wait(2, 0);
  job.rank(2).cpus = 0.85;
  job.rank(2).system_cpus = 0.15;
  EXPECT_EQ(assess(job.nodes).bottleneck, kSlowRank);
  job.rank(2).blocked = 0.15;
  EXPECT_EQ(assess(job.nodes).bottleneck, kFilesystem);
  EXPECT_THAT(assess(job.nodes).ranks, ElementsAre(2));
}

TEST(Assessment, AnySignOfWorkRulesOutAStandstill) {
  const auto stands_still_with = [](const std::function<void(ProbedJob&)>& change) {
    ProbedJob job(2, 2, 1);
    job.idle(3);
    change(job);
    return assess(job.nodes).stands_still;
  };
  EXPECT_TRUE(stands_still_with([](ProbedJob&) {}));
  EXPECT_FALSE(stands_still_with([](ProbedJob& job) { job.rank(3).cpus = 1; }));
  EXPECT_FALSE(stands_still_with([](ProbedJob& job) { job.rank(3).bytes_a_second = 1e6; }));
  EXPECT_FALSE(
      stands_still_with([](ProbedJob& job) { job.rank(0).stacks.stayed_in_call = false; }));
  EXPECT_FALSE(stands_still_with([](ProbedJob& job) { job.rank(3).is_new = true; }));
  EXPECT_FALSE(stands_still_with([](ProbedJob& job) { job.nodes.push_back({"n3"}); }));
  EXPECT_FALSE(stands_still_with([](ProbedJob& job) { job.nodes[0].gpu_count = 1; }));
}

TEST(Assessment, ANodeWithNoTasksIsNoCrash) {
  EXPECT_EQ(assess(std::vector<NodeProbe>{{"n1", true, 4}}).bottleneck, kIdleCpus);
  EXPECT_TRUE(stacks_of(std::vector<NodeProbe>{{"n1", true, 4}}).groups.empty());
}

}  // namespace
}  // namespace muster::verdict
