#include "importer/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <unordered_map>

#include "base/arithmetic.h"
#include "base/host_list.h"
#include "model/spec_text.h"
#include "schedule/months.h"

namespace muster::importer {
namespace {

using model::Cause;
using model::JobState;

struct Ending {
  std::string_view word;
  JobState state;
  Cause cause;
  std::string_view summary;
};

constexpr auto kEndings = std::to_array<Ending>({
    {"COMPLETED", JobState::kCompleted, Cause::kNone, ""},
    {"FAILED", JobState::kFailed, Cause::kAppExit, "it failed under Slurm"},
    {"CANCELLED", JobState::kCancelled, Cause::kCancelled, "it was cancelled under Slurm"},
    {"REVOKED", JobState::kCancelled, Cause::kCancelled, "it ran on another of Slurm's clusters"},
    {"TIMEOUT", JobState::kFailed, Cause::kTimeLimit, "it reached its time limit under Slurm"},
    {"DEADLINE", JobState::kFailed, Cause::kTimeLimit, "it reached its deadline under Slurm"},
    {"OUT_OF_MEMORY", JobState::kFailed, Cause::kOutOfMemory, "it ran out of memory under Slurm"},
    {"NODE_FAIL", JobState::kFailed, Cause::kNodeFailure, "a node failed under Slurm"},
    {"BOOT_FAIL", JobState::kFailed, Cause::kNodeFailure, "a node did not boot under Slurm"},
    {"PREEMPTED", JobState::kFailed, Cause::kPreempted, "it was preempted under Slurm"},
    {"REQUEUED", JobState::kFailed, Cause::kUnknown, "it was requeued under Slurm"},
    {"RESIZING", JobState::kFailed, Cause::kUnknown, "it was resized under Slurm"},
});

/// Seconds since 1970, or "2031-03-09T18:30:00" by the site's clocks.
std::optional<Instant> parse_moment(std::string_view text, const TimeZone& zone) {
  if (const auto seconds = parse_integer<std::uint32_t>(text)) return Instant{*seconds * 1s};
  if (text.size() != 19 || text[10] != 'T') return std::nullopt;
  const auto part = [&](std::size_t at, std::size_t length) {
    return parse_integer<std::uint16_t>(text.substr(at, length)).value_or(0);
  };
  namespace chrono = std::chrono;
  const chrono::year_month_day date{chrono::year(part(0, 4)), chrono::month(part(5, 2)),
                                    chrono::day(part(8, 2))};
  if (!date.ok() || part(0, 4) < 1970 || part(0, 4) > 2105) return std::nullopt;
  return zone.instant_of(chrono::sys_days(date).time_since_epoch() + part(11, 2) * 1h +
                         part(14, 2) * 1min + part(17, 2) * 1s);
}

/// "[[DAYS-]HH:]MM:SS[.mmm]". Nothing for UNLIMITED and the like.
std::optional<Duration> parse_elapsed(std::string_view text) {
  const bool has_days = contains(text, "-");
  double seconds = 0;
  for (const std::string_view part : split(has_days ? cut(text, '-').second : text, ':')) {
    const auto number = parse_non_negative(part);
    if (!number) return std::nullopt;
    seconds = seconds * 60 + *number;
  }
  if (has_days) seconds += parse_non_negative(cut(text, '-').first).value_or(0) * 86'400;
  return Duration(std::llround(std::min(seconds, 1e12) * 1000));
}

struct Tres {
  resource::Amounts held;
  std::optional<double> billing;
};

Tres parse_tres(std::string_view list) {
  Tres tres;
  for (const std::string_view item : split(list, ',')) {
    const auto [name, value] = cut(item, '=');
    const std::uint64_t count = parse_integer<std::uint32_t>(value).value_or(0);
    if (name == "cpu") tres.held.cpus = count;
    if (name == "mem") tres.held.memory_mib = model::parse_memory_mib(value).value_or(0);
    if (name == "billing") tres.billing = parse_non_negative(value);
    if (name == "gres/gpu") tres.held.gpus = count;
    if (name.starts_with("gres/gpu:") && count != 0) {
      resource::add_amount(tres.held.named, lower_case(name.substr(5)), count);
      tres.held.gpus = std::max(tres.held.gpus, count);
    }
  }
  return tres;
}

/// "12_3" is an element. Elements that were cancelled together, as in "12_[4-9]", are one job.
model::JobName name_of(std::string_view slurm_name, JobId id) {
  const auto name = model::parse_job_name(slurm_name);
  return name && name->index ? *name : model::JobName{id};
}

/// sacct gives only the sums, so they are spread evenly.
model::Allocation spread(const resource::Amounts& held, const Strings& nodes) {
  model::Allocation allocation;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto part = [&](std::uint64_t all) {
      return all / nodes.size() + (i < all % nodes.size() ? 1 : 0);
    };
    resource::Amounts amounts{part(held.cpus), part(held.memory_mib), part(held.gpus)};
    for (const auto& [name, count] : held.named) {
      if (part(count) != 0) resource::add_amount(amounts.named, name, part(count));
    }
    allocation.push_back(
        {.node = nodes[i], .tasks = 1, .resources = std::move(amounts), .is_released = true});
  }
  return allocation;
}

/// One line of sacct's output.
class SacctLine {
 public:
  explicit SacctLine(std::string_view heading) {
    for (const std::string_view name : split(heading, '|')) columns_.push_back(name);
  }

  bool has(std::string_view column) const { return std::ranges::count(columns_, column) != 0; }

  /// Says whether the line has all the columns. Any more bars are taken for part of the job's name.
  bool read(std::string_view line) {
    fields_ = split(line, '|');
    if (fields_.size() <= columns_.size() || !has("JobName"))
      return fields_.size() == columns_.size();
    const auto name = fields_.begin() + (std::ranges::find(columns_, "JobName") - columns_.begin());
    const auto last = name + static_cast<std::ptrdiff_t>(fields_.size() - columns_.size());
    *name = {name->data(), last->data() + last->size()};
    fields_.erase(name + 1, last + 1);
    return true;
  }

  /// Empty if there is no such column.
  std::string_view operator[](std::string_view column) const {
    const auto found = std::ranges::find(columns_, column);
    return found == columns_.end() ? ""
                                   : fields_[static_cast<std::size_t>(found - columns_.begin())];
  }

 private:
  std::vector<std::string_view> columns_;
  std::vector<std::string_view> fields_;
};

class HistoryReader {
 public:
  HistoryReader(const schedule::Policy& policy, const FindUser& find_user)
      : policy_(policy), find_user_(find_user) {}

  /// Adds the line's usage. The error is the advice for a line that cannot be taken.
  Result<model::Job> read(const SacctLine& line, JobId id) {
    const auto* const ending =
        std::ranges::find(kEndings, cut(line["State"], ' ').first, &Ending::word);
    const auto submitted = parse_moment(line["Submit"], policy_.zone);
    const auto ended = parse_moment(line["End"], policy_.zone);
    if (ending == kEndings.end() || line["End"] == "Unknown")
      return fail(
          {"The job had not ended, and is not in Muster's queue. Its owner must submit it again."});
    if (!submitted || !ended)
      return fail({"Its times cannot be read. Run sacct with SLURM_TIME_FORMAT=%s."});
    const auto user = user_of(line);
    if (!user) return fail({"This host does not know the user. Add UID to sacct's columns."});

    model::Job job{.id = id,
                   .name = name_of(line["JobID"], id),
                   .user = user->user,
                   .submitted = *submitted,
                   .state = ending->state,
                   .ended = ended,
                   .queued = submitted,
                   .has_begun = true};
    const model::ShortVerdict verdict{ending->cause, std::string(ending->summary)};
    const Tres tres = parse_tres(line["AllocTRES"]);
    const auto started = parse_moment(line["Start"], policy_.zone);
    const Strings nodes = line["NodeList"].starts_with("None")
                              ? Strings{}
                              : expand_hosts(line["NodeList"]).value_or(Strings{});
    job.revision.submitted = job.revision.current =
        std::make_shared<const model::JobSpec>(spec_of(line, tres, nodes.size()));
    if (!started || nodes.empty() || *ended < *started) {
      job.verdict = verdict;
      return job;
    }
    const auto [code, signal] = cut(line["ExitCode"], ':');
    const bool is_cancelled = ending->state == JobState::kCancelled;
    job.last_attempt = model::AttemptNumber{1};
    job.attempts.push_back(
        {.number = job.last_attempt,
         .started = started,
         .ended = ended,
         .allocation = spread(tres.held, nodes),
         .group = policy_.heir_of(*user, job.spec().account),
         .is_launched = true,
         .is_cancelled = is_cancelled,
         .stop = is_cancelled ? model::StopReason::kCancelled : model::StopReason::kFinished,
         .status = ExitStatus{parse_integer<std::uint8_t>(code).value_or(0),
                              parse_integer<std::uint8_t>(signal).value_or(0)},
         .verdict = verdict,
         .usage = {.cpu_time = parse_elapsed(line["TotalCPU"]).value_or(0ms)}});
    charge(job, *user, tres);
    return job;
  }

  History& history() { return history_; }

 private:
  std::optional<schedule::UserInfo> user_of(const SacctLine& line) {
    const auto [entry, is_new] = history_.users.try_emplace(std::string(line["User"]));
    if (is_new) entry->second = find_user_(entry->first);
    const auto uid = parse_integer<std::uint32_t>(line["UID"]);
    if (entry->second || !uid) return entry->second;
    return schedule::UserInfo{UserId{*uid}, entry->first};
  }

  static model::JobSpec spec_of(const SacctLine& line, const Tres& tres, std::size_t nodes) {
    model::JobSpec spec{.name = std::string(line["JobName"].empty() ? "job" : line["JobName"]),
                        .queue = std::string(cut(line["Partition"], ',').first),
                        .account = std::string(line["Account"]),
                        .time_limit = parse_elapsed(line["Timelimit"]),
                        .workdir = std::string(line["WorkDir"]),
                        .dialect = model::Dialect::kSlurm,
                        .qos = std::string(line["QOS"])};
    if (spec.time_limit > kTenYears) spec.time_limit.reset();
    if (line.has("JobID") && !model::parse_job_name(line["JobID"]))
      spec.comment = fmt::format("{} in Slurm", line["JobID"]);
    if (nodes != 0) spec.first().nodes = static_cast<std::uint32_t>(nodes);
    if (tres.held.cpus != 0) spec.first().tasks = static_cast<std::uint32_t>(tres.held.cpus);
    if (nodes != 0 && tres.held.memory_mib >= nodes)
      spec.first().per_node.memory_mib = tres.held.memory_mib / nodes;
    return spec;
  }

  /// Where Slurm recorded what it billed, that goes before today's weights.
  void charge(const model::Job& job, const schedule::UserInfo& user, const Tres& tres) {
    const model::Attempt& attempt = job.attempt();
    const schedule::Qos* qos = policy_.qos(job.spec().qos);
    const double rate =
        tres.billing
            ? *tres.billing * (qos != nullptr ? qos->usage_factor : 1)
            : policy_.rate_of({user, attempt.group, job.spec().queue, job.spec().qos}, tres.held);
    bool is_first = true;
    for (const auto& [month, from, until] :
         schedule::split_by_month(policy_.zone, *attempt.started, *attempt.ended)) {
      store::UsageRecord& record =
          history_.usage
              .try_emplace({month, attempt.group, job.user},
                           store::UsageRecord{month, attempt.group, job.user})
              .first->second;
      record.cpu_seconds += static_cast<double>(tres.held.cpus) * in_seconds(until - from);
      record.billed_seconds += rate * in_seconds(until - from);
      record.jobs += std::exchange(is_first, false) ? 1U : 0U;
      record.for_fair_share.add(
          schedule::DecayedUsage::of_attempt(rate, from, until, policy_.half_life),
          policy_.half_life);
    }
  }

  const schedule::Policy& policy_;
  const FindUser& find_user_;
  History history_;
};

/// Calls `visit` with each line after the first, and its number, until that gives false.
template <class Visit>
void for_each_row(std::string_view text, Visit visit) {
  std::string_view rest = cut(text, '\n').second;
  for (std::size_t number = 2; !rest.empty(); ++number) {
    const auto [row, after] = cut(rest, '\n');
    rest = after;
    if (!trim(row).empty() && !visit(row, number)) return;
  }
}

/// What takes all the lines of one id to know.
struct JobSurvey {
  std::size_t last_line = 0;
  std::uint64_t peak_memory_bytes = 0;  ///< As if each of a step's tasks were its largest.
  bool is_array = false;
  std::shared_ptr<const model::JobSpec> array_spec;  ///< That of the first element to be taken.
};

std::unordered_map<std::uint64_t, JobSurvey> survey_jobs(std::string_view text, SacctLine line) {
  std::unordered_map<std::uint64_t, JobSurvey> surveys;
  const auto count = [&](std::string_view column) {
    return std::max(parse_integer<std::uint32_t>(line[column]).value_or(1), 1U);
  };
  for_each_row(text, [&](std::string_view row, std::size_t number) {
    const auto [job, step] = cut(line.read(row) ? line["JobIDRaw"] : "", '.');
    const auto id = parse_integer<std::uint32_t>(job);
    if (!id) return true;
    if (const model::JobName name = name_of(line["JobID"], JobId{*id}); name.index)
      surveys[muster::number(name.id)].is_array = true;
    JobSurvey& survey = surveys[*id];
    if (step.empty()) survey.last_line = number;
    const std::uint64_t largest =
        parse_bytes(line["MaxRSS"])
            .value_or(parse_integer<std::uint32_t>(line["MaxRSS"]).value_or(0));
    survey.peak_memory_bytes =
        std::max(survey.peak_memory_bytes, largest * divide_up(count("NTasks"), count("NNodes")));
    return true;
  });
  return surveys;
}

/// An array has one stored spec, so each later element is kept as a change to the first.
void share_spec(model::Job& job, JobSurvey& array) {
  if (!array.is_array) return;
  if (!array.array_spec) {
    array.array_spec = job.revision.submitted;
    return;
  }
  const auto change = model::SpecChange::between(*array.array_spec, job.spec());
  job.revision = {.submitted = array.array_spec, .current = array.array_spec};
  if (!change.parts.empty()) job.revision = job.revision.changed_by(change);
  job.revision.submitted.reset();
}

}  // namespace

Result<History> read_history(const std::string& path, std::string_view text,
                             const schedule::Policy& policy, const FindUser& find_user,
                             const std::function<Result<void>(model::Job)>& take) {
  SacctLine line(cut(text, '\n').first);
  for (const std::string_view column :
       words("JobIDRaw User Account State Submit Start End NodeList AllocTRES")) {
    if (line.has(column)) continue;
    return fail(
        {fmt::format("its heading has no column {}", column), path + ":1",
         fmt::format("write it with sacct --allusers --parsable2 --format={}", kSacctFormat)});
  }
  auto surveys = survey_jobs(text, line);

  HistoryReader reader(policy, find_user);
  History& history = reader.history();
  Result<void> taken;
  for_each_row(text, [&](std::string_view row, std::size_t number) {
    const bool is_whole = line.read(row);
    if (is_whole && contains(line["JobIDRaw"], ".")) return true;  // A step.
    const std::uint32_t id =
        is_whole ? parse_integer<std::uint32_t>(line["JobIDRaw"]).value_or(0) : 0;
    history.last_id = std::max(history.last_id, JobId{id});
    auto job = id != 0
                   ? reader.read(line, JobId{id})
                   : fail({"This line is not a job with the heading's columns, and was left out."});
    if (!job) {
      history.notes.push_back({Fate::kChanged, fmt::format("{}:{}", path, number),
                               std::string(cut_to(row, 40)), job.error().cause});
    } else if (surveys[id].last_line == number) {
      for (model::Attempt& attempt : job->attempts)
        attempt.usage.peak_memory_bytes = surveys[id].peak_memory_bytes;
      share_spec(*job, surveys[muster::number(job->name.id)]);
      ++history.jobs;
      taken = take(std::move(*job));
    }
    return taken.has_value();
  });
  return taken.map([&] { return std::move(history); });
}

std::optional<std::uint64_t> next_job_id_in(std::string_view job_state) {
  // After this text come a version of two bytes, a time of eight, and the id, with its high byte
  // first.
  constexpr std::string_view kStart("\0\0\0\x11PROTOCOL_VERSION\0", 21);
  constexpr std::size_t kIdAt = kStart.size() + 2 + 8;
  if (!job_state.starts_with(kStart) || job_state.size() < kIdAt + 4) return std::nullopt;
  std::uint64_t id = 0;
  for (const char byte : job_state.substr(kIdAt, 4))
    id = id << 8 | static_cast<unsigned char>(byte);
  return id;
}

}  // namespace muster::importer
