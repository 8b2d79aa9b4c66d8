#include "slurm/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>

#include "base/arithmetic.h"
#include "base/host_list.h"
#include "dialect/slurm_values.h"
#include "os/users.h"
#include "resource/gpus.h"
#include "schedule/placement.h"

namespace muster::slurm {
namespace {

using model::Cause;
using model::JobState;

/// The list includes states that no job here ever has, since tools ask for them.
constexpr auto kStates = std::to_array<State>(
    {{"PENDING", "PD"},    {"RUNNING", "R"},       {"SUSPENDED", "S"},     {"COMPLETED", "CD"},
     {"CANCELLED", "CA"},  {"FAILED", "F"},        {"TIMEOUT", "TO"},      {"NODE_FAIL", "NF"},
     {"PREEMPTED", "PR"},  {"BOOT_FAIL", "BF"},    {"DEADLINE", "DL"},     {"OUT_OF_MEMORY", "OOM"},
     {"COMPLETING", "CG"}, {"CONFIGURING", "CF"},  {"RESIZING", "RS"},     {"RESV_DEL_HOLD", "RD"},
     {"REQUEUED", "RQ"},   {"REQUEUE_FED", "RF"},  {"REQUEUE_HOLD", "RH"}, {"REVOKED", "RV"},
     {"SIGNALING", "SI"},  {"SPECIAL_EXIT", "SE"}, {"STAGE_OUT", "SO"},    {"STOPPED", "ST"}});

std::string_view state_code_of(const model::Job& job) {
  switch (job.state) {
    case JobState::kPending:
      return "PD";
    case JobState::kPreparing:
    case JobState::kRunning:
      return "R";
    case JobState::kEnding:
      return "CG";
    case JobState::kSuspended:
      return "S";
    case JobState::kCompleted:
      return "CD";
    case JobState::kCancelled:
      return "CA";
    case JobState::kFailed:
      break;
  }
  switch (observed_verdict(job).cause) {
    case Cause::kTimeLimit:
      return "TO";
    case Cause::kOutOfMemory:
      return "OOM";
    case Cause::kNodeFailure:
      return "NF";
    default:
      return "F";
  }
}

std::string_view reason_for_waiting(const protocol::JobView& view) {
  using enum protocol::Obstacle;
  switch (view.obstacle) {
    case kResources:
    case kNodesBooting:
      return "Resources";
    case kPriority:
      return "Priority";
    case kHeldByOwner:
    case kFailedStart:
      return "JobHeldUser";
    case kHeldByAdmin:
      return "JobHeldAdmin";
    case kLicences:
      return "Licenses";
    case kQueueStopped:
      return "PartitionDown";
    case kDependency:
      return "Dependency";
    case kStartTime:
      return "BeginTime";
    case kArrayLimit:
      return "JobArrayTaskLimit";
    case kNodesClosed:
    case kBookedByOthers:
    case kMaintenance:
      return "ReqNodeNotAvail";
    case kImpossible:
      return "BadConstraints";
    case kUserLimit:
      return "AssocMaxJobsLimit";
    case kGroupLimit:
      return "AssocGrpJobsLimit";
    case kQueueLimit:
      return "QOSGrpJobsLimit";
    case kBudget:
      return "AssocGrpBillingMinutes";
    case kTimeOfDay:
      return "PartitionTimeLimit";
    case kBooking:
      return "Reservation";
    default:
      return "None";
  }
}

State state_with(std::string_view code) { return *std::ranges::find(kStates, code, &State::code); }

std::string_view word_for(model::Dependency::Kind kind) {
  using enum model::Dependency::Kind;
  return kind == kStarted         ? "after"
         : kind == kSucceeded     ? "afterok"
         : kind == kFailed        ? "afternotok"
         : kind == kCorresponding ? "aftercorr"
                                  : "afterany";
}

std::uint64_t points_for(schedule::Priority::Tier tier) {
  using enum schedule::Priority::Tier;
  constexpr std::array kRising{kBackground, kOrdinary, kRescued, kUrgent, kForced};
  return static_cast<std::uint64_t>(std::ranges::find(kRising, tier) - kRising.begin()) *
         800'000'000;
}

}  // namespace

std::string moment_text(std::optional<Instant> moment, std::string_view if_none) {
  if (!moment) return std::string(if_none);
  static const char* const kChosen = std::getenv("SLURM_TIME_FORMAT");
  const std::tm parts = local_time(*moment);
  std::array<char, 256> text{};
  const char* format = kChosen != nullptr && contains(kChosen, "%") ? kChosen : "%FT%T";
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

Result<Instant> parse_past_moment(std::string_view text, Instant now) {
  const std::string word = lower_case(text);
  if (const auto moment = dialect::slurm::parse_from_now(word, now)) return *moment;
  const std::string stated = word == "noon" ? "12:00"
                             : word == "today" || word == "midnight" || word == "yesterday"
                                 ? "00:00"
                                 : std::string(text);
  for (const char* format :
       {"%FT%T", "%FT%R",   "%FT%H",    "%F-%T", "%F-%R",  "%F",       "%T",
        "%R",    "%I:%M%p", "%I%p",     "%D-%T", "%D-%R",  "%m/%d-%T", "%m/%d-%R",
        "%D",    "%m/%d",   "%m.%d.%y", "%m.%d", "%m%d%y", "%m%d"}) {
    const std::tm today = local_time(now);
    std::tm parts{.tm_mday = today.tm_mday - (word == "yesterday" ? 1 : 0),
                  .tm_mon = today.tm_mon,
                  .tm_year = today.tm_year,
                  .tm_isdst = -1};
    const char* end = strptime(stated.c_str(), format, &parts);
    if (end != nullptr && *end == '\0') return Instant{std::chrono::seconds(std::mktime(&parts))};
  }
  return dialect::not_valid("time", text, "2031-03-09T18:30 or now-2days");
}

std::string long_duration(Duration duration) {
  const std::string clock = fmt::format("{:02}:{:02}:{:02}", duration / 1h % 24,
                                        duration / 1min % 60, duration / 1s % 60);
  return duration < 24h ? clock : fmt::format("{}-{}", duration / 24h, clock);
}

std::string short_duration(Duration duration) {
  const std::string text = long_duration(duration).substr(duration < 1h ? 3 : 0);
  return text.substr(text.starts_with('0') ? 1 : 0);
}

std::string memory_text(std::uint64_t mib) {
  if (mib == 0) return "0";
  std::string_view units = "MGT";
  for (; mib % 1024 == 0 && units.size() > 1; mib /= 1024) units.remove_prefix(1);
  return fmt::format("{}{}", mib, units.front());
}

Result<std::string_view> parse_job_state(std::string_view text) {
  const std::string typed = lower_case(text);
  for (const State& state : kStates) {
    if (typed == lower_case(state.name) || typed == lower_case(state.code)) return state.name;
  }
  return fail({.cause = fmt::format("Invalid job state specified: {}", text),
               .remedy = "choose among PENDING, RUNNING, COMPLETING, COMPLETED, CANCELLED, FAILED, "
                         "TIMEOUT, NODE_FAIL and OUT_OF_MEMORY"});
}

State state_of(const model::Job& job) { return state_with(state_code_of(job)); }

State state_of_requeued(const model::Attempt& attempt) {
  using enum model::StopReason;
  const bool is_of_a_node =
      attempt.stop == kNodeLost || attempt.stop == kNodeBroken || attempt.stop == kNodeUnsuited;
  return state_with(is_of_a_node ? "NF" : attempt.stop == kPreempted ? "PR" : "RQ");
}

std::vector<JobState> states_named(const std::set<std::string_view>& names) {
  using enum JobState;
  std::vector<JobState> states;
  if (names.contains("ALL")) return states;
  for (const std::string_view name : names) {
    if (name == "RUNNING") states.push_back(kPreparing);
    states.push_back(name == "PENDING"                               ? kPending
                     : name == "RUNNING"                             ? kRunning
                     : name == "SUSPENDED"                           ? kSuspended
                     : name == "COMPLETING" || name == "CONFIGURING" ? kEnding
                     : name == "COMPLETED"                           ? kCompleted
                     : name == "CANCELLED"                           ? kCancelled
                                                                     : kFailed);
  }
  return states;
}

std::string_view reason_of(const protocol::JobView& view) {
  if (view.job.state == JobState::kPending) return reason_for_waiting(view);
  const std::string_view code = state_code_of(view.job);
  if (code == "TO") return "TimeLimit";
  if (code == "OOM") return "OutOfMemory";
  if (code == "NF") return "NodeDown";
  if (code == "F") return view.job.attempt().status ? "NonZeroExitCode" : "JobLaunchFailure";
  return "None";
}

Size size_of(const model::JobSpec& spec, const model::Attempt& attempt) {
  Size size;
  for (std::uint32_t i = 0; i < spec.components.size(); ++i) {
    const model::Component& asked = spec.components[i];
    const model::Allocation nodes = part_of(attempt.allocation, i);
    Size own{.nodes = nodes.size()};
    for (const model::NodeAllocation& part : nodes) {
      own.tasks += part.tasks;
      own.cpus += part.resources.cpus;
      own.gpus += part.resources.gpus;
    }
    if (nodes.empty()) {
      own.nodes = asked.nodes.value_or(
          asked.tasks && asked.tasks_per_node ? divide_up(*asked.tasks, *asked.tasks_per_node) : 1);
      own.tasks = asked.tasks ? *asked.tasks : own.nodes * asked.tasks_per_node.value_or(1);
      const resource::Amounts least = totals_of(schedule::shape_of(asked)).resources;
      own.cpus = least.cpus;
      own.gpus = least.gpus;
    }
    size.nodes += own.nodes;
    size.tasks += own.tasks;
    size.cpus += own.cpus;
    size.gpus += own.gpus;
    size.memory_mib += own.nodes * asked.per_node.memory_mib.value_or(0) +
                       own.cpus * asked.memory_per_cpu_mib.value_or(0) +
                       own.gpus * asked.gpus.memory_per_gpu_mib.value_or(0);
  }
  if (!attempt.allocation.empty()) size.nodes = attempt.allocation.size();
  return size;
}

std::string resources_text(const Size& size, bool is_sorted) {
  Strings items{fmt::format("cpu={}", size.cpus)};
  if (size.memory_mib != 0) items.push_back("mem=" + memory_text(size.memory_mib));
  items.push_back(fmt::format("node={}", size.nodes));
  items.push_back(fmt::format("billing={}", size.cpus));
  if (size.gpus != 0) items.push_back(fmt::format("gres/gpu={}", size.gpus));
  if (is_sorted) std::ranges::sort(items);
  return join(items, ",");
}

std::string gres_text(const resource::Amounts& amounts, std::string_view prefix) {
  Strings items;
  if (const std::uint64_t untyped = resource::untyped_gpus_in(amounts))
    items.push_back(fmt::format("{}gpu:{}", prefix, untyped));
  for (const auto& [name, count] : amounts.named)
    items.push_back(fmt::format("{}{}:{}", prefix, name, count));
  return join(items, ",");
}

resource::Geometry geometry_of(const protocol::NodeView& node) {
  const resource::Geometry& found = node.geometry;
  const bool is_whole =
      std::uint64_t{found.sockets} * found.cores_per_socket * found.threads_per_core ==
      node.total.cpus;
  return is_whole ? found : resource::Geometry{static_cast<std::uint16_t>(node.total.cpus), 1, 1};
}

std::string load_text(const protocol::NodeView& node) {
  return node.load ? fmt::format("{:.2f}", node.load->load) : "N/A";
}

std::string free_memory_text(const protocol::NodeView& node) {
  return node.load ? std::to_string(node.load->free_memory_mib) : "N/A";
}

std::string named_nodes_text(const model::Component& asked) {
  return fold_hosts(asked.required_nodes.empty() ? asked.only_nodes : asked.required_nodes);
}

std::string partitions_text(const model::Job& job) {
  const model::JobSpec& spec = job.spec();
  return job.state == model::JobState::kPending && !spec.queue_choices.empty()
             ? join(spec.queue_choices, ",")
             : spec.queue;
}

std::string dependencies_text(const model::Job& job) {
  Strings items;
  for (const model::Dependency& dependency : job.unmet) {
    items.push_back(
        fmt::format("{}:{}{}(unfulfilled)", word_for(dependency.kind), number(dependency.job.id),
                    dependency.delay == 0ms ? "" : fmt::format("+{}", dependency.delay / 1min)));
  }
  return or_else(join(items, job.spec().needs_one_dependency ? "?" : ","));
}

Points points_of(const protocol::JobView& view) {
  const schedule::Priority priority =
      view.priority.value_or(schedule::Priority{.nice = view.job.spec().nice});
  const auto scaled = [](double fraction, double most) {
    return static_cast<std::uint64_t>(fraction * most);
  };
  return {.tier = points_for(priority.tier),
          .level =
              static_cast<std::uint64_t>(std::clamp<std::int64_t>(priority.level(), -39, 39) + 40) *
              10'000'000,
          .fair_share = scaled(priority.group_factor.value_or(0), 999) * 10'000 +
                        scaled(priority.user_factor.value_or(0), 99) * 100,
          .age = priority.is_overdue ? 99 : scaled(priority.age / (1 + priority.age), 99)};
}

std::uint64_t priority_of(const protocol::JobView& view) {
  if (view.job.is_held()) return 0;
  const Points points = points_of(view);
  return points.tier + points.level + points.fair_share + points.age;
}

double normal_priority_of(const protocol::JobView& view) {
  return static_cast<double>(priority_of(view)) / UINT32_MAX;
}

std::optional<Instant> eligible_from(const model::Job& job) {
  if (job.is_held() || !job.unmet.empty()) return std::nullopt;
  return std::max(job.submitted, job.not_before.value_or(job.submitted));
}

std::optional<Instant> start_of(const model::Job& job, Instant now) {
  if (job.attempt().started) return job.attempt().started;
  return !job.ended && job.not_before > now ? job.not_before : std::nullopt;
}

std::optional<Instant> end_of(const model::Job& job) {
  const model::Attempt& attempt = job.attempt();
  if (job.ended) return job.ended;
  if (attempt.ended || !attempt.started || !job.time_limit()) return attempt.ended;
  return *attempt.started + *job.time_limit() + attempt.pacing.given_before;
}

const UnixGroup& group_of(UserId user) {
  static std::map<UserId, UnixGroup> groups;
  const auto [entry, is_new] = groups.try_emplace(user);
  if (is_new) {
    const auto found = os::find_user(number(user));
    const gid_t id = found ? found->gid : number(user);
    entry->second = {id, os::group_name(id)};
  }
  return entry->second;
}

NodeState state_of(const protocol::NodeView& node) {
  if (node.state == "down") return {"down*", "down*", "DOWN+NOT_RESPONDING", 0};
  if (node.state == "off") return {"down~", "down~", "DOWN+POWERED_DOWN", 1};
  if (node.state == "booting") return {"idle#", "idle#", "IDLE+POWERING_UP", 6, true};
  const bool is_full = node.used.cpus >= node.total.cpus;
  if (node.state == "drained") {
    if (node.used.cpus == 0 && node.jobs.empty()) return {"drained", "drain", "IDLE+DRAIN", 3};
    return {"draining", "drng", is_full ? "ALLOCATED+DRAIN" : "MIXED+DRAIN", 2};
  }
  if (node.used.cpus == 0) return {"idle", "idle", "IDLE", 6, true};
  if (is_full) return {"allocated", "alloc", "ALLOCATED", 5, true};
  return {"mixed", "mix", "MIXED", 4, true};
}

}  // namespace muster::slurm
