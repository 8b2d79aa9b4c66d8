#include "cli/cluster/session.h"

#include <fmt/core.h>

#include <mutex>

#include "os/self.h"
#include "os/users.h"
#include "request/dialect/pbs_options.h"
#include "request/job_text.h"

namespace muster::cli {
namespace {

using store::JobState;

int exit_code_of(const store::JobRecord& job) {
  if (job.finding.cause == verdict::Cause::kNodeFailure) return kUnreachable;
  return job.status && !job.status->ok() ? job.status->shell_code() : 1;
}

}  // namespace

void say(const std::string& note) { fmt::print(stderr, "{}", message_line(note)); }

Result<client::Client> open_cluster() { return client::Client::open(os::own_environment(), say); }

int give_up(const client::Client& cluster, const Error& error) {
  return complain(error, cluster.was_unanswered() ? kUnreachable : kRefused);
}

Result<request::JobName> parse_job_operand(std::string_view text) {
  const bool is_pbs = text.find_first_of(".[") != std::string_view::npos;
  return is_pbs ? request::pbs::parse_job_id(text) : request::parse_job_name(text);
}

Result<client::JobNames> parse_job_names(const Strings& operands) {
  if (operands.empty())
    return fail({.cause = "no job was named", .remedy = "muster jobs lists them"});
  client::JobNames names;
  for (const std::string& operand : operands) {
    for (const std::string_view item : split(operand, ',')) {
      const auto name = parse_job_operand(item);
      if (!name) return fail(name.error());
      names.push_back(*name);
    }
  }
  return names;
}

Result<client::Client> open_cluster_for(const client::JobNames& names) {
  auto cluster = open_cluster();
  if (!cluster || cluster->exists() || names.empty()) return cluster;
  return fail(
      {.cause = "there is no job " + format_job_name(names.front()),
       .remedy = "no cluster is configured, and nothing has been submitted on this machine"});
}

int with_jobs(const Syntax& syntax, const Strings& arguments,
              const std::function<int(client::Client&, const client::JobNames&)>& body) {
  const auto names = parse_options(syntax, arguments).and_then(parse_job_names);
  if (!names) return complain(names.error());
  auto cluster = open_cluster_for(*names);
  return cluster ? body(*cluster, *names) : complain(cluster.error(), kRefused);
}

int await_jobs(client::Client& cluster, const client::JobNames& names) {
  constexpr std::size_t kMostShown = 10;
  std::vector<client::JobView> shown;
  std::size_t failures = 0;
  // One may have been requeued between the two calls.
  for (bool any_is_live = true; std::exchange(any_is_live, false);) {
    shown.clear();
    failures = 0;
    const auto visit = [&](const client::JobView& view) {
      any_is_live = any_is_live || !is_over(view.job.state);
      if (view.job.state != JobState::kCompleted && ++failures <= kMostShown) shown.push_back(view);
    };
    const auto listed = cluster.ask<client::Done>(client::Wait{names}).and_then([&](client::Done) {
      return cluster.for_each_job({.jobs = names}, visit);
    });
    if (!listed) return give_up(cluster, listed.error());
  }
  for (const client::JobView& view : shown) {
    say(fmt::format("{} [{}]", headline(view.job, view.reason),
                    label(best_finding(view.job).cause)));
  }
  if (failures > kMostShown) say(fmt::format("{} more did not complete", failures - kMostShown));
  return shown.empty() ? 0 : exit_code_of(shown.front().job);
}

std::string headline(const store::JobRecord& job, std::string_view reason) {
  const std::string name = format_job_name(job.name);
  const bool is_cancelled = job.state == JobState::kCancelled;
  if (is_cancelled && reason.starts_with("it was "))
    return fmt::format("job {}{}", name, reason.substr(2));
  const char* verb = is_cancelled ? "was " : is_over(job.state) ? "" : "is ";
  return fmt::format("job {} {}{}{}{}", name, verb, label(job.state), reason.empty() ? "" : ": ",
                     reason);
}

const std::string& name_of(store::UserId user) {
  static std::map<store::UserId, std::string> names;
  static std::mutex mutex;  // muster web has threads.
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = names.try_emplace(user);
  if (is_new) entry->second = os::user_name(number(user));
  return entry->second;
}

Strings output_files_of(const store::JobRecord& job) {
  const std::string node = job.seats.empty() ? "%N" : job.seats.front().node;
  return request::output_files(job.request,
                               {job.id, job.name, job.request.name, name_of(job.user), node});
}

}  // namespace muster::cli
