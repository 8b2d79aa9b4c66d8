#include "store/format_1/records.h"

namespace muster::store::format_1 {
namespace {

using model::JobState;
using std::uint32_t;
using std::uint64_t;
using wire::Untagged;

/// What stood for a command in the job of salloc.
constexpr std::string_view kAllocationCommand = "(interactive)";

model::Cause read_cause(const Untagged& value) {
  using enum model::Cause;
  return value.among({kNone,
                      kUnknown,
                      kAppCrash,
                      kAppAbort,
                      kAppExit,
                      kIllegalInstruction,
                      kOutOfMemory,
                      kTimeLimit,
                      kCancelled,
                      kPreempted,
                      kNodeFailure,
                      kLaunchConnect,
                      kMissingLibrary,
                      kMissingProgram,
                      kMpiMismatch,
                      kTooFewSlots,
                      kFabric,
                      kSharedMemory,
                      kResourceLimit,
                      kDiskFull,
                      kFilesystem,
                      kGpu,
                      kHang});
}

model::JobName read_name(const Untagged& r) { return {r[0].as<JobId>(), r[1].maybe<uint32_t>()}; }

resource::Amounts read_amounts(const Untagged& r) {
  return {r[0].as<uint64_t>(), r[1].as<uint64_t>(), r[2].as<uint64_t>()};
}

std::vector<model::Dependency> read_dependencies(const Untagged& list) {
  using enum model::Dependency::Kind;
  std::vector<model::Dependency> all;
  for (const Untagged& r : list.items())
    all.push_back({r[0].among({kStarted, kSucceeded, kFailed, kEnded}), read_name(r[1])});
  return all;
}

std::optional<model::Warning> read_warning(const Untagged& r) {
  using enum model::SignalTarget;
  if (r.is_nil()) return std::nullopt;
  return model::Warning{r[0].as<int>(), r[1].as<Duration>(),
                        r[2].among({kScript, kEveryProcess, kSteps})};
}

model::JobSpec read_spec(const Untagged& r) {
  using enum model::Dialect;
  const model::Component component{
      .nodes = r[4].maybe<uint32_t>(),
      .tasks = r[5].maybe<uint32_t>(),
      .tasks_per_node = r[6].maybe<uint32_t>(),
      .cpus_per_task = r[7].maybe<uint32_t>(),
      .per_node = {.memory_mib = r[8].maybe<uint64_t>(), .gpus = r[10].maybe<uint64_t>()},
      .memory_per_cpu_mib = r[9].maybe<uint64_t>(),
      .features = r[11].texts(),
      .only_nodes = r[12].texts(),
      .excluded_nodes = r[13].texts(),
      .exclusive = r[14].as<bool>()};
  return {.kind = r[35].text() == kAllocationCommand ? model::JobKind::kAllocation
                                                     : model::JobKind::kBatch,
          .name = r[0].text(),
          .queue = r[1].text(),
          .account = r[2].text(),
          .comment = r[3].text(),
          .components = {component},
          .time_limit = r[15].maybe<Duration>(),
          .warning = read_warning(r[16]),
          .begin = r[17].maybe<Instant>(),
          .dependencies = read_dependencies(r[18]),
          .held = r[19].as<bool>(),
          .nice = r[20].as<uint32_t>(),
          .array_limit = r[22].maybe<uint32_t>(),
          .workdir = r[23].text(),
          .stdout_path = r[24].text(),
          .stderr_path = r[25].text(),
          .append = r[26].as<bool>(),
          .mail_to = r[27].text(),
          .mail_on = {r[28][0].as<bool>(), r[28][1].as<bool>(), r[28][2].as<bool>()},
          .requeue = r[29].as<bool>(),
          .outlives_nodes = r[30].as<bool>(),
          .core_dumps = r[31].as<bool>(),
          .dialect = r[32].among({kNative, kSlurm, kPbs}),
          .qos = r[33].text(),
          .submit_host = r[34].text(),
          .command = r[35].text(),
          .booking = r[36].text(),
          .switches = r[37].maybe<uint32_t>(),
          .switch_wait = r[38].maybe<Duration>(),
          .continuations = r[39].as<uint32_t>()};
}

model::Step read_step(const Untagged& r) {
  return {.number = r[0].as<uint32_t>(),
          .name = r[2].text(),
          .nodes = r[3].text(),
          .node_count = r[4].as<uint32_t>(),
          .tasks = r[5].as<uint32_t>(),
          .resources = {.cpus = r[6].as<uint64_t>()},
          .started = r[7].as<Instant>(),
          .ended = r[8].maybe<Instant>(),
          .status = read_status(r[9])};
}

/// A job's record held only its latest attempt. Of one that was requeued, only the group is left.
model::Attempt read_attempt(const Untagged& r) {
  using enum model::StopReason;
  using enum model::Pace;
  model::Attempt attempt{.number = r[16].as<model::AttemptNumber>(), .group = r[27].text()};
  for (const Untagged& seat : r[17].items()) {
    attempt.allocation.push_back(
        {seat[0].text(), seat[1].as<uint32_t>(), read_amounts(seat[2]), seat[3].as<bool>()});
  }
  attempt.was_requeued = attempt.allocation.empty();
  if (attempt.was_requeued) return attempt;

  attempt.started = r[6].as<Instant>();
  attempt.ended = r[7].maybe<Instant>();
  attempt.is_launched = r[18].as<bool>();
  attempt.stop = r[19].among({kNone, kFinished, kCancelled, kRequeued, kNodeLost, kNodeBroken,
                              kNodeUnsuited, kUserUnknown, kPreempted, kContinued});
  attempt.is_cancelled = attempt.stop == kCancelled;
  if (!r[20].is_nil()) attempt.status = read_status(r[20]);
  attempt.verdict = read_verdict(r[21]);
  attempt.from_log = read_verdict(r[22]);
  attempt.usage = read_job_usage(r[23]);
  for (const Untagged& step : r[25].items()) attempt.steps.push_back(read_step(step));
  attempt.preemption_deadline = r[30].maybe<Instant>();
  attempt.pacing = {r[32][0].among({kFull, kHalf, kFrozen}), r[32][1].text(),
                    r[32][2].as<Instant>(), r[32][3].as<Duration>()};
  return attempt;
}

JobState state_while_running(const model::Attempt& attempt) {
  if (attempt.stop != model::StopReason::kNone) return JobState::kEnding;
  if (!attempt.is_launched) return JobState::kPreparing;
  return attempt.pacing.pace == model::Pace::kFrozen ? JobState::kSuspended : JobState::kRunning;
}

health::Need read_need(const Untagged& value) {
  using enum health::Need;
  return value.among({kNothing, kDrain, kHold, kSlow, kFreeze, kPowerOff});
}

health::Reading read_reading(const Untagged& r) {
  using enum health::Status;
  health::Reading reading{.check = r[0].text(),
                          .subject = r[1].text(),
                          .status = r[2].among({kOk, kPending, kUnknown, kWarning, kFailing}),
                          .message = r[3].text(),
                          .need = read_need(r[4]),
                          .wants_reboot = r[5].as<bool>(),
                          .value = r[6].maybe<std::int64_t>(),
                          .bad_gpus = r[7].each<uint32_t>()};
  if (const Untagged& clue = r[8]; !clue.is_nil())
    reading.clue = {read_cause(clue[0]), clue[1].text(), clue[2].as<Instant>(), clue[3].as<bool>()};
  return reading;
}

HealthRecord read_health(const Untagged& r) {
  HealthRecord health{.drained_by_check = r[1].text(),
                      .heat = read_need(r[2]),
                      .reboots = r[3].as<uint32_t>(),
                      .last_reboot = r[4].as<Instant>(),
                      .first_seen = r[5].maybe<Instant>(),
                      .corrected_errors = r[6].maybe<std::int64_t>()};
  for (const Untagged& pair : r[0].items())
    health.faults[pair[0].text()] = {read_reading(pair[1][0]), pair[1][1].as<bool>()};
  return health;
}

}  // namespace

OldJob read_job(const Untagged& r) {
  using enum JobState;
  OldJob old{.job = {.id = r[0].as<JobId>(),
                     .name = read_name(r[1]),
                     .user = r[2].as<UserId>(),
                     .submitted = r[5].as<Instant>(),
                     .state = r[4].among(
                         {kPending, kRunning, kSuspended, kCompleted, kFailed, kCancelled}),
                     .unmet = read_dependencies(r[8]),
                     .queued = r[26].maybe<Instant>(),
                     .is_forced = r[10].as<bool>(),
                     .avoided_nodes = r[12].texts(),
                     .has_begun = r[9].as<bool>(),
                     .failed_starts = r[13].as<uint32_t>(),
                     .restarts = r[14].as<uint32_t>(),
                     .node_losses = r[15].as<uint32_t>(),
                     .continuations = r[31].as<uint32_t>(),
                     .last_attempt = r[16].as<model::AttemptNumber>()},
             .spec = read_spec(r[3])};
  model::Job& job = old.job;
  model::JobSpec& spec = old.spec;
  spec.has_default_limit = r[28].as<bool>();
  job.not_before = spec.begin;
  if (is_over(job.state)) job.ended = r[7].as<Instant>();

  if (job.last_attempt != model::AttemptNumber{}) job.attempts = {read_attempt(r)};
  if (!job.attempt().started) job.verdict = read_verdict(r[21]);
  if (holds_nodes(job.state)) job.state = state_while_running(job.attempt());

  // That release wrote a cut limit and a hold over the request.
  if (const auto uncut = r[29].maybe<Duration>(); uncut && job.attempt().started) {
    job.attempts.back().cut_limit =
        std::exchange(spec.time_limit, uncut == 0ms ? std::nullopt : uncut);
  }
  if (std::exchange(spec.held, false)) {
    const bool has_failed = job.state == kPending && !job.verdict.summary.empty();
    job.hold = has_failed         ? model::Hold::kFailedStart
               : r[11].as<bool>() ? model::Hold::kAdmin
                                  : model::Hold::kOwner;
  }

  for (const Untagged& event : r[24].items())
    old.history.push_back({event[0].as<Instant>(), model::event::Note{event[1].text()}});
  job.event_count = static_cast<uint32_t>(old.history.size());
  return old;
}

model::Payload read_payload(const Untagged& r) {
  model::Payload payload{.script = r[0].text(),
                         .arguments = r[1].texts(),
                         .umask = r[3].as<uint32_t>(),
                         .logs_in = r[4].as<bool>()};
  for (const Untagged& pair : r[2].items()) payload.environment[pair[0].text()] = pair[1].text();
  return payload;
}

model::ArrayCounts read_array(const Untagged& r) {
  return {r[0].as<JobId>(),    r[1].as<uint32_t>(), r[2].as<uint32_t>(),
          r[3].as<uint32_t>(), r[4].as<uint32_t>(), r[5].as<bool>()};
}

NodeRecord read_node(const Untagged& r) {
  return {.name = r[0].text(),
          .boot = r[1].text(),
          .hardware = r[2].is_nil() ? std::nullopt : std::optional(read_amounts(r[2])),
          .unenforced = r[3].text(),
          .drained_for = r[4].is_nil() ? std::nullopt : std::optional(r[4].text()),
          .drained_by = r[5].maybe<UserId>(),
          .is_off = r[6].as<bool>(),
          .asleep_since = r[7].maybe<Instant>(),
          .health = read_health(r[8])};
}

schedule::UserInfo read_user(const Untagged& r) {
  return {r[0].as<UserId>(), r[1].text(), r[2].texts()};
}

model::Booking read_booking(const Untagged& r) {
  using enum model::Booking::State;
  return {.id = r[0].as<model::BookingId>(),
          .owner = r[1].maybe<UserId>(),
          .group = r[2].text(),
          .name = r[3].text(),
          .nodes = r[4].texts(),
          .from = r[5].as<Instant>(),
          .until = r[6].as<Instant>(),
          .state = r[7].among({kHeld, kCancelled, kReleased, kOver}),
          .was_used = r[8].as<bool>(),
          .token = r[9].text(),
          .takes_any_nodes = r[10].as<bool>()};
}

UsageRecord read_usage(const Untagged& r) {
  return {.month = r[0].text(),
          .group = r[1].text(),
          .user = r[2].as<UserId>(),
          .cpu_seconds = r[3].as<double>(),
          .jobs = r[4].as<uint64_t>(),
          .for_fair_share = {r[5][0].as<double>(), r[5][1].as<Instant>()},
          .billed_seconds = r[3].as<double>()};
}

model::EnergySaving read_saving(const Untagged& r) {
  return {r[0].text(), r[1].as<double>(), r[2].as<double>()};
}

Mail read_mail(const Untagged& r) {
  return {r[0].text(), r[1].text(), r[2].text(), r[3].text(), r[4].as<Instant>(), r[5].as<bool>()};
}

model::LogEntry read_log_entry(const Untagged& r) {
  using enum model::LogEntry::Level;
  return {.at = r[1].as<Instant>(),
          .level = r[2].among({kInfo, kWarning, kAlert}),
          .topic = r[3].text(),
          .nodes = r[4].texts(),
          .text = r[5].text(),
          .by = r[6].maybe<UserId>(),
          .failed_part = r[7].text(),
          .failures = r[8].as<uint32_t>()};
}

ExitStatus read_status(const Untagged& r) { return {r[0].as<int>(), r[1].as<int>()}; }

model::ShortVerdict read_verdict(const Untagged& r) { return {read_cause(r[0]), r[1].text()}; }

model::Usage read_job_usage(const Untagged& r) {
  return {r[0].as<Duration>(), r[1].as<uint64_t>()};
}

}  // namespace muster::store::format_1
