#include "command/session.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "dialect/pbs_options.h"
#include "model/spec_text.h"
#include "os/self.h"

namespace muster::command {
namespace {

using model::JobState;

int exit_code_of(const model::Job& job) {
  if (observed_verdict(job).cause == model::Cause::kNodeFailure) return kUnreachable;
  const auto& status = job.attempt().status;
  return status && !status->ok() ? status->shell_code() : 1;
}

}  // namespace

void say(const std::string& note) { fmt::print(stderr, "{}", message_line(note)); }

Result<client::Client> open_cluster() { return client::Client::open(os::own_environment(), say); }

int give_up(const client::Client& cluster, const Error& error) {
  return complain(error, cluster.was_unanswered() ? kUnreachable : kRefused);
}

bool sleep_while_stdout_is_read(Duration pause) {
  pollfd output{.fd = STDOUT_FILENO};  // With no events asked for, only its end is reported.
  return poll(&output, 1, static_cast<int>(pause / 1ms)) <= 0;
}

Result<model::JobName> parse_job_operand(std::string_view text) {
  const bool is_pbs = text.find_first_of(".[") != std::string_view::npos;
  return is_pbs ? dialect::pbs::parse_job_id(text) : model::parse_job_name(text);
}

Result<model::JobNames> parse_job_names(const Strings& operands) {
  if (operands.empty())
    return fail({.cause = "no job was named", .remedy = "muster jobs lists them"});
  model::JobNames names;
  for (const std::string& operand : operands) {
    for (const std::string_view item : split(operand, ',')) {
      const auto name = parse_job_operand(item);
      if (!name) return fail(name.error());
      names.push_back(*name);
    }
  }
  return names;
}

Result<client::Client> open_cluster_for(const model::JobNames& names) {
  auto cluster = open_cluster();
  if (!cluster || cluster->exists() || names.empty()) return cluster;
  return fail(
      {.cause = "there is no job " + format_job_name(names.front()),
       .remedy = "no cluster is configured, and nothing has been submitted on this machine"});
}

int with_jobs(const Syntax& syntax, const Strings& arguments,
              const std::function<int(client::Client&, const model::JobNames&)>& body) {
  const auto names = parse_options(syntax, arguments).and_then(parse_job_names);
  if (!names) return complain(names.error());
  auto cluster = open_cluster_for(*names);
  return cluster ? body(*cluster, *names) : complain(cluster.error(), kRefused);
}

int await_jobs(client::Client& cluster, const model::JobNames& names) {
  constexpr std::size_t kMostShown = 10;
  std::vector<protocol::JobView> shown;
  std::size_t failures = 0;
  // One may have been requeued between the two calls.
  for (bool any_is_live = true; std::exchange(any_is_live, false);) {
    shown.clear();
    failures = 0;
    const auto visit = [&](const protocol::JobView& view) {
      any_is_live = any_is_live || !is_over(view.job.state);
      if (view.job.state != JobState::kCompleted && ++failures <= kMostShown) shown.push_back(view);
    };
    const auto listed = cluster.call(protocol::Wait{names}).and_then([&](protocol::Done) {
      return client::for_each_job(cluster, {.jobs = names, .without_lists = true}, visit);
    });
    if (!listed) return give_up(cluster, listed.error());
  }
  for (const protocol::JobView& view : shown) {
    say(fmt::format("{} [{}]", client::headline(view.job, view.reason),
                    label(best_verdict(view.job).cause)));
  }
  if (failures > kMostShown) say(fmt::format("{} more did not complete", failures - kMostShown));
  return shown.empty() ? 0 : exit_code_of(shown.front().job);
}

}  // namespace muster::command
