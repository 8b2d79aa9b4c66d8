#include "cli/policy/past.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/gzip_file.h"
#include "client/listing.h"
#include "os/users.h"
#include "schedule/workload.h"

namespace muster::cli {
namespace {

Result<std::string> read_trace_text(const std::string& path) {
  constexpr std::size_t kMostBytes = 512 * kMiB;
  std::string text;
  const Unpacked end = read_unpacked(
      path, [&](std::string_view block) { return text.append(block).size() <= kMostBytes; });
  if (end == Unpacked::kWhole) return text;
  if (end == Unpacked::kUnreadable) return fail(system_error("cannot read " + path));
  if (end == Unpacked::kStopped)
    return fail(
        {"a trace may have up to " + format_bytes(kMostBytes), path, "replay a part of it"});
  return fail({"the gzip data is damaged or cut short", path, "copy the file again"});
}

}  // namespace

Result<Past> read_trace(const std::string& path, std::optional<std::uint32_t> cpus) {
  const auto workload = read_trace_text(path).and_then(
      [&](const std::string& text) { return schedule::parse_workload(text, path); });
  if (!workload) return fail(workload.error());
  if (workload->jobs.empty()) {
    return fail({"there is no job with a length, a time limit and a width", path,
                 "give a trace in the Standard Workload Format"});
  }
  if (!cpus && !workload->cpus)
    return fail({"there is no line '; MaxProcs: N'", path, "give the machine's size with --cpus"});

  Past past{.nodes = {{.name = "pool", .declared = {.cpus = cpus ? cpus : workload->cpus}}},
            .unusable = workload->unusable,
            .is_trace = true};
  // A user is in every group that any of their jobs names.
  std::map<std::uint32_t, schedule::UserInfo> users;
  for (const schedule::TracedJob& job : workload->jobs) {
    schedule::UserInfo& user_info = users[job.user];
    user_info.user = UserId{job.user};
    if (std::ranges::count(user_info.groups, std::to_string(job.group)) == 0)
      user_info.groups.push_back(std::to_string(job.group));
  }
  past.jobs.reserve(workload->jobs.size());
  for (const schedule::TracedJob& job : workload->jobs) {
    past.jobs.push_back({workload->start + job.submitted,
                         job.length,
                         users[job.user],
                         {.queue = std::to_string(job.queue),
                          .account = std::to_string(job.group),
                          .components = {{.tasks = job.cpus}},
                          // Some traces write "no limit" as one that no submission could have.
                          .time_limit = std::min(job.limit, kTenYears)}});
  }
  return past;
}

Result<Past> read_history(client::Client& cluster, Instant since) {
  if (!cluster.exists()) return fail({.cause = "there is no cluster here, and so no history"});
  const auto nodes = cluster.call(protocol::ListNodes{});
  if (!nodes) return fail(nodes.error());
  Past past;
  for (const protocol::NodeView& node : nodes->nodes) {
    past.nodes.push_back(
        {node.name, {node.total.cpus, node.total.memory_mib, node.total.gpus}, node.features});
  }

  std::map<UserId, schedule::UserInfo> users;
  using enum model::JobState;
  const protocol::ListJobs query{.ended_since = since,
                                 .filter = {.states = {kCompleted, kFailed, kCancelled}}};
  const auto listed = client::for_each_job(cluster, query, [&](const protocol::JobView& view) {
    const model::Job& job = view.job;
    const Duration length = elapsed(job.attempt(), since);
    if (length == 0ms) {
      ++past.unusable;
      return;
    }
    const auto [known, is_new] = users.try_emplace(job.user, schedule::UserInfo{job.user});
    if (const auto user = is_new ? os::find_user(number(job.user)) : std::nullopt)
      known->second = {job.user, user->name, groups_of(*user)};
    model::JobSpec asked = job.spec();
    if (std::exchange(asked.has_default_limit, false)) asked.time_limit.reset();
    asked.held = false;
    asked.begin.reset();
    asked.is_singleton = false;
    asked.dependencies.clear();
    asked.booking.clear();
    asked.array_limit.reset();
    asked.mail_on = {};
    asked.continuations = 0;
    asked.checkpoint.reset();
    past.jobs.push_back(
        {job.queued.value_or(job.submitted), length, known->second, std::move(asked)});
  });
  if (!listed) return fail(listed.error());
  if (past.jobs.empty()) return fail({.cause = "no job has run to an end in that time"});
  std::ranges::stable_sort(past.jobs, {}, &controller::PastJob::submitted);
  return past;
}

}  // namespace muster::cli
