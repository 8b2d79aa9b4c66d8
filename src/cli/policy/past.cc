#include "cli/policy/past.h"

#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <map>
#include <memory>

#include "os/users.h"
#include "request/workload.h"

namespace muster::cli {
namespace {

/// Some traces write "no limit" as a huge one, which a submission could not have.
constexpr Duration kLongestLimit = 3650 * 24h;

Result<std::string> read_unpacked(const std::string& path) {
  constexpr std::size_t kMostBytes = 512 * kMiB;
  constexpr unsigned kAtATime = 256 * kKiB;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(
      path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"), &gzclose);
  if (!file) return fail(system_error("cannot read " + path));
  std::string text;
  std::string block(kAtATime, '\0');
  for (int size = 0; (size = gzread(file.get(), block.data(), kAtATime)) > 0;) {
    text.append(block, 0, static_cast<std::size_t>(size));
    if (text.size() > kMostBytes)
      return fail(
          {"a trace may have up to " + format_bytes(kMostBytes), path, "replay a part of it"});
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) return fail(system_error("cannot read " + path));
  if (status != Z_OK)
    return fail({"the gzip data is damaged or cut short", path, "copy the file again"});
  return text;
}

}  // namespace

Result<Past> read_trace(const std::string& path, std::optional<std::uint32_t> cpus) {
  const auto workload = read_unpacked(path).and_then(
      [&](const std::string& text) { return request::parse_workload(text, path); });
  if (!workload) return fail(workload.error());
  if (workload->jobs.empty()) {
    return fail({"there is no job with a length, a time limit and a width", path,
                 "give a trace in the Standard Workload Format"});
  }
  if (!cpus && !workload->cpus)
    return fail({"there is no line '; MaxProcs: N'", path, "give the machine's size with --cpus"});

  Past past{.nodes = {{.name = "pool", .cpus = cpus ? cpus : workload->cpus}},
            .unusable = workload->unusable,
            .is_trace = true};
  // A user is in every group that any of their jobs names.
  std::map<std::uint32_t, schedule::Person> people;
  for (const request::TracedJob& job : workload->jobs) {
    schedule::Person& person = people[job.user];
    person.user = UserId{job.user};
    if (std::ranges::count(person.groups, std::to_string(job.group)) == 0)
      person.groups.push_back(std::to_string(job.group));
  }
  past.jobs.reserve(workload->jobs.size());
  for (const request::TracedJob& job : workload->jobs) {
    past.jobs.push_back({workload->start + job.submitted,
                         job.length,
                         people[job.user],
                         {.queue = std::to_string(job.queue),
                          .account = std::to_string(job.group),
                          .tasks = job.cpus,
                          .time_limit = std::min(job.limit, kLongestLimit)}});
  }
  return past;
}

Result<Past> read_history(client::Client& cluster, Instant since) {
  if (!cluster.exists()) return fail({.cause = "there is no cluster here, and so no history"});
  const auto nodes = cluster.ask<client::NodeList>(client::ListNodes{});
  if (!nodes) return fail(nodes.error());
  Past past;
  for (const client::NodeView& node : nodes->nodes) {
    past.nodes.push_back(
        {node.name, node.total.cpus, node.total.memory_mib, node.total.gpus, node.features});
  }

  std::map<UserId, schedule::Person> people;
  const auto listed = cluster.for_each_job({.ended_since = since}, [&](client::JobView& view) {
    store::JobRecord& job = view.job;
    const Duration length = elapsed(job, since);
    if (length == 0ms) {
      ++past.unusable;
      return;
    }
    const auto [known, is_new] = people.try_emplace(job.user, schedule::Person{job.user});
    if (const auto user = is_new ? os::find_user(number(job.user)) : std::nullopt)
      known->second = {job.user, user->name, groups_of(*user)};
    request::Job& asked = job.request;
    if (job.uncut_limit) asked.time_limit = job.uncut_limit;
    if (job.has_default_limit) asked.time_limit.reset();
    asked.dependencies.clear();
    asked.booking.clear();
    asked.array_limit.reset();
    asked.mail_on = {};
    asked.continuations = 0;
    past.jobs.push_back(
        {job.queued.value_or(job.submitted), length, known->second, std::move(asked)});
  });
  if (!listed) return fail(listed.error());
  if (past.jobs.empty()) return fail({.cause = "no job has run to an end in that time"});
  std::ranges::stable_sort(past.jobs, {}, &controller::PastJob::submitted);
  return past;
}

}  // namespace muster::cli
