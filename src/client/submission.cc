#include "client/submission.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/host_list.h"
#include "dialect/directives.h"
#include "dialect/job_variables.h"
#include "model/container.h"
#include "model/spec_text.h"

namespace muster::client {
namespace {

using dialect::Request;
using model::Dialect;
using model::JobSpec;

std::string absolute(const std::string& directory, const std::string& path) {
  return path.starts_with('/') ? path : path.empty() ? directory : directory + "/" + path;
}

/// So that no % in it is taken for a field.
std::string as_pattern(std::string_view text) {
  std::string pattern(text);
  replace_all(pattern, "%", "%%");
  return pattern;
}

void settle_slurm_files(JobSpec& job) {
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
        lower_case(*path) == "none" ? "/dev/null" : model::replace_fields(*path, for_the_script);
  }
}

/// Turns $NAME and ${NAME} into fields, or into the caller's values.
std::string expand_pbs_variables(std::string_view path, const JobSpec& job,
                                 const dialect::Origin& origin, const Environment& caller) {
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

void settle_pbs_files(Request& request, const dialect::Origin& origin, const Submitter& submitter) {
  JobSpec& job = request.spec;
  const Environment& caller = submitter.environment;
  const auto settle = [&](std::string_view path, char stream) {
    if (contains(cut(path, '/').first, ":")) path = cut(path, ':').second;  // host:path
    std::string pattern =
        path.starts_with("~/")
            ? expand_pbs_variables(fmt::format("$HOME{}", path.substr(1)), job, origin, caller)
            : expand_pbs_variables(path, job, origin, caller);
    pattern = absolute(as_pattern(path.empty() ? origin.directory : submitter.directory), pattern);
    if (pattern.ends_with('/') || path.empty() || submitter.is_directory(pattern)) {
      pattern += fmt::format("{}%x.{}%A", pattern.ends_with('/') ? "" : "/", stream);
    }
    const bool needs_index =
        !job.array.empty() && !contains(pattern, "%a") && pattern != "/dev/null";
    return needs_index ? pattern + "-%a" : pattern;
  };
  job.stdout_path = settle(job.stdout_path, 'o');
  job.stderr_path = settle(job.stderr_path, 'e');
  if (request.join == Request::Join::kStderr) job.stdout_path = job.stderr_path;
  if (request.join != Request::Join::kNeither) job.stderr_path.clear();
}

/// Does what sbatch or qsub does to a job beyond reading its options.
void follow_dialect(Request& request, const Submitter& submitter, const Script& script,
                    model::Payload& payload) {
  const auto& [user, gid, caller, here, umask, host, server, is_directory, limits] = submitter;
  dialect::Origin origin{here, server, user.name, user.uid, gid};
  JobSpec& job = request.spec;
  const bool is_pbs = job.dialect == Dialect::kPbs;
  job.submit_host = host;
  if (!script.path.empty()) job.command = absolute(here, script.path);
  if (job.name.empty())
    job.name = script.path.empty() ? is_pbs ? "STDIN" : "sbatch" : base_name(script.path);
  const bool names_directory = !job.workdir.empty();
  if (is_pbs) {
    if (names_directory) origin.directory = absolute(here, job.workdir);
    const std::string home(caller.contains("HOME") ? value_of(caller, "HOME") : user.home);
    job.workdir = names_directory ? origin.directory : home;
    settle_pbs_files(request, origin, submitter);
  } else {
    settle_slurm_files(job);
  }

  if (job.kind == model::JobKind::kBatch) {
    const bool has_real_shell = is_pbs && user.shell.ends_with("sh");
    payload.script = dialect::with_interpreter(std::move(payload.script), request.shell,
                                               has_real_shell ? user.shell : "/bin/bash");
  }
  payload.environment = request.exports.applied_to(caller);
  payload.logs_in = !request.exports.all;
  payload.umask = request.umask.value_or(umask);
  add_submission_variables(payload.environment, job, origin, caller);
  if (is_pbs && names_directory) payload.environment["PBS_O_INITDIR"] = job.workdir;
  if (is_pbs && request.is_interactive) payload.environment["PBS_ENVIRONMENT"] = "PBS_INTERACTIVE";
}

void fill_in_defaults(JobSpec& job, const Submitter& submitter) {
  job.workdir = absolute(submitter.directory, job.workdir);
  if (job.mail_on.any() && job.mail_to.empty()) job.mail_to = submitter.user.name;
  if (job.stdout_path.empty()) job.stdout_path = default_output(job);
  for (std::string* pattern : {&job.stdout_path, &job.stderr_path}) {
    if (pattern->empty()) continue;
    if (pattern->ends_with('/') || submitter.is_directory(absolute(job.workdir, *pattern)))
      *pattern += (pattern->ends_with('/') ? "" : "/") + default_output(job);
  }
}

}  // namespace

Result<protocol::Submit> build_submission(const Submitter& submitter, Request request,
                                          const Script& script) {
  const bool has_script = request.spec.kind == model::JobKind::kBatch;
  model::Payload payload{has_script ? model::as_runnable_script(script.saved) : "",
                         request.arguments, submitter.environment, submitter.umask};
  payload.group = submitter.gid;
  for (const os::ResourceLimit& limit : submitter.limits) {
    // Many shells allow core dumps unasked, and a thousand ranks' cores can fill a disk.
    const auto& named = request.propagated_limits;
    if (named ? std::ranges::count(*named, limit.resource) != 0 : limit.resource != RLIMIT_CORE)
      payload.limits.push_back(limit);
  }
  if (request.spec.dialect != Dialect::kNative) {
    // An empty script must be refused before it is given an interpreter.
    const auto valid = validate(model::Payload{payload.script}, request.spec.kind);
    if (!valid) return fail(valid.error());
    follow_dialect(request, submitter, script, payload);
  }
  // A job that is submitted from inside another does not take on that one's image.
  model::forget_container(payload.environment);
  override_with(payload.environment, request.container);
  fill_in_defaults(request.spec, submitter);
  return protocol::Submit{.spec = std::move(request.spec), .payload = std::move(payload)};
}

std::string server_of(const protocol::Description& description) {
  return std::string(short_host_name(description.controller));
}

}  // namespace muster::client
