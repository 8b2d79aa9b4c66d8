#include "slurm/json.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "command/session.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using Members = std::vector<std::pair<std::string_view, Json>>;

Json object_of(const Members& members) {
  std::vector<std::pair<std::string_view, Members>> groups;
  for (const auto& [path, value] : members) {
    const auto [key, rest] = cut(path, '/');
    auto group = std::ranges::find(groups, key, &decltype(groups)::value_type::first);
    if (group == groups.end()) group = groups.insert(group, {key, {}});
    group->second.emplace_back(rest, value);
  }
  Json::Object object;
  for (const auto& [key, inner] : groups)
    object.emplace_back(key, inner.front().first.empty() ? inner.front().second : object_of(inner));
  return object;
}

/// Without its last newline, and moved right by so many spaces after its first line.
std::string indented(const Json& json, std::size_t spaces) {
  std::string text;
  const std::string lines = json.text();
  for (const char c : trim(lines)) text.append(1, c).append(c == '\n' ? spaces : 0, ' ');
  return text;
}

Json moment_json(std::optional<Instant> moment) { return optional_number(unix_time(moment)); }

Json allocation_json(const model::Attempt& attempt) {
  Json::Array nodes;
  for (const model::NodeAllocation& part : attempt.allocation) {
    nodes.push_back(nested({{"index", nodes.size()},
                            {"name", part.node},
                            {"cpus/count", part.resources.cpus},
                            {"memory/allocated", part.resources.memory_mib}}));
  }
  if (nodes.empty()) return Json::Object{};
  return nested({{"nodes/count", nodes.size()},
                 {"nodes/list", fold_hosts(nodes_of(attempt))},
                 {"nodes/allocation", nodes},
                 {"cpus", resources_of(attempt).cpus}});
}

Strings gres_details(const model::Attempt& attempt) {
  Strings details;
  for (const model::NodeAllocation& part : attempt.allocation)
    details.push_back(gres_text(part.resources));
  return std::ranges::all_of(details, &std::string::empty) ? Strings{} : details;
}

/// Slurm has COMPLETING as a flag, after the state in which the job is ending.
Strings states_of(const model::Job& job) {
  const std::string name(state_of(job).name);
  if (job.state != model::JobState::kEnding) return {name};
  using enum model::StopReason;
  const model::Attempt& attempt = job.attempt();
  model::Job ended = job;
  ended.verdict = attempt.verdict;
  ended.state = attempt.stop == kCancelled                     ? model::JobState::kCancelled
                : attempt.stop != kFinished                    ? model::JobState::kPending
                : attempt.verdict.cause == model::Cause::kNone ? model::JobState::kCompleted
                                                               : model::JobState::kFailed;
  return {std::string(state_of(ended).name), name};
}

}  // namespace

void add_json_flags(dialect::Flags& flags, bool& is_wanted) {
  const auto choose = [&is_wanted](std::string_view version) -> Result<void> {
    is_wanted = true;
    if (version.empty() || version == "latest" ||
        (version.starts_with("v0.0.4") && version.size() == 7))
      return {};
    return fail({.cause = fmt::format("there is no data parser '{}'", version),
                 .remedy = "use --json, which has the shape of v0.0.43"});
  };
  flags.insert(flags.end(), {{"json[=]", choose}, {"yaml[=]", dialect::refuse("use --json")}});
}

Json nested(std::initializer_list<std::pair<std::string_view, Json>> members) {
  return object_of(members);
}

Json optional_number(std::optional<std::int64_t> number) {
  return nested({{"set", number.has_value()}, {"infinite", false}, {"number", number.value_or(0)}});
}

Json minutes_or_infinite(std::optional<Duration> limit) {
  if (limit) return optional_number(std::chrono::ceil<std::chrono::minutes>(*limit).count());
  return nested({{"set", false}, {"infinite", true}, {"number", 0}});
}

std::int64_t unix_time(std::optional<Instant> moment) {
  return moment && *moment < kNever ? moment->since_epoch / 1s : 0;
}

Json list_of_one(std::string_view word) { return Strings{std::string(word)}; }

Json exit_json(ExitStatus status) {
  const bool was_killed = status.signal != 0;
  const auto only_if = [](bool is_set, int number) {
    return optional_number(is_set ? std::optional(number) : std::nullopt);
  };
  const std::string name = was_killed ? signal_name(status.signal) : "";
  return nested({{"status", list_of_one(was_killed    ? "SIGNALED"
                                        : status.ok() ? "SUCCESS"
                                                      : "ERROR")},
                 {"return_code", only_if(!was_killed, status.code)},
                 {"signal/id", only_if(was_killed, status.signal)},
                 {"signal/name", name.substr(name.starts_with("SIG") ? 3 : 0)}});
}

void JsonListing::add(const Json& item) {
  items_.append(items_.empty() ? "\n    " : ",\n    ").append(indented(item, 4));
}

void JsonListing::print(std::string_view key, const Connection& connection) const {
  const Json meta = nested({{"plugin/name", "Muster " MUSTER_VERSION},
                            {"plugin/data_parser", "data_parser/v0.0.43"},
                            {"slurm/cluster", connection.name}});
  fmt::print("{{\n  \"{}\": [{}{}],\n  \"meta\": {},\n  \"errors\": [],\n  \"warnings\": []\n}}\n",
             key, items_, items_.empty() ? "" : "\n  ", indented(meta, 2));
}

Json queue_json(const Listed& listed, std::string_view cluster, std::optional<Instant> start) {
  const model::Job& job = listed.view->job;
  const model::JobSpec& spec = job.spec();
  const model::Component& asked = spec.first();
  const model::Attempt& attempt = job.attempt();
  const Size size = size_of(job);
  const Strings files = client::output_files_of(job);
  const bool is_folded = !listed.indices.empty();
  return nested({
      {"job_id", number(listed.raw_id())},
      {"array_job_id", optional_number(job.name.index ? number(job.name.id) : 0)},
      {"array_task_id", optional_number(is_folded ? std::nullopt : job.name.index)},
      {"array_task_string", is_folded ? listed.index() : ""},
      {"array_max_tasks", optional_number(spec.array_limit.value_or(0))},
      {"name", spec.name},
      {"comment", spec.comment},
      {"cluster", cluster},
      {"partition", partitions_text(job)},
      {"account", account_of(*listed.view)},
      {"qos", qos_of(spec)},
      {"resv_name", spec.booking},
      {"user_id", number(job.user)},
      {"user_name", client::name_of(job.user)},
      {"group_id", group_of(job.user).id},
      {"group_name", group_of(job.user).name},

      {"job_state", states_of(job)},
      {"state_reason", reason_of(*listed.view)},
      {"state_description", listed.view->reason},
      {"hold", job.is_held()},
      {"priority", optional_number(priority_of(*listed.view))},
      {"nice", spec.nice},
      {"dependency", job.unmet.empty() ? "" : dependencies_text(job)},
      {"requeue", spec.requeue},
      {"restart_cnt", job.restarts},
      {"exit_code", exit_json(attempt.status.value_or(ExitStatus{}))},

      {"submit_time", moment_json(job.submitted)},
      {"eligible_time", moment_json(eligible_from(job))},
      {"start_time", moment_json(start)},
      {"end_time", moment_json(end_of(job))},
      {"deadline", moment_json(spec.deadline)},
      {"suspend_time",
       moment_json(job.state == model::JobState::kSuspended ? attempt.pacing.since : Instant{})},
      {"time_limit", minutes_or_infinite(job.time_limit())},

      {"node_count", optional_number(size.nodes)},
      {"cpus", optional_number(size.cpus)},
      {"tasks", optional_number(size.tasks)},
      {"cpus_per_task", optional_number(asked.cpus_per_task.value_or(1))},
      {"tasks_per_node", optional_number(asked.tasks_per_node.value_or(0))},
      {"memory_per_node", optional_number(asked.per_node.memory_mib)},
      {"memory_per_cpu", optional_number(asked.memory_per_cpu_mib)},
      {"minimum_tmp_disk_per_node", optional_number(asked.per_node.tmp_mib.value_or(0))},
      {"tres_per_node", gres_text(asked.per_node.or_else({}), "gres/")},
      {"tres_req_str", resources_text(size_of(spec, model::kNoAttempt))},
      {"tres_alloc_str", attempt.allocation.empty() ? "" : resources_text(size)},
      {"licenses", resource::format_amounts(spec.licences)},
      {"features", join(asked.features, "&")},
      {"required_nodes", named_nodes_text(asked)},
      {"excluded_nodes", fold_hosts(asked.excluded_nodes)},
      {"nodes", fold_hosts(nodes_of(attempt))},
      {"job_resources", allocation_json(attempt)},
      {"gres_detail", gres_details(attempt)},

      {"batch_flag", is_batch(job)},
      {"batch_host", attempt.allocation.empty() ? "" : attempt.allocation.front().node},
      {"allocating_node", spec.submit_host},
      {"command", spec.command},
      {"current_working_directory", spec.workdir},
      {"standard_output", files.front()},
      {"standard_error", files.back()},
      {"stdout_expanded", files.front()},
      {"stderr_expanded", files.back()},
  });
}

}  // namespace muster::slurm
