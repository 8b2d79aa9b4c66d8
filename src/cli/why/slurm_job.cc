#include "cli/why/slurm_job.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "model/spec_text.h"
#include "os/command.h"
#include "os/files.h"
#include "os/self.h"
#include "os/shims.h"

namespace muster::cli {
namespace {

constexpr Duration kPatience = 15s;
constexpr std::string_view kDigits = "0123456789";

/// A job or a step, under scontrol's names for things.
using Record = std::map<std::string, std::string, std::less<>>;

std::string field(const Record& record, std::string_view key) {
  return std::string(value_of(record, key));
}

/// The command's output. The error holds the first line of its complaint.
Result<std::string> ask(const Strings& command) {
  const auto result = os::run_command(
      {.arguments = command, .environment = os::without_shims(os::own_environment())}, kPatience);
  if (!result) return fail(result.error());
  if (result->status.ok()) return result->output;
  return fail({.cause = std::string(cut(trim(result->errors + result->output), '\n').first)});
}

std::vector<Record> ask_scontrol(const std::string& id) {
  std::vector<Record> records;
  const std::string output = ask({"scontrol", "show", "job", id}).value_or("");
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
  const auto output = ask({"sacct", "-nP", "--delimiter=\t", "-j", id, "-o", join(names, ",")});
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

/// Whether `name` is like slurm-12.out, solver_12.err.gz or job.o12, for the id 12.
bool is_log_of(std::string_view name, std::string_view id) {
  if (name.ends_with(".gz")) name.remove_suffix(3);
  for (std::size_t at = 0; (at = name.find(id, at)) != name.npos; ++at) {
    const std::string_view before = name.substr(0, at);
    const std::string_view after = name.substr(at + id.size());
    if (after.empty() && (before.ends_with(".o") || before.ends_with(".e"))) return true;
    const bool is_whole = (before.empty() || !contains(kDigits, before.substr(at - 1))) &&
                          !after.empty() && !contains(kDigits, after.substr(0, 1));
    const std::string_view ending = name.substr(name.rfind('.') + 1);
    if (is_whole && (ending == "out" || ending == "err" || ending == "log")) return true;
  }
  return false;
}

Strings find_logs(const Record& job, Strings& notes) {
  Strings logs;
  std::set<std::pair<dev_t, ino_t>> seen;
  const auto add = [&](const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) return false;
    if (S_ISREG(status.st_mode) && seen.emplace(status.st_dev, status.st_ino).second)
      logs.push_back(path);
    return true;
  };
  for (const std::string& pattern : std::set{field(job, "StdOut"), field(job, "StdErr")}) {
    const std::string path = expand_path(pattern, job);
    if (!pattern.empty() && !add(path) && !add(path + ".gz")) {
      notes.push_back(fmt::format("the job's log {} is gone, or cannot be read from here", path));
    }
  }
  for (const std::string& folder : {field(job, "WorkDir"), std::string(".")}) {
    if (!logs.empty()) break;
    Strings names = os::list_directory(folder);
    std::ranges::sort(names);
    for (const std::string& name : names) {
      if (is_log_of(name, field(job, "JobId")))
        add(folder == "." ? name : fmt::format("{}/{}", folder, name));
    }
  }
  return logs;
}

}  // namespace

bool is_slurm_job_id(std::string_view text) {
  const auto [job, task] = cut(text, '_');
  return parse_integer<std::uint32_t>(job) && (job == text || parse_integer<std::uint32_t>(task));
}

Result<SlurmJob> find_slurm_job(const std::string& id) {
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

  SlurmJob found{.source = known != nullptr ? "sacct" : "scontrol"};
  Record job = known != nullptr ? *known : Record{};
  if (const Record* live = most_telling(recent)) job.insert(live->begin(), live->end());
  job.emplace("JobId", id);
  const std::string chosen = job["JobId"];
  if (known != nullptr && !job.contains("StdOut")) {
    // Asked apart, because sacct refuses these columns before Slurm 24.05.
    const auto paths = ask_sacct(chosen, {{"StdOut", "StdOut"}, {"StdErr", "StdErr"}});
    if (paths && !paths->empty()) job.insert(paths->front().begin(), paths->front().end());
  }

  found.state = field(job, "JobState");
  if (!found.state.empty()) found.record = as_line(job);
  for (const Record& step : accounted) {
    // A step's other states only echo the job's.
    if (field(step, "JobId").starts_with(chosen + ".") &&
        field(step, "JobState") == "OUT_OF_MEMORY") {
      found.record += as_line(step);
    }
  }
  found.logs = find_logs(job, found.notes);
  if (found.state.empty() && found.logs.empty()) {
    return fail({.cause = fmt::format(
                     "there is no file {0}, no job {0} that Slurm remembers, and no log named "
                     "after it here{1}",
                     id, accounting ? "" : fmt::format(" (sacct: {})", accounting.error().cause)),
                 .remedy = "run this where the job was submitted, or give the path of its log"});
  }
  if (chosen != id)
    found.notes.push_back(
        fmt::format("job {} has several parts, and this is about {}", id, chosen));
  if (found.state.empty())
    found.notes.emplace_back("Slurm has no record of the job, so only its logs were read");
  if (found.logs.empty())
    found.notes.emplace_back("no log was found, so only Slurm's record was read");
  return found;
}

}  // namespace muster::cli
