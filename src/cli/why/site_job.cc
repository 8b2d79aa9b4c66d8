#include "cli/why/site_job.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "os/command.h"
#include "os/files.h"
#include "os/self.h"
#include "os/shims.h"

namespace muster::cli {
namespace {

constexpr Duration kPatience = 15s;
constexpr std::string_view kDigits = "0123456789";

/// Whether `name` is like slurm-12.out, solver_12.err.gz, job.o12 or 12.head.OU, for the id 12.
bool is_log_of(std::string_view name, std::string_view id) {
  if (name.ends_with(".gz")) name.remove_suffix(3);
  for (std::size_t at = 0; (at = name.find(id, at)) != name.npos; ++at) {
    const std::string_view before = name.substr(0, at);
    const std::string_view after = name.substr(at + id.size());
    if (after.empty() && (before.ends_with(".o") || before.ends_with(".e"))) return true;
    const bool is_whole = (before.empty() || !contains(kDigits, before.substr(at - 1))) &&
                          !after.empty() && !contains(kDigits, after.substr(0, 1));
    const std::string_view ending = name.substr(name.rfind('.') + 1);
    if (is_whole &&
        (ending == "out" || ending == "err" || ending == "log" || ending == "OU" || ending == "ER"))
      return true;
  }
  return false;
}

}  // namespace

Result<std::string> ask_site(const Strings& command) {
  const auto result = os::run_command(
      {.arguments = command, .environment = os::without_shims(os::own_environment())}, kPatience);
  if (!result) return fail(result.error());
  if (result->status.ok()) return result->output;
  return fail({.cause = std::string(cut(trim(result->errors + result->output), '\n').first)});
}

void add_logs(SiteJob& job, const Strings& paths, const std::string& folder, std::string_view id) {
  std::set<std::pair<dev_t, ino_t>> seen;
  const auto add = [&](const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) return false;
    if (S_ISREG(status.st_mode) && seen.emplace(status.st_dev, status.st_ino).second)
      job.logs.push_back(path);
    return true;
  };
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    if (!add(path) && !add(path + ".gz"))
      job.notes.push_back(
          fmt::format("the job's log {} is gone, or cannot be read from here", path));
  }
  for (const std::string& place : {folder, std::string(".")}) {
    if (!job.logs.empty()) break;
    Strings names = os::list_directory(place);
    std::ranges::sort(names);
    for (const std::string& name : names) {
      if (is_log_of(name, id)) add(place == "." ? name : fmt::format("{}/{}", place, name));
    }
  }
}

Result<SiteJob> find_site_job(const std::string& id) {
  SiteJob job = is_slurm_job_id(id) ? find_slurm_job(id) : SiteJob{};
  const char* system = "Slurm";
  if (job.record.empty() && is_pbs_job_id(id)) {
    SiteJob of_pbs = find_pbs_job(id);
    if (!of_pbs.record.empty() || !is_slurm_job_id(id)) {
      job = std::move(of_pbs);
      system = "PBS";
    }
  }
  if (job.record.empty() && job.logs.empty()) {
    return fail(
        {.cause = fmt::format("there is no file {0}, no job {0} that {1} remembers, and no "
                              "log named after it here{2}",
                              id, system, job.complaint.empty() ? "" : " (" + job.complaint + ")"),
         .remedy = "run this where the job was submitted, or give the path of its log"});
  }
  if (job.record.empty())
    job.notes.push_back(
        fmt::format("{} has no record of the job, so only its logs were read", system));
  if (job.logs.empty())
    job.notes.push_back(fmt::format("no log was found, so only {}'s record was read", system));
  return job;
}

}  // namespace muster::cli
