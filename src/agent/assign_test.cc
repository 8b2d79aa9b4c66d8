#include "agent/assign.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "agent/assignment_fixture.h"
#include "agent/keeper/variables.h"

namespace muster::agent {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

NodeFacts node_with(resource::Gpus gpus = {}) {
  return {.hardware = {resource::Topology::flat(8), true, std::move(gpus)},
          .cgroup = {.memory = "/m", .cpuset = "/c", .pids = "/p", .devices = "/d"},
          .processes_for_jobs = 80'000,
          .can_deny = [](const std::string&) { return true; }};
}

resource::Gpu card(std::uint32_t index, const std::string& file) {
  return {.id = std::to_string(index), .card = index, .device_files = {file}};
}

TEST(Assign, GivesFreeCpusAndAShareOfTheProcesses) {
  const Assignment given = assign(start_of({.cpus = 2}), node_with(), {.cpus = {0, 1, 2, 3}}, "t");
  EXPECT_THAT(given.share.cpus, ElementsAre(4, 5));
  EXPECT_EQ(given.process_limit, 20'000U);
  EXPECT_EQ(given.cgroup.pids, "/p/muster-job-7-t");
  EXPECT_EQ(given.cgroup.devices, "");

  NodeFacts small = node_with();
  small.processes_for_jobs = 24'000;
  EXPECT_EQ(assign(start_of({.cpus = 1}), small, {}, "t").process_limit, 4096U);
}

TEST(Assign, PinsNothingWhereMoreCpusAreDeclaredThanThereAre) {
  protocol::StartAttempt start = start_of({.cpus = 12});
  start.node.cpus = 16;
  const Assignment given = assign(start, node_with(), {}, "t");
  EXPECT_EQ(given.share.cpus.size(), 12U);
  EXPECT_EQ(given.cgroup.cpuset, "");
}

TEST(Assign, DeniesTheOtherGpusAndNumbersItsOwnAsTheDriverThenWill) {
  const NodeFacts node = node_with({card(0, "/dev/nvidia2"), card(1, "/dev/nvidia0"),
                                    card(2, "/dev/nvidia1"), card(3, "/dev/nvidia3")});
  const Assignment given =
      assign(start_of({.cpus = 1, .gpus = 2}, Strings(3)), node, {.gpus = {0}}, "t");
  EXPECT_THAT(given.denied_devices, ElementsAre("/dev/nvidia2", "/dev/nvidia3"));
  Environment inside = job_environment(given, {{"CUDA_VISIBLE_DEVICES", "3"}});
  EXPECT_EQ(inside["CUDA_VISIBLE_DEVICES"], "0,1");
  EXPECT_EQ(inside["MUSTER_JOB_GPUS"], "1,2");
  EXPECT_EQ(hook_variables_of(given)["CUDA_VISIBLE_DEVICES"], "1,2");
}

TEST(Assign, KeepsTheNodesNumbersWhereNothingCanBeDenied) {
  NodeFacts node = node_with();
  node.can_deny = [](const std::string&) { return false; };
  const Assignment given =
      assign(start_of({.cpus = 1, .gpus = 1}, Strings(2)), node, {.gpus = {0}}, "t");
  EXPECT_THAT(given.denied_devices, IsEmpty());
  EXPECT_EQ(variables_of(given)["CUDA_VISIBLE_DEVICES"], "1");
}

TEST(Assign, AMigInstanceGetsItsCardButNotItsNeighbourAndABadCardGivesNone) {
  NodeFacts node = node_with({{.id = "MIG-a", .device_files = {"/dev/nvidia0", "cap1"}},
                              {.id = "MIG-b", .device_files = {"/dev/nvidia0", "cap2"}},
                              card(1, "/dev/nvidia1")});
  const protocol::StartAttempt start = start_of({.cpus = 1, .gpus = 1}, Strings(3));
  const Assignment given = assign(start, node, {.gpus = {0, 2}}, "t");
  EXPECT_THAT(given.denied_devices, ElementsAre("cap1", "/dev/nvidia1"));
  EXPECT_EQ(given.hardware.gpus.at(0).id, "MIG-b");
  node.bad_cards = {0};
  EXPECT_THAT(assign(start, node, {.gpus = {2}}, "t").share.gpus, IsEmpty());
}

TEST(Assign, ANodeThatOffersNoGpusDeniesNone) {
  const NodeFacts node = node_with({card(0, "/dev/nvidia0")});
  EXPECT_THAT(assign(start_of({.cpus = 1}), node, {}, "t").denied_devices, IsEmpty());
}

TEST(Assign, OnlyAJobThatAskedForNoMemoryIsOfferedToTheKernelFirst) {
  EXPECT_EQ(oom_score_adjustment({start_of({.cpus = 1})}), 1000);
  EXPECT_EQ(oom_score_adjustment({start_of({.cpus = 1, .memory_mib = 1})}), 0);
}

RC_GTEST_PROP(Assign, NoTwoJobsCanOpenOneGpuAndEachCountsItsOwnFromZero, ()) {
  resource::Share busy;
  std::multiset<std::string> denied;
  std::size_t jobs = 0;
  for (std::uint64_t left = 8; left != 0; ++jobs) {
    const std::uint64_t count = *rc::gen::inRange<std::uint64_t>(1, left + 1);
    const Assignment given =
        assign(start_of({.cpus = 1, .gpus = count}, Strings(8)), node_with(), busy, "t");
    for (std::size_t i = 0; i < count; ++i)
      RC_ASSERT(given.hardware.gpus.at(i).id == std::to_string(i));
    denied.insert(given.denied_devices.begin(), given.denied_devices.end());
    busy += given.share;
    left -= count;
  }
  for (int gpu = 0; gpu < 8; ++gpu)
    RC_ASSERT(denied.count("/dev/nvidia" + std::to_string(gpu)) == jobs - 1);
}

}  // namespace
}  // namespace muster::agent
