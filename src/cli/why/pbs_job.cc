#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/environment.h"
#include "cli/why/site_job.h"

namespace muster::cli {
namespace {

/// One job of `qstat -f`. Its id is under "Job Id".
using Attributes = std::map<std::string, std::string, std::less<>>;

std::vector<Attributes> parse_qstat(std::string text) {
  replace_all(text, "\n\t", "");  // It wraps long values.
  std::vector<Attributes> jobs;
  for (const std::string_view line : split(text, '\n')) {
    const bool is_first = line.starts_with("Job Id:");
    if (is_first) jobs.emplace_back();
    const auto [key, value] = cut(line, is_first ? ':' : '=');
    if (!jobs.empty()) jobs.back().emplace(trim(key), trim(value));
  }
  return jobs;
}

Result<std::vector<Attributes>> ask_qstat(const std::string& id) {
  Strings command{"qstat", "-f", id};
  if (contains(id, "[]")) command.insert(command.begin() + 1, "-t");
  auto output = ask_site(command);
  // OpenPBS shows a job that has ended only with -x, which to TORQUE means XML.
  if (!output && contains(output.error().cause, "has finished")) {
    command.insert(command.begin() + 1, "-x");
    output = ask_site(command);
  }
  return output.map(parse_qstat);
}

bool has_failed(const Attributes& job) {
  const auto is_bad = [&](const char* key) { return job.contains(key) && job.at(key) != "0"; };
  return !contains(value_of(job, "Job Id"), "[]") &&
         (is_bad("Exit_status") || is_bad("exit_status"));
}

std::string summary_line(const Attributes& job) {
  Strings items{fmt::format("Job Id: {}", value_of(job, "Job Id"))};
  for (const char* key : {"job_state", "Exit_status", "exit_status", "resources_used.walltime",
                          "Resource_List.walltime", "resources_used.mem", "Resource_List.mem",
                          "exec_host", "comment"}) {
    if (job.contains(key)) items.push_back(fmt::format("{} = {}", key, job.at(key)));
  }
  return join(items, ", ") + "\n";
}

/// The index in "2[3].head", or nothing.
std::string_view index_in(std::string_view id) { return cut(cut(id, '[').second, ']').first; }

Strings log_paths(const Attributes& job) {
  const std::string_view id = value_of(job, "Job Id");
  const std::string_view joined = value_of(job, "Join_Path");
  Strings paths;
  for (const bool is_output : {true, false}) {
    if (joined == (is_output ? "eo" : "oe")) continue;
    // The path is written as host:path.
    std::string path(cut(value_of(job, is_output ? "Output_Path" : "Error_Path"), ':').second);
    replace_all(path, "^array_index^", index_in(id));
    if (path.ends_with('/')) path += fmt::format("{}.{}", id, is_output ? "OU" : "ER");
    if (!path.empty()) paths.push_back(std::move(path));
  }
  return paths;
}

std::string submission_folder(const Attributes& job) {
  constexpr std::string_view kName = "PBS_O_WORKDIR=";
  for (const std::string_view item : split(value_of(job, "Variable_List"), ',')) {
    if (item.starts_with(kName)) return std::string(item.substr(kName.size()));
  }
  return "";
}

}  // namespace

bool is_pbs_job_id(std::string_view text) {
  const auto [job, server] = cut(text, '.');
  const std::string_view index = index_in(job);
  const bool has_index =
      job.ends_with(']') && (index.empty() || parse_integer<std::uint32_t>(index));
  // A mistyped file such as 12.out is no job.
  const bool is_file =
      server == "out" || server == "err" || server == "log" || contains(server, "/");
  return parse_integer<std::uint64_t>(has_index ? cut(job, '[').first : job) && !is_file;
}

SiteJob find_pbs_job(const std::string& id) {
  const auto jobs = ask_qstat(id);
  SiteJob found{.source = "qstat", .complaint = jobs ? "" : jobs.error().cause};
  Attributes job{{"Job Id", id}};
  if (jobs && !jobs->empty()) {
    const auto failed = std::ranges::find_if(*jobs, has_failed);
    job = failed != jobs->end() ? *failed : jobs->front();
    found.record = summary_line(job);
    if (failed != jobs->end() && jobs->size() > 1)
      found.notes.push_back(
          fmt::format("job {} has several parts, and this is about {}", id, job["Job Id"]));
  }
  const std::string& state = job["job_state"];
  if (state == "R" || state == "E" || state == "B") found.unfinished = "running";
  if (state == "Q" || state == "H" || state == "W" || state == "T") found.unfinished = "pending";
  if (state == "S" || state == "U") found.unfinished = "suspended";

  // The files get their names only when the job has ended.
  const std::string& chosen = job["Job Id"];
  const std::string number(chosen.substr(0, chosen.find_first_of(".[")));
  const Strings paths = found.unfinished.empty() ? log_paths(job) : Strings{};
  if (index_in(chosen).empty()) {
    add_logs(found, paths, submission_folder(job), number);
    return found;
  }
  for (const char separator : {'.', '-'}) {
    if (!found.logs.empty()) break;
    add_logs(found, separator == '.' ? paths : Strings{}, submission_folder(job),
             fmt::format("{}{}{}", number, separator, index_in(chosen)));
  }
  return found;
}

}  // namespace muster::cli
