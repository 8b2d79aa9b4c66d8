#include "launch/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/host_list.h"
#include "model/variables.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::launch {
namespace {

constexpr Duration kUsualTimeout = 1min;

/// A job with no spare waits this long for a host, because failing could cost days in the queue.
constexpr Duration kTimeoutInAllocation = 10min;

/// Each call is a process that lasts as long as the run. Up to so many times its fan-out, the
/// leader makes them all, which needs no ssh keys between the hosts.
constexpr std::uint32_t kLeadersCallsPerChild = 4;

bool names_this_host(const std::string& name, const Environment& environment) {
  // Under salloc we are not inside the job, even on one of its nodes.
  if (environment.contains("MUSTER_JOB_ID") && !environment.contains("MUSTER_JOB_NODE"))
    return false;
  const std::string own = os::host_name();
  const bool one_is_short = !contains(name, ".") || !contains(own, ".");
  return name == own || (one_is_short && short_host_name(name) == short_host_name(own)) ||
         name == value_of(environment, "SLURMD_NODENAME") ||
         name == value_of(environment, "MUSTER_JOB_NODE");
}

/// Each entry as it was given.
Result<model::Hosts> given_hosts(const model::HostOptions& where, const Environment& environment) {
  Result<model::Hosts> mentions = where.hosts;
  if (!where.host_file.empty()) {
    mentions = os::read_file(where.host_file).and_then([&](const std::string& text) {
      return model::mentions_in_file(text, where.host_file);
    });
  }
  if (!mentions) return mentions;
  const bool is_node_file =
      !where.host_file.empty() && where.host_file == value_of(environment, "PBS_NODEFILE");
  for (model::Host& host : *mentions) {
    if (where.is_sequential || (is_node_file && host.slots == 0)) host.slots = 1;
  }
  return mentions;
}

/// Gives the name of the enclosing job's third host for "+n2".
Result<void> resolve_relative_names(model::Hosts& mentions, const Strings& allocated) {
  for (model::Host& host : mentions) {
    if (!host.name.starts_with("+n")) continue;
    const auto position = parse_integer<std::size_t>(host.name.substr(2));
    if (!position || *position >= allocated.size()) {
      return fail({.cause = fmt::format("{} is not one of the enclosing job's {}", host.name,
                                        count_of(allocated.size(), "host")),
                   .remedy = "count them from +n0, or write the host's name"});
    }
    host.name = allocated[*position];
  }
  return {};
}

/// Merges the entries of `plan.hosts`, and keeps their order where it matters.
void merge_hosts(const model::Launch& launch, Plan& plan) {
  for (model::Host& host : plan.hosts) {
    if (host.name == "localhost") host.name = os::host_name();
  }
  const bool is_sequential = launch.where.is_sequential;
  model::RankOrder order = order_of(plan.hosts, is_sequential ? 1 : plan.binding.cpus_per_rank);
  const bool is_filled = launch.mapping == model::Mapping::kBlock && launch.per_host == 0 &&
                         plan.binding.ranks_each == 0;
  if (is_sequential || (is_filled && !std::ranges::is_sorted(order.host_of_rank)))
    plan.order = std::move(order);
  plan.hosts = merge_repeats(plan.hosts, model::BareLine::kOneSlotIfRepeated);
}

/// Has the roll call look for exactly the hosts that the order names.
void follow_order(Plan& plan) {
  HostRequirement& need = plan.roll_call.need;
  const std::size_t listed = plan.order.host_of_rank.size();
  if (need.ranks > listed && !need.oversubscribe) return;
  const auto counts =
      plan.order.counts(need.ranks != 0 ? need.ranks : static_cast<std::uint32_t>(listed));
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] != 0 || plan.roll_call.capacities[i] == 0U)
      plan.roll_call.capacities[i] = std::max(counts[i], 1U);
  }
  need.spread = false;
}

std::uint64_t total_slots(const model::Hosts& hosts) {
  return std::accumulate(hosts.begin(), hosts.end(), std::uint64_t{0},
                         [](std::uint64_t sum, const auto& host) { return sum + host.slots; });
}

std::uint64_t ranks_asked(const model::Launch& launch) {
  std::uint64_t ranks = 0;
  for (const model::Program& program : launch.programs) ranks += program.ranks;
  return ranks;
}

/// Fills in the hosts, the bootstrap, and the CPUs for each rank.
Result<void> find_hosts(const model::Launch& launch, const Environment& environment, Plan& plan) {
  auto given = given_hosts(launch.where, environment);
  if (!given) return fail(given.error());
  plan.hosts = std::move(*given);
  plan.binding.cpus_per_rank = launch.cpus_per_rank.value_or(1);

  if (plan.enclosing_job) {
    const auto allocation = plan.enclosing_job->allocation();
    if (!allocation && plan.hosts.empty()) return fail(allocation.error());
    const Strings names = allocation ? names_of(allocation->cpus) : Strings{};
    if (auto resolved = resolve_relative_names(plan.hosts, names); !resolved) return resolved;
    const std::set<std::string> allocated(names.begin(), names.end());
    plan.hosts_are_allocated = std::ranges::all_of(
        plan.hosts, [&](const model::Host& host) { return allocated.contains(host.name); });

    if (plan.hosts.empty()) {
      const std::uint32_t cpus = launch.cpus_per_rank.value_or(allocation->cpus_per_task);
      const bool fits_tasks = ranks_asked(launch) * cpus <= total_slots(allocation->tasks) &&
                              cpus <= allocation->tasks.front().slots &&
                              !(launch.takes_idle_cpus && allocation->has_idle_cpus);
      plan.hosts = fits_tasks ? allocation->tasks : allocation->cpus;
      plan.binding.cpus_per_rank = cpus;
    }
  } else if (auto resolved = resolve_relative_names(plan.hosts, {}); !resolved) {
    return resolved;
  }
  if (plan.hosts.empty()) plan.hosts = {{os::host_name()}};
  merge_hosts(launch, plan);

  const Strings& shell = launch.where.remote_shell;
  if (shell.empty() && plan.hosts_are_allocated) plan.bootstrap = plan.enclosing_job->bootstrap();
  if (!plan.bootstrap)
    plan.bootstrap = remote_shell(shell.empty() ? Strings{"ssh"} : shell, environment);
  return {};
}

/// A count that the user has given stands. The enclosing job's tasks yield to a host's GPUs, since
/// a script that was written for torchrun asks for one task on each node, with all its CPUs.
void leave_capacities_to_gpus(const model::Launch& launch, Plan& plan) {
  plan.gpus_per_rank = std::max(launch.programs.front().gpus.gpus_per_rank, 1U);
  if (launch.per_host != 0 || !launch.where.hosts.empty() || !launch.where.host_file.empty())
    return;
  plan.order = {};
  plan.binding.cpus_per_rank = launch.cpus_per_rank.value_or(1);
  for (std::size_t i = 0; i < plan.hosts.size(); ++i) {
    if (const auto capacity = std::exchange(plan.roll_call.capacities[i], std::nullopt))
      plan.capacities_without_gpus[plan.hosts[i].name] = *capacity;
  }
}

}  // namespace

std::optional<std::uint32_t> Plan::known_capacity() const {
  std::uint64_t total = 0;
  for (const auto capacity : std::span(roll_call.capacities).first(roll_call.need.hosts)) {
    if (!capacity) return std::nullopt;
    total += *capacity;
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(total, model::kMaxRanks));
}

std::uint32_t Plan::most_ranks_on_a_host() const {
  const std::uint32_t ranks = roll_call.need.ranks != 0 ? roll_call.need.ranks : model::kMaxRanks;
  if (ranks > known_capacity().value_or(0)) return ranks;
  std::uint32_t most = 0;
  for (const auto capacity : roll_call.capacities) most = std::max(most, capacity.value_or(ranks));
  return std::min(most, ranks);
}

os::Grouping Plan::grouping() const {
  const bool keeps_session = enclosing_job && enclosing_job->tracks_by_session();
  return keeps_session ? os::Grouping::kOwnGroup : os::Grouping::kOwnSession;
}

std::optional<std::string> Plan::fragility_warning() const {
  const auto risk =
      hosts_are_allocated && hosts.size() > 1 ? enclosing_job->fragility() : std::nullopt;
  return risk ? std::optional("warning: " + *risk) : std::nullopt;
}

void Plan::demote(const Strings& names, bool drop) {
  std::vector<std::size_t> order(hosts.size());
  std::iota(order.begin(), order.end(), 0);
  const auto demoted = std::stable_partition(order.begin(), order.end(), [&](std::size_t i) {
    return std::ranges::count(names, hosts[i].name) == 0;
  });
  if (drop && demoted != order.begin()) order.erase(demoted, order.end());

  const model::Hosts old_hosts = std::exchange(hosts, {});
  const auto old_capacities = std::exchange(roll_call.capacities, {});
  const auto old_local = std::exchange(roll_call.local, std::nullopt);
  for (const std::size_t i : order) {
    if (id_at<HostId>(i) == old_local) roll_call.local = id_at<HostId>(hosts.size());
    hosts.push_back(old_hosts[i]);
    roll_call.capacities.push_back(old_capacities[i]);
  }
  roll_call.need.hosts = std::min(roll_call.need.hosts, static_cast<std::uint32_t>(hosts.size()));
}

Result<Plan> make_plan(const model::Launch& launch, const Environment& environment) {
  Plan plan{.shares = launch.where.shares,
            .binding = launch.binding,
            .lost_after = launch.where.lost_after,
            .enclosing_job = find_enclosing_job(environment)};
  plan.roll_call.lost_after = plan.lost_after;
  if (auto found = find_hosts(launch, environment, plan); !found) return fail(found.error());
  if (launch.where.spares >= plan.hosts.size()) {
    return fail({.cause = fmt::format("--spares {} leaves none of the {} to run on",
                                      launch.where.spares, count_of(plan.hosts.size(), "host")),
                 .remedy = "name more hosts, or hold back fewer"});
  }
  if (ranks_asked(launch) > model::kMaxRanks) {
    return fail({.cause = fmt::format("a job may have at most {} ranks", model::kMaxRanks)});
  }

  RollCall::Settings& settings = plan.roll_call;
  const bool may_be_local = plan.hosts.size() == 1 || !plan.bootstrap->must_start_all();
  for (std::size_t i = 0; i < plan.hosts.size() && may_be_local && !settings.local; ++i) {
    if (plan.hosts[i].user.empty() && names_this_host(plan.hosts[i].name, environment)) {
      settings.local = id_at<HostId>(i);
    }
  }
  const bool is_alone =
      plan.hosts.size() == 1 && settings.local && plan.hosts[0].slots == 0 && launch.per_host == 0;
  HostRequirement& need =
      settings.need = {.ranks = static_cast<std::uint32_t>(ranks_asked(launch)),
                       .hosts = static_cast<std::uint32_t>(plan.hosts.size()) - launch.where.spares,
                       .spread = launch.mapping == model::Mapping::kRoundRobin,
                       .oversubscribe = launch.oversubscribe || is_alone};
  for (const model::Host& host : plan.hosts) {
    auto& capacity = settings.capacities.emplace_back();
    if (launch.per_host != 0) {
      capacity = launch.per_host;
    } else if (host.slots != 0 && plan.binding.ranks_each == 0) {
      capacity = std::max(host.slots / plan.binding.cpus_per_rank, need.oversubscribe ? 1U : 0U);
    }
  }
  if (launch.for_torch) leave_capacities_to_gpus(launch, plan);
  if (!plan.order.empty()) follow_order(plan);
  // Fixing the size now means that it stays the same whichever hosts are replaced.
  if (need.ranks == 0) need.ranks = plan.known_capacity().value_or(0);

  if (launch.input.readers == model::InputOptions::Readers::kOne && need.ranks != 0 &&
      launch.input.rank >= need.ranks) {
    return fail({.cause = fmt::format("the input is for rank {}, and the last rank is {}",
                                      launch.input.rank, need.ranks - 1)});
  }

  std::vector<Candidate> candidates;
  for (const auto capacity : settings.capacities) candidates.push_back({capacity.value_or(1)});
  const bool has_spare = select_hosts(need, candidates).hosts.size() < plan.hosts.size();
  const bool waits_long = plan.hosts_are_allocated && !has_spare && !launch.shrink;
  settings.timeout =
      launch.where.launch_timeout.value_or(waits_long ? kTimeoutInAllocation : kUsualTimeout);
  settings.shrink = launch.shrink;
  settings.fan_out =
      plan.bootstrap->must_start_all() ? std::uint32_t{kMaxHosts} : launch.where.fan_out;
  settings.call_size = plan.bootstrap->call_size();
  settings.needs_one_call = plan.bootstrap->must_start_all();
  settings.parents_call = plan.bootstrap->parents_may_call() &&
                          plan.hosts.size() > std::size_t{kLeadersCallsPerChild} * settings.fan_out;
  settings.seed = std::random_device()();
  return plan;
}

Result<wire::Job> inherited_job(const Environment& caller) {
  return os::working_directory().map([&](const std::string& directory) {
    return wire::Job{.environment = model::variables_for_all_hosts(caller),
                     .directory = directory,
                     .umask = os::own_umask(),
                     .limits = os::own_limits()};
  });
}

}  // namespace muster::launch
