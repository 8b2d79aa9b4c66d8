#include "model/spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/host_list.h"
#include "base/signals.h"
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

Complaint check_texts(const JobSpec& job) {
  struct Text {
    const char* what;
    const std::string& value;
    std::size_t limit = kMaxLabelBytes;
  };
  for (const auto& [what, value, limit] :
       {Text{"name", job.name}, Text{"queue", job.queue}, Text{"account", job.account},
        Text{"comment", job.comment, kMaxPathBytes}, Text{"mail address", job.mail_to},
        Text{"QOS", job.qos}, Text{"booking", job.booking}, Text{"host name", job.submit_host},
        Text{"script's path", job.command, kMaxPathBytes},
        Text{"working directory", job.workdir, kMaxPathBytes},
        Text{"output file", job.stdout_path, kMaxPathBytes},
        Text{"error file", job.stderr_path, kMaxPathBytes}}) {
    if (value.size() > limit) return fmt::format("the {} is longer than {} bytes", what, limit);
    if (has_nul(value)) return fmt::format("the {} holds a NUL byte", what);
  }
  for (const Strings* list :
       {&job.first().features, &job.first().only_nodes, &job.first().excluded_nodes}) {
    if (list->size() > kMaxListed ||
        std::ranges::any_of(*list, [](const auto& name) { return name.size() > kMaxLabelBytes; })) {
      return fmt::format("a list of nodes or features may have {} names of {} bytes", kMaxListed,
                         kMaxLabelBytes);
    }
  }
  if (job.mail_to.empty()) return {};
  for (const std::string_view address : split(job.mail_to, ',')) {
    if (!is_mail_address(trim(address)) || contains(address, "\n") || contains(address, "\r")) {
      return fmt::format("'{}' is not a mail address", address);
    }
  }
  return {};
}

Complaint check_size(const Component& job) {
  for (const auto& count : {job.nodes, job.tasks, job.tasks_per_node, job.cpus_per_task}) {
    if (count && (*count == 0 || *count > kMaxRanks)) {
      return fmt::format("nodes, tasks and CPUs are counted from 1 to {}", kMaxRanks);
    }
  }
  const std::uint64_t slots = std::uint64_t{job.nodes.value_or(1)} * job.tasks_per_node.value_or(1);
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
  if (job.per_node.memory_mib > kMaxMemoryMib || job.memory_per_cpu_mib > kMaxMemoryMib) {
    return "no node has that much memory";
  }
  if (job.per_node.gpus > UINT32_MAX) return "no node has that many GPUs";
  if (job.per_node.cpus || !job.per_node.named.empty()) {
    return "a job can ask each node only for memory and GPUs";
  }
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
  if (job.components.size() != 1) return fail({.cause = "a job must have exactly one component"});
  for (const Complaint& complaint :
       {check_texts(job), check_size(job.first()), check_timing(job)}) {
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
  if (bytes <= kMaxEnvironmentBytes) return {};
  return fail({.cause = "the arguments and the environment are larger than the limit of " +
                        format_bytes(kMaxEnvironmentBytes)});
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
  const Component& shape = job.first();
  return {
      {"name", text_or_null(job.name)},
      {"queue", text_or_null(job.queue)},
      {"account", text_or_null(job.account)},
      {"comment", text_or_null(job.comment)},
      {"nodes", shape.nodes},
      {"tasks", shape.tasks},
      {"tasks_per_node", shape.tasks_per_node},
      {"cpus_per_task", shape.cpus_per_task},
      {"memory_per_node_mib", shape.per_node.memory_mib},
      {"memory_per_cpu_mib", shape.memory_per_cpu_mib},
      {"gpus_per_node", shape.per_node.gpus},
      {"features", shape.features},
      {"only_nodes", shape.only_nodes},
      {"excluded_nodes", shape.excluded_nodes},
      {"exclusive", shape.exclusive},
      {"time_limit_s", job.time_limit ? Json(seconds(*job.time_limit)) : Json()},
      {"warning_signal", job.warning ? Json(signal_name(job.warning->signal)) : Json()},
      {"warning_before_s", job.warning ? Json(seconds(job.warning->before)) : Json()},
      {"begin", time_or_null(job.begin)},
      {"dependencies", dependencies},
      {"held", job.held},
      {"nice", job.nice},
      {"array", job.array.empty() ? Json() : Json(job.array)},
      {"array_limit", job.array_limit},
      {"workdir", text_or_null(job.workdir)},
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
      {"outlives_nodes", job.outlives_nodes},
      {"core_dumps", job.core_dumps},
  };
}

}  // namespace muster::model
