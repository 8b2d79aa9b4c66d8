#include <fmt/core.h>

#include <map>

#include "cli/why/site_job.h"
#include "model/spec_text.h"

namespace muster::cli {
namespace {

/// A job or a step, under scontrol's names for things.
using Record = std::map<std::string, std::string, std::less<>>;

std::string field(const Record& record, std::string_view key) {
  return std::string(value_of(record, key));
}

std::vector<Record> ask_scontrol(const std::string& id) {
  std::vector<Record> records;
  const std::string output = ask_site({"scontrol", "show", "job", id}).value_or("");
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with("JobId=")) records.emplace_back();
    if (records.empty()) continue;
    // A path has a line to itself, and may hold spaces.
    const std::string_view first_key = cut(trim(line), '=').first;
    const bool is_path = first_key == "WorkDir" || first_key.starts_with("Std");
    for (const std::string_view item : is_path ? std::vector{trim(line)} : words(line)) {
      records.back().emplace(cut(item, '='));
    }
  }
  for (Record& record : records) {
    if (!record.contains("ArrayTaskId")) continue;
    record["JobIdRaw"] =
        std::exchange(record["JobId"], record["ArrayJobId"] + "_" + record["ArrayTaskId"]);
  }
  return records;
}

/// `columns` pairs sacct's names with ours.
Result<std::vector<Record>> ask_sacct(
    const std::string& id, std::initializer_list<std::pair<const char*, const char*>> columns) {
  Strings names;
  for (const auto& column : columns) names.emplace_back(column.first);
  const auto output =
      ask_site({"sacct", "-nP", "--delimiter=\t", "-j", id, "-o", join(names, ",")});
  if (!output) return fail(output.error());
  std::vector<Record> records;
  for (const std::string_view line : split(*output, '\n')) {
    const auto values = split(line, '\t');
    if (values.size() != columns.size()) continue;
    Record& record = records.emplace_back();
    auto value = values.begin();
    for (const auto& column : columns) record.emplace(column.second, *value++);
  }
  return records;
}

bool is_step(const Record& record) { return contains(field(record, "JobId"), "."); }

/// The job itself, or of an array the first task that failed.
const Record* most_telling(const std::vector<Record>& records) {
  const Record* first = nullptr;
  for (const Record& record : records) {
    if (is_step(record)) continue;
    const std::string state = field(record, "JobState");
    if (state != "COMPLETED" && state != "RUNNING" && state != "PENDING") return &record;
    if (first == nullptr) first = &record;
  }
  return first;
}

std::string as_line(const Record& record) {
  Strings items;
  for (const char* key :
       {"JobId", "JobState", "ExitCode", "RunTime", "TimeLimit", "MaxRSS", "ReqMem", "NodeList"}) {
    const std::string value = field(record, key);
    if (!value.empty()) items.push_back(fmt::format("{}={}", key, value));
  }
  return join(items, " ") + "\n";
}

/// Fills in sbatch's %j and its like, which sacct and older releases of scontrol leave as typed.
std::string expand_path(std::string_view pattern, const Record& job) {
  const std::string id = field(job, "JobId");
  const std::string raw_id = job.contains("JobIdRaw") ? field(job, "JobIdRaw") : id;
  const std::map<char, std::string> values{{'j', raw_id},
                                           {'A', std::string(cut(id, '_').first)},
                                           {'a', std::string(cut(id, '_').second)},
                                           {'x', field(job, "JobName")},
                                           {'u', std::string(cut(field(job, "UserId"), '(').first)},
                                           {'N', field(job, "BatchHost")},
                                           {'%', "%"}};
  return (pattern.starts_with('/') ? "" : field(job, "WorkDir") + "/") +
         model::replace_fields(pattern, [&](char letter) {
           return values.contains(letter) ? std::optional(values.at(letter)) : std::nullopt;
         });
}

}  // namespace

bool is_slurm_job_id(std::string_view text) {
  const auto [job, task] = cut(text, '_');
  return parse_integer<std::uint32_t>(job) && (job == text || parse_integer<std::uint32_t>(task));
}

SiteJob find_slurm_job(const std::string& id) {
  const auto accounting = ask_sacct(id, {{"JobID", "JobId"},
                                         {"JobIDRaw", "JobIdRaw"},
                                         {"State", "JobState"},
                                         {"ExitCode", "ExitCode"},
                                         {"Elapsed", "RunTime"},
                                         {"Timelimit", "TimeLimit"},
                                         {"MaxRSS", "MaxRSS"},
                                         {"ReqMem", "ReqMem"},
                                         {"NodeList", "NodeList"},
                                         {"JobName", "JobName"},
                                         {"User", "UserId"},
                                         {"WorkDir", "WorkDir"}});
  const std::vector<Record> accounted = accounting.value_or(std::vector<Record>{});
  const Record* known = most_telling(accounted);
  const std::vector<Record> recent = ask_scontrol(known != nullptr ? field(*known, "JobId") : id);

  SiteJob found{.source = known != nullptr ? "sacct" : "scontrol"};
  Record job = known != nullptr ? *known : Record{};
  if (const Record* live = most_telling(recent)) job.insert(live->begin(), live->end());
  job.emplace("JobId", id);
  const std::string chosen = job["JobId"];
  if (known != nullptr && !job.contains("StdOut")) {
    // Asked apart, because sacct refuses these columns before Slurm 24.05.
    const auto paths = ask_sacct(chosen, {{"StdOut", "StdOut"}, {"StdErr", "StdErr"}});
    if (paths && !paths->empty()) job.insert(paths->front().begin(), paths->front().end());
  }

  const std::string state = field(job, "JobState");
  if (!state.empty()) found.record = as_line(job);
  if (state == "RUNNING" || state == "PENDING" || state == "SUSPENDED")
    found.unfinished = lower_case(state);
  if (!accounting) found.complaint = "sacct: " + accounting.error().cause;
  for (const Record& step : accounted) {
    // A step's other states only echo the job's.
    if (field(step, "JobId").starts_with(chosen + ".") &&
        field(step, "JobState") == "OUT_OF_MEMORY") {
      found.record += as_line(step);
    }
  }
  Strings paths;
  for (const char* key : {"StdOut", "StdErr"}) {
    if (!field(job, key).empty()) paths.push_back(expand_path(field(job, key), job));
  }
  add_logs(found, paths, field(job, "WorkDir"), chosen);
  if (chosen != id)
    found.notes.push_back(
        fmt::format("job {} has several parts, and this is about {}", id, chosen));
  return found;
}

}  // namespace muster::cli
