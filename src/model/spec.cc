#include "model/spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/arithmetic.h"
#include "base/host_list.h"
#include "base/signals.h"
#include "model/checkpoint.h"
#include "model/launch.h"
#include "model/spec_text.h"

namespace muster::model {
namespace {

constexpr std::size_t kMaxLabelBytes = 256;
constexpr std::size_t kMaxPathBytes = 4096;
constexpr std::size_t kMaxListed = 1000;
constexpr std::uint64_t kMaxMemoryMib = 1ULL << 32;

using Complaint = std::optional<std::string>;

bool has_nul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

/// Leaves out all that a mail system could take for a file, a command, an option or a header.
bool is_mail_address(std::string_view text) {
  return !text.empty() && text.front() != '-' && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("@.+-_='").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

bool is_too_long(const Strings& list) {
  return list.size() > kMaxListed ||
         std::ranges::any_of(list, [](const auto& name) { return name.size() > kMaxLabelBytes; });
}

/// Also if it is out of order, which only a faulty client would send.
bool is_too_long(const resource::NamedAmounts& list) {
  Strings names;
  for (const resource::NamedAmount& one : list) {
    if (one.count == 0 || one.count > kMaxNamedCount ||
        (!names.empty() && one.name <= names.back()))
      return true;
    names.push_back(one.name);
  }
  return is_too_long(names);
}

Complaint check_lists(const Component& job) {
  Strings defaults{job.gpus.type, job.queue.value_or("")};
  std::size_t bytes = 0;
  for (const auto& [name, value] : job.step_defaults) {
    defaults.push_back(name);
    bytes += value.size();
  }
  if (is_too_long(job.features) || is_too_long(job.only_nodes) || is_too_long(job.excluded_nodes) ||
      is_too_long(job.required_nodes) || is_too_long(job.per_node.named) || is_too_long(defaults)) {
    return fmt::format("a list of nodes, features or resources may have {} names of {} bytes",
                       kMaxListed, kMaxLabelBytes);
  }
  if (bytes > kMaxPathBytes)
    return fmt::format("the options for steps are longer than {} bytes", kMaxPathBytes);
  for (const std::string& node : job.required_nodes) {
    if (std::ranges::count(job.excluded_nodes, node) != 0)
      return node + " is both required and excluded";
  }
  return {};
}

Complaint check_gpus(const Component& job) {
  const GpuRequest& gpus = job.gpus;
  for (const auto& count :
       {gpus.in_all, gpus.per_task, gpus.per_socket, gpus.tasks_per_gpu, gpus.cpus_per_gpu}) {
    if (count > kMaxRanks)
      return fmt::format("GPUs, and their tasks and CPUs, are counted up to {}", kMaxRanks);
  }
  if (gpus.tasks_per_gpu == 0U) return "a GPU must have at least one task";
  if (gpus.tasks_per_gpu && gpus.per_task > 0U)
    return "there are both GPUs for each task and tasks for each GPU";
  if (gpus.in_all > 0U && gpus.in_all < job.nodes)
    return fmt::format("{} cannot be spread over {} nodes", count_of(*gpus.in_all, "GPU"),
                       *job.nodes);
  if (gpus.in_all > 0U && gpus.per_task > 0U && job.tasks &&
      std::uint64_t{*gpus.per_task} * *job.tasks > *gpus.in_all)
    return fmt::format("{} of {} each need more than {}", count_of(*job.tasks, "task"),
                       count_of(*gpus.per_task, "GPU"), *gpus.in_all);
  if (gpus.per_socket > 0U && job.cpus.least.sockets == 0)
    return "GPUs for each socket need a count of sockets (sockets-per-node)";
  if (job.per_node.gpus > UINT32_MAX) return "no node has that many GPUs";
  return {};
}

/// What each node gets, where that is the same on all.
std::optional<std::uint64_t> gpus_on_each_node(const Component& job) {
  if (job.per_node.gpus) return job.per_node.gpus;
  const auto on_each = [&](std::optional<std::uint32_t> all) {
    return all && job.nodes ? std::optional(divide_up(*all, *job.nodes)) : std::nullopt;
  };
  const auto tasks =
      job.tasks_per_node ? job.tasks_per_node : on_each(job.tasks ? job.tasks : job.nodes);
  if (job.gpus.per_task && tasks) return std::uint64_t{*job.gpus.per_task} * *tasks;
  return on_each(job.gpus.in_all);
}

Json::Object json_of(const Component& shape) {
  const auto stated = [](std::uint16_t count) { return count != 0 ? Json(count) : Json(); };
  return {
      {"nodes", shape.nodes},
      {"most_nodes", shape.most_nodes},
      {"tasks", shape.tasks},
      {"tasks_per_node", shape.tasks_per_node},
      {"tasks_per_socket", stated(shape.cpus.tasks_per_socket)},
      {"tasks_per_core", stated(shape.cpus.tasks_per_core)},
      {"cpus_per_task", shape.cpus_per_task},
      {"threads_per_core", stated(shape.cpus.threads_per_core)},
      {"overcommit", shape.cpus.overcommits},
      {"memory_per_node_mib", shape.per_node.memory_mib},
      {"memory_per_cpu_mib", shape.memory_per_cpu_mib},
      {"memory_per_gpu_mib", shape.gpus.memory_per_gpu_mib},
      {"gpus", shape.gpus.in_all},
      {"gpus_per_node", gpus_on_each_node(shape)},
      {"gpus_per_task", shape.gpus.per_task},
      {"cpus_per_gpu", shape.gpus.cpus_per_gpu},
      {"gpu_type", text_or_null(shape.gpus.type)},
      {"resources", to_json(shape.per_node.named)},
      {"tmp_mib", shape.per_node.tmp_mib},
      {"features", shape.features},
      {"only_nodes", shape.only_nodes},
      {"required_nodes", shape.required_nodes},
      {"excluded_nodes", shape.excluded_nodes},
      {"exclusive", shape.exclusive},
      {"exclusive_user", shape.excludes_other_users},
  };
}

Complaint check_texts(const JobSpec& job) {
  struct Text {
    const char* what;
    const std::string& value;
    std::size_t limit = kMaxLabelBytes;
  };
  const std::string checkpoints = job.checkpoint ? job.checkpoint->folder : "";
  for (const auto& [what, value, limit] :
       {Text{"name", job.name}, Text{"queue", job.queue}, Text{"account", job.account},
        Text{"comment", job.comment, kMaxPathBytes}, Text{"mail address", job.mail_to},
        Text{"QOS", job.qos}, Text{"booking", job.booking}, Text{"host name", job.submit_host},
        Text{"script's path", job.command, kMaxPathBytes},
        Text{"working directory", job.workdir, kMaxPathBytes},
        Text{"output file", job.stdout_path, kMaxPathBytes},
        Text{"folder for checkpoints", checkpoints, kMaxPathBytes},
        Text{"input file", job.stdin_path, kMaxPathBytes},
        Text{"error file", job.stderr_path, kMaxPathBytes}}) {
    if (value.size() > limit) return fmt::format("the {} is longer than {} bytes", what, limit);
    if (has_nul(value)) return fmt::format("the {} holds a NUL byte", what);
  }
  if (is_too_long(job.queue_choices) || is_too_long(job.licences))
    return fmt::format("a list of queues or licences may have {} names of {} bytes", kMaxListed,
                       kMaxLabelBytes);
  if (job.mail_to.empty()) return {};
  for (const std::string_view address : split(job.mail_to, ',')) {
    if (!is_mail_address(trim(address)) || contains(address, "\n") || contains(address, "\r")) {
      return fmt::format("'{}' is not a mail address", address);
    }
  }
  return {};
}

Complaint check_size(const Component& job) {
  for (const auto& count :
       {job.nodes, job.most_nodes, job.tasks, job.tasks_per_node, job.cpus_per_task}) {
    if (count && (*count == 0 || *count > kMaxRanks)) {
      return fmt::format("nodes, tasks and CPUs are counted from 1 to {}", kMaxRanks);
    }
  }
  if (job.most_nodes && job.most_nodes < job.nodes)
    return "the range of nodes ends before it begins";
  if (job.nodes && job.required_nodes.size() > job.most_nodes.value_or(*job.nodes))
    return "more nodes are required by name than are asked for";
  const std::uint64_t slots = std::uint64_t{job.most_nodes.value_or(job.nodes.value_or(1))} *
                              job.tasks_per_node.value_or(1);
  if (slots > kMaxRanks) return fmt::format("a job may have at most {} tasks", kMaxRanks);
  if (job.nodes && job.tasks && *job.tasks < *job.nodes) {
    return fmt::format("{} cannot fill {} nodes", count_of(*job.tasks, "task"), *job.nodes);
  }
  if (job.nodes && job.tasks && job.tasks_per_node && *job.tasks > slots) {
    return fmt::format("{} tasks do not fit on {} at {} to a node", *job.tasks,
                       count_of(*job.nodes, "node"), *job.tasks_per_node);
  }
  if (job.per_node.memory_mib && job.memory_per_cpu_mib) {
    return "memory is given both for each node (mem) and for each CPU (mem-per-cpu)";
  }
  if (job.per_node.memory_mib > kMaxMemoryMib || job.memory_per_cpu_mib > kMaxMemoryMib ||
      job.gpus.memory_per_gpu_mib > kMaxMemoryMib) {
    return "no node has that much memory";
  }
  if (job.per_node.cpus > kMaxRanks || job.per_node.tmp_mib > kMaxMemoryMib)
    return "no node has that many CPUs or that much disk";
  return {};
}

Complaint check_timing(const JobSpec& job) {
  const auto is_sane = [](Duration length) { return length >= 0ms && length <= kTenYears; };
  if (!is_sane(job.time_limit.value_or(0ms))) return "a time limit may be up to ten years";
  if (!is_sane(job.switch_wait.value_or(0ms))) return "the wait for switches is out of range";
  if (job.begin && (job.begin < Instant{} || job.begin > Instant{kTenYears * 100})) {
    return "the start time is out of range";
  }
  if (job.warning &&
      (job.warning->signal < 1 || job.warning->signal >= NSIG || !is_sane(job.warning->before))) {
    return "the warning's signal or time is out of range";
  }
  if (!std::ranges::all_of(job.dependencies, is_sane, &Dependency::delay))
    return "a dependency's delay is out of range";
  if (job.deadline && (job.deadline < Instant{} || job.deadline > Instant{kTenYears * 100}))
    return "the deadline is out of range";
  if (job.least_time && (job.least_time < 0ms || job.least_time > kTenYears ||
                         (job.time_limit > 0ms && job.least_time > job.time_limit)))
    return "the least time is longer than the time limit";
  if (job.dependencies.size() > kMaxListed) {
    return fmt::format("a job may have at most {} dependencies", kMaxListed);
  }

  if (job.array.size() > kMaxArraySize || job.array_limit == 0U ||
      std::ranges::adjacent_find(job.array, std::greater_equal()) != job.array.end()) {
    return fmt::format("an array has up to {} rising indices, and a limit above 0", kMaxArraySize);
  }
  return {};
}

}  // namespace

Result<void> validate(const JobSpec& job) {
  if (job.components.empty() || job.components.size() > kMaxComponents)
    return fail({.cause = fmt::format("a job has from 1 to {} components, or kinds of chunk",
                                      kMaxComponents)});
  std::vector<Complaint> complaints{check_texts(job), check_timing(job), checkpoint_obstacle(job)};
  for (const Component& part : job.components)
    complaints.insert(complaints.end(), {check_lists(part), check_size(part), check_gpus(part)});
  for (const Complaint& complaint : complaints) {
    if (complaint) return fail({.cause = *complaint});
  }
  return {};
}

Result<void> validate(const Payload& payload, JobKind kind) {
  if (payload.script.size() > kMaxScriptBytes) {
    return fail({.cause = "the script is larger than the limit of " + format_bytes(kMaxScriptBytes),
                 .remedy = "keep data in files of its own"});
  }
  if (kind == JobKind::kBatch && trim(payload.script).empty())
    return fail({.cause = "the script is empty"});
  if (has_nul(cut(payload.script, '\n').first)) {
    return fail({.cause = "this is a compiled program, not a script",
                 .remedy = "submit it with --wrap 'PROGRAM ARGS'"});
  }
  std::size_t bytes = 0;
  for (const std::string& argument : payload.arguments) bytes += argument.size() + 1;
  for (const auto& [name, value] : payload.environment) bytes += name.size() + value.size() + 2;
  bytes += payload.limits.size() * sizeof(os::ResourceLimit);
  if (bytes <= kMaxEnvironmentBytes) return {};
  return fail({.cause = "the arguments and the environment are larger than the limit of " +
                        format_bytes(kMaxEnvironmentBytes)});
}

Json to_json(const resource::NamedAmounts& named) {
  Json::Object counts;
  for (const resource::NamedAmount& one : named) counts.emplace_back(one.name, one.count);
  return counts.empty() ? Json() : Json(counts);
}

Json::Object to_json(const JobSpec& job) {
  Strings mail_on;
  if (job.mail_on.begin) mail_on.emplace_back("begin");
  if (job.mail_on.end) mail_on.emplace_back("end");
  if (job.mail_on.fail) mail_on.emplace_back("fail");
  Strings dependencies;
  for (const Dependency& one : job.dependencies) dependencies.push_back(format_dependency(one));
  const auto seconds = [](Duration length) {
    return std::chrono::ceil<std::chrono::seconds>(length).count();
  };
  std::vector<Json> others;
  for (const Component& part : std::span(job.components).subspan(1))
    others.emplace_back(json_of(part));
  Json::Object json{
      {"name", text_or_null(job.name)},       {"queue", text_or_null(job.queue)},
      {"queues", job.queue_choices},          {"account", text_or_null(job.account)},
      {"comment", text_or_null(job.comment)},
  };
  for (auto& entry : json_of(job.first())) json.push_back(std::move(entry));
  const CheckpointRequest checkpoint = job.checkpoint.value_or(CheckpointRequest{});
  const Json::Object rest{
      {"other_components", others},
      {"licences", to_json(job.licences)},
      {"time_limit_s", job.time_limit ? Json(seconds(*job.time_limit)) : Json()},
      {"warning_signal", job.warning ? Json(signal_name(job.warning->signal)) : Json()},
      {"warning_before_s", job.warning ? Json(seconds(job.warning->before)) : Json()},
      {"begin", time_or_null(job.begin)},
      {"deadline", time_or_null(job.deadline)},
      {"dependencies", dependencies},
      {"needs_one_dependency", job.needs_one_dependency},
      {"held", job.held},
      {"nice", job.nice},
      {"array", job.array.empty() ? Json() : Json(job.array)},
      {"array_limit", job.array_limit},
      {"workdir", text_or_null(job.workdir)},
      {"stdin", text_or_null(job.stdin_path)},
      {"stdout", text_or_null(job.stdout_path)},
      {"stderr", text_or_null(job.stderr_path)},
      {"append", job.append},
      {"mail_to", text_or_null(job.mail_to)},
      {"mail_on", mail_on},
      {"requeue", job.requeue},
      {"booking", text_or_null(job.booking)},
      {"switches", job.switches},
      {"switch_wait_s", job.switch_wait ? Json(seconds(*job.switch_wait)) : Json()},
      {"continuations", job.continuations},
      {"checkpoint", job.checkpoint.has_value()},
      {"checkpoint_every_s", checkpoint.every > 0ms ? Json(seconds(checkpoint.every)) : Json()},
      {"checkpoint_dir", text_or_null(checkpoint.folder)},
      {"outlives_nodes", job.outlives_nodes},
      {"core_dumps", job.core_dumps},
  };
  json.insert(json.end(), rest.begin(), rest.end());
  return json;
}

std::optional<Instant> JobSpec::latest_start() const {
  if (!deadline) return std::nullopt;
  const bool states_limit = !has_default_limit && time_limit > 0ms;
  return *deadline + -least_time.value_or(states_limit ? *time_limit : Duration(1min));
}

}  // namespace muster::model
