// What sacct --json says of a job.
#include <algorithm>

#include "base/host_list.h"
#include "command/session.h"
#include "slurm/json.h"
#include "slurm/sacct_fields.h"

namespace muster::slurm {
namespace {

Json tres_item(std::string_view type, std::string_view name, int id, std::uint64_t count) {
  return nested({{"type", type}, {"name", name}, {"id", id}, {"count", count}});
}

/// The ids are those that every Slurm gives, and the first that it gives to a site's own resource.
Json tres_json(const Size& size) {
  Json::Array items{tres_item("cpu", "", 1, size.cpus)};
  if (size.memory_mib != 0) items.push_back(tres_item("mem", "", 2, size.memory_mib));
  items.push_back(tres_item("node", "", 4, size.nodes));
  if (size.gpus != 0) items.push_back(tres_item("gres", "gpu", 1001, size.gpus));
  return items;
}

/// Slurm files what a step has used under "requested", in milliseconds and bytes.
Json::Array used_json(std::optional<Duration> cpu_time, std::uint64_t memory,
                      std::optional<std::uint64_t> read) {
  Json::Array items;
  items.push_back(tres_item("mem", "", 2, memory));
  if (read) items.push_back(tres_item("fs", "disk", 6, *read));
  if (cpu_time)
    items.push_back(tres_item("cpu", "", 1, static_cast<std::uint64_t>(*cpu_time / 1ms)));
  return items;
}

Json cpu_time_json(Duration used) {
  return nested({{"seconds", used / 1s}, {"microseconds", used % 1s / 1us}});
}

Json state_json(const SacctRow& row) { return list_of_one(cut(state_text(row), ' ').first); }

Json step_json(const SacctRow& row) {
  const model::Step& step = *row.step;
  const model::Usage& used = usage_in(row);
  const model::StepUsage::Extremes& most = step.usage.extremes;
  const auto if_measured = [&](const Json::Array& items) {
    return step.usage.ranks != 0 ? items : Json::Array{};
  };
  const bool has_disk = has_disk_usage(row);
  const auto read = [&](std::uint64_t bytes) {
    return has_disk ? std::optional(bytes) : std::nullopt;
  };
  const auto written = [&](std::uint64_t bytes) {
    return Json::Array(has_disk ? 1 : 0, tres_item("fs", "disk", 6, bytes));
  };
  return nested({
      {"step/id", fmt::format("{}.{}", number(row.listed->raw_id()), row.step_name())},
      {"step/name", step.name},
      {"state", state_json(row)},
      {"exit_code", exit_json(status_in(row))},
      {"nodes/count", step.node_count},
      {"nodes/range", step.nodes},
      {"nodes/list", expand_hosts(step.nodes).value_or(Strings{})},
      {"tasks/count", step.tasks},
      {"time/start", optional_number(unix_time(start_in(row)))},
      {"time/end", optional_number(unix_time(end_in(row)))},
      {"time/elapsed", elapsed_in(row) / 1s},
      {"time/total", cpu_time_json(used.cpu_time)},
      {"time/user", cpu_time_json(user_time(used))},
      {"time/system", cpu_time_json(used.system_time)},
      {"tres/allocated", tres_json({step.node_count, step.tasks, step.resources.cpus,
                                    step.resources.memory_mib, step.resources.gpus})},
      {"tres/requested/max",
       if_measured(used_json({}, most.most_memory.value, read(most.most_read.value)))},
      {"tres/requested/total",
       if_measured(used_json(used.cpu_time, used.peak_memory_bytes, read(used.read_bytes)))},
      {"tres/consumed/max", written(most.most_written.value)},
      {"tres/consumed/total", written(used.written_bytes)},
  });
}

}  // namespace

Json sacct_json(const SacctRow& row, const std::vector<SacctRow>& steps) {
  const protocol::JobView& view = *row.listed->view;
  const model::Job& job = view.job;
  const model::JobSpec& spec = job.spec();
  const model::Attempt& attempt = row.attempt();
  const bool has_nodes = !attempt.allocation.empty();
  const bool is_folded = !row.listed->indices.empty();
  const Size asked = size_of(spec, model::kNoAttempt);
  Size given = size_in(row);
  given.memory_mib = resources_of(attempt).memory_mib;
  const Strings files = client::output_files_of(job);
  Json::Array listed_steps;
  for (const SacctRow& step : steps) listed_steps.push_back(step_json(step));
  return nested({
      {"job_id", number(row.listed->raw_id())},
      {"array/job_id", job.name.index ? number(job.name.id) : 0},
      {"array/task_id", optional_number(is_folded ? std::nullopt : job.name.index)},
      {"array/task", is_folded ? row.listed->index() : ""},
      {"array/limits/max/running/tasks", spec.array_limit.value_or(0)},
      {"name", spec.name},
      {"comment/job", spec.comment},
      {"comment/system", view.reason},
      {"cluster", row.cluster},
      {"partition", spec.queue},
      {"account", account_of(view)},
      {"qos", qos_of(spec)},
      {"reservation/name", spec.booking},
      {"user", client::name_of(job.user)},
      {"group", group_of(job.user).name},

      {"state/current", state_json(row)},
      {"state/reason", job.state == model::JobState::kPending ? reason_of(view) : "None"},
      {"hold", job.is_held()},
      {"priority", optional_number(priority_of(view))},
      {"restart_cnt", job.restarts},
      {"exit_code", exit_json(status_in(row))},
      {"derived_exit_code", exit_json({.code = highest_step_code(attempt)})},

      {"time/submission", unix_time(job.submitted)},
      {"time/eligible", unix_time(eligible_from(job))},
      {"time/start", unix_time(start_in(row))},
      {"time/end", unix_time(end_in(row))},
      {"time/elapsed", elapsed_in(row) / 1s},
      {"time/suspended", suspended_in(row) / 1s},
      {"time/limit", minutes_or_infinite(job.time_limit())},
      {"time/total", cpu_time_json(attempt.usage.cpu_time)},
      {"time/user", cpu_time_json(user_time(attempt.usage))},
      {"time/system", cpu_time_json(attempt.usage.system_time)},

      {"required/CPUs", asked.cpus},
      {"required/memory_per_node", optional_number(spec.first().per_node.memory_mib)},
      {"required/memory_per_cpu", optional_number(spec.first().memory_per_cpu_mib)},
      {"constraints", join(spec.first().features, "&")},
      {"licenses", resource::format_amounts(spec.licences)},
      {"tres/requested", tres_json(asked)},
      {"tres/allocated", has_nodes ? tres_json(given) : Json::Array{}},
      {"allocation_nodes", attempt.allocation.size()},
      {"nodes", or_else(fold_hosts(nodes_of(attempt)), "None assigned")},
      {"working_directory", spec.workdir},
      {"stdout_expanded", files.front()},
      {"stderr_expanded", files.back()},
      {"steps", listed_steps},
  });
}

}  // namespace muster::slurm
