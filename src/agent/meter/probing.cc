#include "agent/meter/probing.h"

#include <unistd.h>

#include <thread>

#include "agent/meter/cpu_speed.h"
#include "agent/meter/gpu_watch.h"
#include "agent/meter/task_watch.h"
#include "os/children.h"
#include "os/self.h"
#include "protocol/keeper_link.h"
#include "shepherd/stacks/query.h"
#include "verdict/slow/assessment.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

using Aim = protocol::Probe::Aim;
using verdict::NodeProbe;

constexpr Duration kLookFor = 2s;

void look_for(std::map<model::TaskName, TaskWatch>& watches, Duration length) {
  constexpr int kMostLooks = 60;
  for (const Duration until = os::since_boot() + length; os::since_boot() < until;) {
    const Duration began = os::since_boot();
    for (auto& [name, watch] : watches) watch.look();
    // On a full node, our own work would look like that of a process outside the job.
    const Duration rest = std::max(length / kMostLooks, 10 * (os::since_boot() - began));
    std::this_thread::sleep_for(std::min(rest, until - os::since_boot()));
  }
}

/// With that of the processes that have ended, which one of these or the keeper has reaped.
Duration cpu_time_of(const MeterOrder& order, const TaskProcesses& tasks) {
  std::uint64_t ticks = os::status_of(order.keeper).value_or(os::ProcessStatus{}).reaped_cpu_ticks;
  for (const auto& [name, processes] : tasks) {
    for (const JobProcess& process : processes)
      ticks += process.status.cpu_ticks + process.status.reaped_cpu_ticks;
  }
  return os::duration_of_ticks(ticks);
}

/// A launcher's own count leaps by the whole life of each rank that it reaps. So where ranks have
/// come or gone, the script is given what the job has used beyond the ranks that are left.
void charge_rest_to_script(double cpus, NodeProbe& probe) {
  if (probe.tasks.empty() || probe.tasks.front().name.rank)
    probe.tasks.insert(probe.tasks.begin(), {.program = "the script"});
  for (const verdict::TaskProbe& rank : std::span(probe.tasks).subspan(1)) cpus -= rank.cpus;
  probe.tasks.front().cpus = std::max(cpus, 0.0);
  probe.tasks.front().system_cpus = 0;
}

/// Leaves in `tasks` those that are there at the end, in the order of the probe's.
void watch_tasks(const MeterOrder& order, TaskProcesses& tasks, NodeProbe& probe) {
  GpuWatch gpus(order, 100ms);
  const SpeedWatch speed;
  const TaskWatch of_nothing({});
  std::map<model::TaskName, TaskWatch> watches(tasks.begin(), tasks.end());
  const Duration began = os::since_boot();
  const Duration before = cpu_time_of(order, tasks);
  look_for(watches, order.probe->watch);
  tasks = Census(order).take();
  const double cpus =
      in_seconds(cpu_time_of(order, tasks) - before) / in_seconds(os::since_boot() - began);
  resource::CpuSet busy;
  for (const auto& [name, processes] : tasks) {
    // All that a new task has used, it has used while we watched.
    probe.tasks.push_back(
        (watches.contains(name) ? watches.at(name) : of_nothing).finish(processes));
    probe.tasks.back().name = name;
    for (const verdict::BusyThread& thread : probe.tasks.back().busy_threads)
      resource::add_to(busy, {thread.last_cpu});
  }
  const auto has_lasted = [&](const auto& entry) { return tasks.contains(entry.first); };
  if (!std::ranges::all_of(watches, has_lasted) ||
      std::ranges::any_of(probe.tasks, &verdict::TaskProbe::is_new))
    charge_rest_to_script(cpus, probe);
  probe.speed = speed.finish(busy);
  for (const GpuReading& gpu : gpus.take()) probe.gpus.push_back(gpu.usage);
}

std::vector<verdict::StackLooks> run_muster_stack(const shepherd::stacks::StackQuery& query,
                                                  Duration limit) {
  using Seen = std::vector<verdict::StackLooks>;
  const auto input = os::make_memory_file(wire::encode(query));
  if (!input) return {};
  os::EventLoop loop;
  os::Children children(loop);
  Seen seen;
  // It is left to end by itself, as a rank would die of the breakpoint that a kill left behind.
  children.capture(
      {.arguments = {os::installed_file("muster-stack")},
       .directory = "/",
       .fds = {{STDIN_FILENO, input->get()}}},
      limit,
      [&](const auto& printed) {
        seen = wire::decode<Seen>(printed.value_or("")).value_or(Seen{});
        loop.stop();
      },
      os::Children::Overdue::kLeftToEnd);
  loop.run();
  return seen;
}

/// Where there are ranks, the script's processes are only their launchers.
void add_stacks(const MeterOrder& order, const TaskProcesses& tasks, NodeProbe& probe) {
  const bool assesses = order.probe->aim == Aim::kAssessment;
  shepherd::stacks::StackQuery query{.watch = order.probe->watch,
                                     .follow_calls = assesses,
                                     .look_for = assesses ? kLookFor : 0ms,
                                     .user = order.user,
                                     .group = order.group};
  for (const auto& [name, processes] : tasks) {
    if (!name.rank && tasks.size() > 1) continue;
    auto& family = query.targets.emplace_back().family;
    for (const JobProcess& process : processes) family.push_back(process.pid);
  }
  if (query.targets.empty()) return;
  auto seen = run_muster_stack(query, order.probe->limit() - order.probe->watch - 5s);
  if (seen.size() != query.targets.size()) return;
  for (auto task = probe.tasks.end() - std::ssize(seen); verdict::StackLooks & looks : seen)
    (task++)->stacks = std::move(looks);
}

NodeProbe probe_here(const MeterOrder& order) {
  NodeProbe probe{order.node, /*has_answered=*/true, order.cores,
                  static_cast<std::uint32_t>(order.gpus.size())};
  TaskProcesses tasks = Census(order).take();
  if (order.probe->aim == Aim::kAssessment) {
    watch_tasks(order, tasks, probe);
  } else {
    for (const auto& [name, processes] : tasks)
      probe.tasks.push_back({name, program_of(processes)});
  }
  add_stacks(order, tasks, probe);
  return probe;
}

std::vector<NodeProbe> probe_everywhere(const MeterOrder& order) {
  constexpr std::size_t kMostThreads = 2048;  // The nodes are to be seen at the same time.
  std::vector<NodeProbe> probes(1);
  std::vector<protocol::KeeperContact> contacts;
  for (const MeterOrder::Peer& peer : *order.peers) {
    probes.push_back({peer.node});
    contacts.push_back(peer.contact);
  }
  std::thread here([&] { probes.front() = probe_here(order); });
  protocol::for_each_keeper(contacts, kMostThreads, [&](std::size_t i, protocol::KeeperLink& link) {
    auto answer = link.call<NodeProbe>(protocol::ProbeNode{*order.probe}, order.probe->limit());
    if (answer) probes[i + 1] = std::move(*answer);
  });
  here.join();
  return probes;
}

}  // namespace

std::string carry_out_probe(const MeterOrder& order) {
  if (!order.peers) return wire::encode(probe_here(order));
  const std::vector<NodeProbe> probes = probe_everywhere(order);
  return order.probe->aim == Aim::kStacks ? wire::encode(verdict::stacks_of(probes))
                                          : wire::encode(verdict::assess(probes));
}

}  // namespace muster::agent
