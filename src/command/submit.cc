#include "command/submit.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/session.h"
#include "dialect/pyxis_options.h"
#include "model/container.h"
#include "model/spec_text.h"
#include "os/command.h"
#include "os/files.h"
#include "os/self.h"
#include "os/shims.h"
#include "os/users.h"

namespace muster::command {
namespace {

constexpr Duration kProbeLimit = 10s;

bool is_directory(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

Result<void> check_output(const std::string& pattern, const std::string& workdir) {
  if (pattern.empty()) return {};
  // Only what lies before the first % can be known now.
  std::string path(cut(pattern, '%').first);
  if (!path.starts_with('/')) path = fmt::format("{}/{}", workdir, path);
  if (contains(pattern, "%") || access(path.c_str(), F_OK) != 0) path.resize(path.rfind('/') + 1);
  // The job makes the folders that are missing.
  while (path.size() > 1 && access(path.c_str(), F_OK) != 0 && errno == ENOENT)
    path.resize(path.rfind('/', path.size() - 2) + 1);
  if (access(path.c_str(), path.ends_with('/') ? W_OK | X_OK : W_OK) == 0) return {};
  Error error = system_error("the job could not write its output to " + path);
  error.remedy = "name another file with --output or --error";
  return fail(error);
}

Result<void> check_access(const model::JobSpec& job) {
  if (access((job.workdir + "/.").c_str(), X_OK) != 0)
    return fail(system_error("the job could not start in " + job.workdir));
  return check_output(job.stdout_path, job.workdir).and_then([&] {
    return check_output(job.stderr_path, job.workdir);
  });
}

/// An image that this host lacks may be on the nodes' own disks, unless it was to be in this
/// directory.
Result<void> check_container(const dialect::Request& request, const client::Script& script) {
  if (auto named = dialect::slurm::check_container(request.container, {}); !named) return named;
  const std::string image(model::image_in(request.container));
  if (image.empty()) return {};
  if (auto found = model::check_image(image); !found) {
    if (os::working_directory().value_or("") == folder_of(image)) return found;
    say(fmt::format("warning: on {}, {}", os::host_name(), found.error().cause));
  }
  const std::string launcher = model::launcher_in(model::as_runnable_script(script.saved));
  if (!launcher.empty() && !request.is_quiet) {
    say(fmt::format("the script uses {}, so it runs on the host, and what it launches runs in {}",
                    launcher, base_name(image)));
  }
  return {};
}

Result<client::Submitter> this_process(client::Client& cluster, const model::JobSpec& job) {
  client::Submitter submitter{.user = {.uid = geteuid(), .name = std::to_string(geteuid())},
                              .gid = getegid(),
                              .environment = os::own_environment(),
                              .umask = os::own_umask(),
                              .host = os::host_name(),
                              .is_directory = is_directory,
                              .limits = os::own_limits()};
  const bool is_native = job.dialect == model::Dialect::kNative;
  // The name service can be slow, and a native job needs it only for an address to mail to.
  if (!is_native || job.mail_on.any())
    submitter.user = os::find_user(geteuid()).value_or(submitter.user);
  if (is_native && job.workdir.starts_with('/')) return submitter;
  const auto here = os::working_directory();
  if (!here) return fail(here.error());
  submitter.directory = *here;
  if (is_native) return submitter;
  return cluster.call(protocol::Describe{}).map([&](const protocol::Description& description) {
    submitter.server = client::server_of(description);
    return submitter;
  });
}

/// Muster's own stand-ins for these commands do not count.
std::optional<std::string> sites_program(const std::string& name) {
  return os::find_program(name, search_path_of(os::without_shims(os::own_environment())));
}

bool says(const Strings& command, std::string_view expected, const config::Location& location) {
  const Environment environment = os::without_shims(os::own_environment());
  const auto path = sites_program(command.front());
  if (!path) return false;

  // A client that is installed and not set up can search for seconds. Once an hour is enough.
  const std::string memo =
      fmt::format("{}/{}.no-{}", location.folder, location.host, command.front());
  const std::string which = fmt::format("{} {}", *path, value_of(environment, "SLURM_CONF"));
  const Instant began = os::now();
  const auto written = os::modified_at(memo);
  if (written && began < *written + 1h && os::read_or_empty(memo) == which) return false;
  const auto result = os::run_command(
      {.arguments = command, .path = *path, .environment = environment}, kProbeLimit);
  if (result && !result->output.empty()) return contains(result->output, expected);
  if (os::now() - began > 500ms && os::make_directories(location.folder, 0700)) {
    static_cast<void>(os::write_file(memo, which));
  }
  return false;
}

Result<protocol::Submit> checked_submission(client::Client& cluster,
                                            const dialect::Request& request,
                                            const client::Script& script, bool is_local) {
  return (is_local ? Result<void>() : check_not_a_login_node(cluster.location()))
      .and_then([&] { return check_container(request, script); })
      .and_then([&] { return this_process(cluster, request.spec); })
      .and_then([&](const client::Submitter& submitter) {
        return client::build_submission(submitter, request, script);
      })
      .and_then([](protocol::Submit submission) {
        return check_access(submission.spec).map([&] { return std::move(submission); });
      });
}

}  // namespace
Result<void> check_not_a_login_node(const config::Location& location) {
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

std::string read_stdin(std::size_t most) {
  std::string bytes;
  // Whoever started us may have left it non-blocking, and a pause is not its end.
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  while (bytes.size() <= most) {
    const os::ReadStatus status = os::read_some(STDIN_FILENO, bytes);
    if (status == os::ReadStatus::kEnd) break;
    if (status == os::ReadStatus::kWouldBlock) poll(&input, 1, -1);
  }
  return bytes;
}

Result<client::Script> read_script(const std::string& path) {
  const bool is_stdin = path.empty() || path == "-" || path == "/dev/stdin";
  if (!is_stdin) {
    return os::read_file(path, model::kMaxScriptBytes).map([&](std::string saved) {
      return client::Script{path, path, std::move(saved)};
    });
  }
  return client::Script{.name = "stdin", .saved = read_stdin(model::kMaxScriptBytes)};
}

Result<protocol::Submitted> submit_request(client::Client& cluster, const dialect::Request& request,
                                           const client::Script& script,
                                           const SubmitOptions& options) {
  auto submission = checked_submission(cluster, request, script, options.is_local);
  if (!submission) return fail(submission.error());
  submission->token = options.token.value_or(os::random_hex(32));
  override_with(submission->payload.environment, options.variables);
  return cluster.call(std::move(*submission));
}

Result<protocol::ExpectedStart> test_request(client::Client& cluster,
                                             const dialect::Request& request,
                                             const client::Script& script) {
  const auto submission = checked_submission(cluster, request, script, /*is_local=*/false);
  if (!submission) return fail(submission.error());
  return cluster.call(protocol::TestSubmit{submission->spec, submission->payload.script});
}

}  // namespace muster::command
