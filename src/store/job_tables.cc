#include "store/job_tables.h"

#include <fmt/core.h>

namespace muster::store {
namespace {

using model::Attempt;
using model::Job;

constexpr std::uint32_t kMostEventsKept = 1000;

// Each of these names the columns that are both written and read back, once. The columns that
// only repeat something for the sake of queries are added when a row is written.

void job_columns(auto& job, auto column) {
  column("id", job.id);
  column("submission", job.name.id);
  column("array_index", job.name.index);
  column("user", job.user);
  column("state", job.state);
  column("submitted", job.submitted);
  column("ended", job.ended);
  column("hold", job.hold);
  column("not_before", job.not_before);
  column("queued", job.queued);
  column("is_forced", job.is_forced);
  column("has_begun", job.has_begun);
  column("failed_starts", job.failed_starts);
  column("restarts", job.restarts);
  column("node_losses", job.node_losses);
  column("continuations", job.continuations);
  column("event_count", job.event_count);
  column("last_attempt", job.last_attempt);
  column("unmet", Packed{job.unmet});
  column("avoided_nodes", Packed{job.avoided_nodes});
}

void usage_columns(auto& usage, auto column) {
  column("cpu_time", usage.cpu_time);
  column("system_time", usage.system_time);
  column("peak_memory_bytes", usage.peak_memory_bytes);
  column("read_bytes", usage.read_bytes);
  column("written_bytes", usage.written_bytes);
  column("gpu_time", usage.gpu_time);
}

void attempt_columns(auto& attempt, auto column) {
  column("number", attempt.number);
  column("started", attempt.started);
  column("ended", attempt.ended);
  column("charged_to", attempt.group);
  column("cut_limit", attempt.cut_limit);
  column("is_launched", attempt.is_launched);
  column("is_cancelled", attempt.is_cancelled);
  column("was_requeued", attempt.was_requeued);
  column("outlives_nodes", attempt.outlives_nodes);
  column("is_suspended", attempt.is_suspended);
  column("preemption_deadline", attempt.preemption_deadline);
  column("suspend_at", attempt.suspend_at);
  column("lends_cpus", attempt.lends_cpus);
  column("stop_reason", attempt.stop);
  column("cause", attempt.verdict.cause);
  column("summary", attempt.verdict.summary);
  column("log_cause", attempt.from_log.cause);
  column("log_summary", attempt.from_log.summary);
  column("has_clue", attempt.has_clue);
  column("first_failure", Packed{attempt.first_failure});
  usage_columns(attempt.usage, column);
  column("pace", attempt.pacing.pace);
  column("pace_reason", attempt.pacing.why);
  column("pace_since", attempt.pacing.since);
  column("time_given_back", attempt.pacing.given_before);
  column("allocation", Packed{attempt.allocation});
}

void step_columns(auto& step, auto column) {
  column("number", step.number);
  column("name", step.name);
  column("nodes", step.nodes);
  column("node_count", step.node_count);
  column("tasks", step.tasks);
  column("cpus", step.resources.cpus);
  column("memory_mib", step.resources.memory_mib);
  column("gpus", step.resources.gpus);
  column("named_resources", Packed{step.resources.named});
  column("started", step.started);
  column("ended", step.ended);
  column("exit_code", step.status.code);
  column("exit_signal", step.status.signal);
  column("measured_tasks", step.usage.ranks);
  usage_columns(step.usage.total, column);
  column("extremes", Packed{step.usage.extremes});
}

auto naming(std::string& names) {
  return [&names](const char* name, const auto&) { names += fmt::format("{}, ", name); };
}

auto binding(Statement& statement) {
  return [&statement](const char*, const auto& value) { statement.bind(value); };
}

auto reading(Statement& row) {
  return [&row](const char*, auto&& value) { row.read(value); };
}

std::string replace_into(std::string_view table, const std::string& names) {
  const Strings marks(split(names, ',').size(), "?");
  return fmt::format("REPLACE INTO {} ({}) VALUES ({})", table, names, join(marks, ", "));
}

struct Sql {
  Sql() {
    const Job no_job;
    const Attempt no_attempt;
    const model::Step no_step;
    std::string job;
    std::string attempt;
    std::string step;
    job_columns(no_job, naming(job));
    attempt_columns(no_attempt, naming(attempt));
    step_columns(no_step, naming(step));
    job += "cause, summary, changes";
    attempt += "exit_code, exit_signal";

    write_job = replace_into("jobs", job + ", name, queue, account, time_limit");
    write_attempt = replace_into("attempts", attempt + ", job, nodes, cpus, memory_mib, gpus");
    write_step = replace_into("steps", step + "job, attempt");

    const auto jobs = [&](std::string_view rest) {
      return fmt::format("SELECT {} FROM jobs {}", job, rest);
    };
    constexpr std::string_view kWanted =
        "WHERE id > ?1 AND id <= ?2 AND ended >= ?3 AND (?4 IS NULL OR user = ?4)";
    one_job = jobs("WHERE id = ?");
    live_jobs = jobs("INDEXED BY live_jobs WHERE ended IS NULL ORDER BY submission, id");
    many_ended_jobs = jobs(fmt::format("NOT INDEXED {} ORDER BY id", kWanted));
    few_ended_jobs = jobs(fmt::format(
        "WHERE id IN (SELECT id FROM jobs INDEXED BY ended_jobs {}) ORDER BY id", kWanted));
    attempts = fmt::format("SELECT {} FROM attempts WHERE job = ? ORDER BY number", attempt);
    steps = fmt::format(
        "SELECT {}job FROM steps WHERE job = ? AND attempt = ? ORDER BY number DESC LIMIT ?", step);
  }

  std::string write_job, write_attempt, write_step;
  std::string one_job, live_jobs, many_ended_jobs, few_ended_jobs, attempts, steps;
};

const Sql& sql() {
  static const Sql kSql;
  return kSql;
}

Result<void> run_once(Statement& statement) {
  statement.next_row();
  return statement.status();
}

Result<void> write_attempt(Database& database, JobId job, const Attempt& attempt) {
  Statement row = database.prepare(sql().write_attempt.c_str());
  attempt_columns(attempt, binding(row));
  row.bind(attempt.status ? std::optional(attempt.status->code) : std::nullopt);
  row.bind(attempt.status ? std::optional(attempt.status->signal) : std::nullopt);
  const resource::Amounts all = resources_of(attempt);
  row.bind(job);
  row.bind(join(nodes_of(attempt), ","));
  for (const std::uint64_t amount : {all.cpus, all.memory_mib, all.gpus}) row.bind(amount);
  return run_once(row);
}

class JobReader {
 public:
  JobReader(Database& database, bool with_steps) : database_(database), with_steps_(with_steps) {}

  template <class... Values>
  Result<void> for_each(const VisitJob& visit, const std::string& query, const Values&... values) {
    Result<void> parts;
    const auto on_row = [&](Statement& row) {
      Job job;
      parts = read(row, job);
      if (!parts)
        parts.error().cause = fmt::format("job {}: {}", number(job.id), parts.error().cause);
      return parts && visit(job);
    };
    const auto rows = database_.for_each(on_row, query.c_str(), values...);
    return parts ? rows : parts;
  }

 private:
  Result<void> read(Statement& row, Job& job) {
    job_columns(job, reading(row));
    model::ShortVerdict verdict;
    row.read(verdict.cause);
    row.read(verdict.summary);
    auto status = read_revision(row, job);
    if (status && job.last_attempt != model::AttemptNumber{}) status = read_attempts(job);
    const bool has_nodes = !job.attempt().allocation.empty();
    if (!has_nodes) job.verdict = std::move(verdict);
    if (status &&
        ((holds_nodes(job.state) && !has_nodes) || has_nodes != job.attempt().started.has_value()))
      row.note_damage();
    return status ? row.status() : status;
  }

  Result<void> read_revision(Statement& row, Job& job) {
    const std::string_view changes = row.bytes();
    if (job.name.id != submission_) {
      auto spec = database_.find<model::JobSpec>("SELECT record FROM specs WHERE submission = ?",
                                                 job.name.id);
      if (!spec) return fail(spec.error());
      if (!*spec || (*spec)->components.empty()) return damaged(row);
      const auto shared = std::make_shared<const model::JobSpec>(std::move(**spec));
      submission_ = job.name.id;
      revisions_ = {{"", {.submitted = shared, .current = shared}}};
    }
    auto known = revisions_.find(changes);
    if (known == revisions_.end()) {
      const auto change = wire::decode<model::SpecChange>(changes);
      if (!change || change->values.components.empty()) return damaged(row);
      known = revisions_.emplace(changes, revisions_.at("").changed_by(*change)).first;
    }
    job.revision = known->second;
    return {};
  }

  Result<void> read_attempts(Job& job) {
    const auto add_attempt = [&](Statement& row) {
      Attempt& attempt = job.attempts.emplace_back();
      attempt_columns(attempt, reading(row));
      std::optional<int> code;
      row.read(code);
      if (code) attempt.status = {*code, static_cast<int>(row.integer())};
      return true;
    };
    auto status = database_.for_each(add_attempt, sql().attempts.c_str(), job.id);
    if (!status || !with_steps_ || !job.attempt().started) return status;

    return read_steps(database_, job.id, job.attempt().number)
        .map([&](std::vector<model::Step> steps) { job.attempts.back().steps = std::move(steps); });
  }

  static Result<void> damaged(Statement& row) {
    row.note_damage();
    return row.status();
  }

  Database& database_;
  bool with_steps_;
  JobId submission_{};
  std::map<std::string, model::Revision, std::less<>> revisions_;  ///< By the bytes of the changes.
};

template <class Event>
concept Stored = requires {
  Event::kKind;
};

template <class Event>
bool read_if_of_kind(Statement& row, std::string_view kind, model::event::Any& what) {
  if constexpr (Stored<Event>) {
    if (kind == Event::kKind) row.read(Packed{what.emplace<Event>()});
    return kind == Event::kKind;
  } else {
    return false;
  }
}

template <class... Events>
void read_event(Statement& row, std::variant<Events...>& what) {
  const std::string_view kind = row.bytes();
  if (!(read_if_of_kind<Events>(row, kind, what) || ...))
    what = model::event::Note{std::string(kind)};
}

}  // namespace

Result<void> write_spec(Database& database, JobId submission, const model::JobSpec& spec) {
  return database.run("INSERT INTO specs VALUES (?, ?)", submission, Packed{spec});
}

Result<void> write_job(Database& database, const ChangedJob& changed) {
  const Job& job = *changed.job;
  Statement row = database.prepare(sql().write_job.c_str());
  job_columns(job, binding(row));
  row.bind(observed_verdict(job).cause);
  row.bind(observed_verdict(job).summary);
  row.bind(Packed{job.revision.changes});
  for (const std::string* text : {&job.spec().name, &job.spec().queue, &job.spec().account})
    row.bind(*text);
  row.bind(job.spec().time_limit);
  auto status = run_once(row);
  for (std::size_t i = changed.first_attempt; status && i < job.attempts.size(); ++i)
    status = write_attempt(database, job.id, job.attempts[i]);
  return status;
}

Result<void> write_step(Database& database, const ChangedStep& changed) {
  Statement row = database.prepare(sql().write_step.c_str());
  step_columns(changed.step, binding(row));
  row.bind(changed.job);
  row.bind(changed.attempt);
  return run_once(row);
}

Result<void> write_profile(Database& database, const ProfileRecord& record) {
  return database.run("REPLACE INTO profiles VALUES (?, ?, ?)", record.job, record.attempt,
                      Packed{record.profile});
}

Result<void> write_event(Database& database, const NewEvent& added) {
  Statement row = database.prepare("REPLACE INTO events VALUES (?, ?, ?, ?, ?)");
  row.bind(added.job);
  row.bind(added.number);
  row.bind(added.event.at);
  row.bind(kind_of(added.event));
  std::visit(
      [&]<class Event>(const Event& what) {
        if constexpr (Stored<Event>) row.bind(Packed{what});
      },
      added.event.what);
  auto status = run_once(row);
  if (!status || added.number <= kMostEventsKept) return status;
  return database.run("DELETE FROM events WHERE job = ? AND number = ?", added.job,
                      added.number - kMostEventsKept);
}

Result<void> read_job(Database& database, JobId id, const VisitJob& visit) {
  return JobReader(database, /*with_steps=*/true).for_each(visit, sql().one_job, id);
}

Result<void> read_live_jobs(Database& database, const VisitJob& visit) {
  return JobReader(database, /*with_steps=*/true).for_each(visit, sql().live_jobs);
}

Result<void> read_ended_jobs(Database& database, const HistoryQuery& query, const VisitJob& visit) {
  // Each page would have to sort all the jobs that the index finds. So where those are many, the
  // table is read in order of id instead.
  constexpr std::int64_t kFew = 20'000;
  bool are_few = false;
  if (query.ended_since > Instant{}) {
    const auto count = database.find<std::int64_t>(
        "SELECT count(*) FROM (SELECT 1 FROM jobs INDEXED BY ended_jobs WHERE ended >= ? LIMIT ?)",
        query.ended_since, kFew);
    if (!count) return fail(count.error());
    are_few = *count < kFew;
  }
  return JobReader(database, query.with_steps)
      .for_each(visit, are_few ? sql().few_ended_jobs : sql().many_ended_jobs, query.after,
                query.last, query.ended_since, query.user);
}

Result<std::vector<model::Step>> read_steps(Database& database, JobId job,
                                            model::AttemptNumber attempt) {
  std::vector<model::Step> steps;
  const auto add = [&](Statement& row) {
    step_columns(steps.emplace_back(), reading(row));
    return true;
  };
  const auto status =
      database.for_each(add, sql().steps.c_str(), job, attempt, model::kMostStepsHeld);
  std::ranges::reverse(steps);
  return status.map([&] { return std::move(steps); });
}

Result<std::vector<model::JobEvent>> read_history(Database& database, JobId job, std::size_t most) {
  std::vector<model::JobEvent> events;
  const auto add = [&](Statement& row) {
    model::JobEvent& event = events.emplace_back();
    row.read(event.at);
    read_event(row, event.what);
    return true;
  };
  const auto status = database.for_each(
      add, "SELECT at, kind, details FROM events WHERE job = ? ORDER BY number DESC LIMIT ?", job,
      most);
  std::ranges::reverse(events);
  return status.map([&] { return std::move(events); });
}

}  // namespace muster::store
