#include "cli/cluster/ordering.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/host_list.h"
#include "cli/cluster/submission.h"
#include "os/files.h"
#include "os/self.h"
#include "os/users.h"
#include "request/dialect/directives.h"
#include "request/dialect/job_variables.h"
#include "request/dialect/step.h"
#include "request/job_text.h"

namespace muster::cli {
namespace {

using request::Dialect;
using request::Job;
using request::Order;

std::string absolute(const std::string& directory, const std::string& path) {
  return path.starts_with('/') ? path : path.empty() ? directory : directory + "/" + path;
}

/// So that no % in it is taken for a field.
std::string as_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) pattern += c == '%' ? "%%" : std::string(1, c);
  return pattern;
}

void settle_slurm_files(Job& job) {
  const auto for_the_script = [&](char letter) -> std::optional<std::string> {
    if (letter == 'J') return "%j";
    if (letter == 't' || letter == 'n') return "0";
    if (letter == 's') return "batch";
    if (letter == 'a' && job.array.empty()) return "4294967294";
    return std::nullopt;
  };
  if (job.stdout_path.empty())
    job.stdout_path = job.array.empty() ? "slurm-%j.out" : "slurm-%A_%a.out";
  for (std::string* path : {&job.stdout_path, &job.stderr_path}) {
    *path =
        lower_case(*path) == "none" ? "/dev/null" : request::replace_fields(*path, for_the_script);
  }
}

/// Turns $NAME and ${NAME} into fields, or into the caller's values.
std::string expand_pbs_variables(std::string_view path, const Job& job,
                                 const request::Origin& origin, const Environment& caller) {
  const Environment fields{
      {"PBS_JOBID", (job.array.empty() ? "%j." : "%A[%a].") + as_pattern(origin.server)},
      {"PBS_JOBNAME", "%x"},
      {"PBS_ARRAYID", "%a"},
      {"PBS_ARRAY_INDEX", "%a"},
      {"PBS_O_WORKDIR", as_pattern(origin.directory)}};
  constexpr std::string_view kProIndex = "^array_index^";
  std::string pattern;
  while (!path.empty()) {
    const bool is_braced = path.starts_with("${") && contains(path, "}");
    const auto* end = std::find_if(path.begin() + 1, path.end(), [](unsigned char c) {
      return std::isalnum(c) == 0 && c != '_';
    });
    const std::string_view name =
        is_braced ? cut(path.substr(2), '}').first : std::string_view(path.begin() + 1, end);
    if (path.starts_with(kProIndex)) {
      pattern += "%a";
      path.remove_prefix(kProIndex.size());
    } else if (path.starts_with('$') && (fields.contains(name) || caller.contains(name))) {
      pattern +=
          fields.contains(name) ? value_of(fields, name) : as_pattern(value_of(caller, name));
      path.remove_prefix(name.size() + (is_braced ? 3 : 1));
    } else {
      pattern += as_pattern(path.substr(0, 1));
      path.remove_prefix(1);
    }
  }
  return pattern;
}

void settle_pbs_files(Order& order, const request::Origin& origin, const std::string& here,
                      const Environment& caller) {
  Job& job = order.job;
  const auto settle = [&](std::string_view path, char stream) {
    if (contains(cut(path, '/').first, ":")) path = cut(path, ':').second;  // host:path
    std::string pattern =
        path.starts_with("~/")
            ? expand_pbs_variables(fmt::format("$HOME{}", path.substr(1)), job, origin, caller)
            : expand_pbs_variables(path, job, origin, caller);
    pattern = absolute(as_pattern(path.empty() ? origin.directory : here), pattern);
    if (pattern.ends_with('/') || path.empty() || access((pattern + "/.").c_str(), F_OK) == 0) {
      pattern += fmt::format("{}%x.{}%A", pattern.ends_with('/') ? "" : "/", stream);
    }
    const bool needs_index =
        !job.array.empty() && !contains(pattern, "%a") && pattern != "/dev/null";
    return needs_index ? pattern + "-%a" : pattern;
  };
  job.stdout_path = settle(job.stdout_path, 'o');
  job.stderr_path = settle(job.stderr_path, 'e');
  if (order.join == Order::Join::kStderr) job.stdout_path = job.stderr_path;
  if (order.join != Order::Join::kNeither) job.stderr_path.clear();
}

Result<void> wait_for_namesakes(client::Client& cluster, Job& job) {
  return cluster.for_each_job({.user = store::UserId{geteuid()}}, [&](const client::JobView& view) {
    const request::Dependency other{request::Dependency::Kind::kEnded, {view.job.name.id}};
    const bool is_new = job.dependencies.empty() || job.dependencies.back() != other;
    if (view.job.request.name == job.name && is_new) job.dependencies.push_back(other);
  });
}

Result<client::Submit> make_submission(client::Client& cluster, Order order, const Script& script) {
  if (order.job.dialect == Dialect::kNative) {
    return submission_of(order.job, request::as_runnable_script(script.saved), order.arguments);
  }
  const Environment caller = os::own_environment();
  const auto here = os::working_directory();
  if (!here) return fail(here.error());
  const auto described = cluster.ask<client::Description>(client::Describe{});
  if (!described) return fail(described.error());
  const os::User user = os::find_user(geteuid()).value_or(os::User{});
  request::Origin origin{*here, server_of(*described), user.name, geteuid(), getegid()};

  Job& job = order.job;
  const bool is_pbs = job.dialect == Dialect::kPbs;
  job.submit_host = os::host_name();
  if (!script.path.empty()) job.command = absolute(*here, script.path);
  if (job.name.empty())
    job.name = script.path.empty() ? is_pbs ? "STDIN" : "sbatch" : base_name(script.path);
  if (order.is_singleton) {
    if (const auto listed = wait_for_namesakes(cluster, job); !listed) return fail(listed.error());
  }
  const bool names_directory = !job.workdir.empty();
  if (is_pbs) {
    if (names_directory) origin.directory = absolute(*here, job.workdir);
    const std::string home(caller.contains("HOME") ? value_of(caller, "HOME") : user.home);
    job.workdir = names_directory ? origin.directory : home;
    settle_pbs_files(order, origin, *here, caller);
  } else {
    settle_slurm_files(job);
  }

  std::string text = request::as_runnable_script(script.saved);
  if (const auto valid = validate(request::Payload{text}); !valid) return fail(valid.error());
  const bool has_real_shell = is_pbs && user.shell.ends_with("sh");
  client::Submit submission =
      submission_of(job,
                    request::with_interpreter(std::move(text), order.shell,
                                              has_real_shell ? user.shell : "/bin/bash"),
                    order.arguments);
  request::Payload& payload = submission.payload;
  payload.environment = order.exports.applied_to(caller);
  payload.logs_in = !order.exports.all;
  payload.umask = order.umask.value_or(payload.umask);
  add_submission_variables(payload.environment, job, origin, caller);
  if (is_pbs && names_directory) payload.environment["PBS_O_INITDIR"] = job.workdir;
  if (is_pbs && order.is_interactive) payload.environment["PBS_ENVIRONMENT"] = "PBS_INTERACTIVE";
  return submission;
}

}  // namespace

Result<Script> read_script(const std::string& path) {
  const bool is_stdin = path.empty() || path == "-" || path == "/dev/stdin";
  if (!is_stdin) {
    return os::read_file(path, request::kMaxScriptBytes).map([&](std::string saved) {
      return Script{path, path, std::move(saved)};
    });
  }
  Script script{.name = "stdin"};
  while (script.saved.size() <= request::kMaxScriptBytes &&
         os::read_some(STDIN_FILENO, script.saved) == os::ReadStatus::kData) {
  }
  return script;
}

Result<client::Submitted> place_order(client::Client& cluster, const Order& order,
                                      const Script& script, const Placing& placing) {
  return (placing.is_local ? Result<void>() : check_not_a_login_node(cluster.location()))
      .and_then([&] { return make_submission(cluster, order, script); })
      .and_then([&](client::Submit submission) {
        if (placing.token) submission.token = *placing.token;
        return settle_on_this_host(submission.request).and_then([&] {
          return cluster.ask<client::Submitted>(std::move(submission));
        });
      });
}

std::string server_of(const client::Description& description) {
  return std::string(short_host_name(description.controller));
}

}  // namespace muster::cli
