#include "cli/cluster/submission.h"

#include <fmt/core.h>
#include <unistd.h>

#include "os/command.h"
#include "os/files.h"
#include "os/self.h"
#include "os/shims.h"
#include "os/users.h"
#include "request/job_text.h"

namespace muster::cli {
namespace {

constexpr Duration kProbeLimit = 10s;

bool is_directory(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

Result<void> check_output(std::string& pattern, const request::Job& job) {
  if (pattern.empty()) return {};
  const auto absolute = [&](std::string_view part) {
    return part.starts_with('/') ? std::string(part) : fmt::format("{}/{}", job.workdir, part);
  };
  if (pattern.ends_with('/') || is_directory(absolute(pattern))) {
    pattern += (pattern.ends_with('/') ? "" : "/") + default_output(job);
  }
  // Only what lies before the first % can be known now.
  std::string path = absolute(cut(pattern, '%').first);
  if (contains(pattern, "%") || access(path.c_str(), F_OK) != 0) path.resize(path.rfind('/') + 1);
  if (access(path.c_str(), path.ends_with('/') ? W_OK | X_OK : W_OK) == 0) return {};
  const bool is_missing = errno == ENOENT;
  Error error = system_error("the job could not write its output to " + path);
  error.remedy =
      is_missing ? "make that folder first" : "name another file with --output or --error";
  return fail(error);
}

/// Muster's own stand-ins for these commands do not count.
std::optional<std::string> sites_program(const std::string& name) {
  return os::find_program(name, search_path_of(os::without_shims(os::own_environment())));
}

bool says(const Strings& command, std::string_view expected, const client::Location& location) {
  const Environment environment = os::without_shims(os::own_environment());
  const auto path = sites_program(command.front());
  if (!path) return false;

  // A client that is installed and not set up can search for seconds. Once an hour is enough.
  const std::string memo =
      fmt::format("{}/{}.no-{}", location.folder, location.host, command.front());
  const std::string which = fmt::format("{} {}", *path, value_of(environment, "SLURM_CONF"));
  const Instant began = os::now();
  struct stat status {};
  if (stat(memo.c_str(), &status) == 0 &&
      began < Instant{std::chrono::seconds(status.st_mtime) + 1h} &&
      os::read_or_empty(memo) == which) {
    return false;
  }
  const auto result = os::run_command(
      {.arguments = command, .path = *path, .environment = environment}, kProbeLimit);
  if (result && !result->output.empty()) return contains(result->output, expected);
  if (os::now() - began > 500ms && os::make_directories(location.folder, 0700)) {
    static_cast<void>(os::write_file(memo, which));
  }
  return false;
}

}  // namespace

client::Submit submission_of(request::Job request, std::string script, Strings arguments) {
  return {os::random_hex(32),
          std::move(request),
          {std::move(script), std::move(arguments), os::own_environment(), os::own_umask()}};
}

Result<void> settle_on_this_host(request::Job& job) {
  if (!job.workdir.starts_with('/')) {
    const auto here = os::working_directory();
    if (!here) return fail(here.error());
    job.workdir = job.workdir.empty() ? *here : *here + "/" + job.workdir;
  }
  if (access((job.workdir + "/.").c_str(), X_OK) != 0) {
    return fail(system_error("the job could not start in " + job.workdir));
  }
  if (job.mail_on.any() && job.mail_to.empty()) job.mail_to = os::user_name(geteuid());
  if (job.stdout_path.empty()) job.stdout_path = default_output(job);
  return check_output(job.stdout_path, job).and_then([&] {
    return check_output(job.stderr_path, job);
  });
}

Result<void> check_not_a_login_node(const client::Location& location) {
  if (!location.is_personal()) return {};
  const bool is_slurm = says({"scontrol", "ping"}, " UP", location);
  if (!is_slurm && !says({"qstat", "-B"}, "Active", location)) return {};
  const std::string submitter = is_slurm ? "sbatch" : "qsub";
  return fail({.cause = fmt::format("this site runs {}, and with no Muster cluster configured the "
                                    "job would compute on {} itself",
                                    is_slurm ? "Slurm" : "PBS", location.host),
               .remedy = fmt::format("put 'muster run PROGRAM' in a job script and submit that "
                                     "with {}, or add --local to run here even so",
                                     sites_program(submitter).value_or(submitter))});
}

}  // namespace muster::cli
