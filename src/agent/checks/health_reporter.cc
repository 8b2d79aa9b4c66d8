#include "agent/checks/health_reporter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/blocked.h"
#include "agent/keeper/tmpdir.h"
#include "agent/keeper/variables.h"
#include "os/files.h"
#include "os/process_table.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

using health::Need;
using WriteRates = std::map<JobId, std::uint64_t>;

constexpr Duration kWriteSample = 500ms;

/// Kills again what a keeper could not, and tidies up once it has gone.
std::optional<health::Reading> check_survivors(const std::string& folder) {
  Strings found;
  for (const std::string& name : os::list_directory(folder)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    const auto file = name.ends_with(kSurvivorsEnding) ? read_attempt_file(path) : std::nullopt;
    if (!file) continue;
    const Assignment& assignment = file->assignment;
    const std::vector<pid_t> left = assignment.cgroup.processes();
    for (const pid_t pid : left) kill(pid, SIGKILL);
    if (!left.empty()) {
      found.push_back(fmt::format("process {} of job {} will not die", left.front(),
                                  number(assignment.start.id.job)));
      continue;
    }
    assignment.cgroup.remove();
    if (const Strings removal = temporary_files_removal(assignment); !removal.empty())
      RealSystem().run(removal);
    unlink(path.c_str());
  }
  if (found.empty()) return health::ok("none");
  health::Reading reading = health::failing(join(found, "; "), Need::kDrain);
  reading.wants_reboot = true;
  return reading;
}

/// What a process has written passes to its parent when it is reaped, so the sum loses nothing.
std::uint64_t bytes_written_by(const Assignment& assignment) {
  std::uint64_t total = 0;
  for (const pid_t pid : marked_processes(assignment)) {
    const std::string counts = os::proc_file(pid, "io");
    total += os::count_in(counts, "wchar:");
  }
  return total;
}

WriteRates sample_writes(const std::vector<Assignment>& assignments) {
  WriteRates rates;
  for (const Assignment& one : assignments) rates[one.start.id.job] = bytes_written_by(one);
  std::this_thread::sleep_for(kWriteSample);
  for (const Assignment& one : assignments) {
    std::uint64_t& rate = rates[one.start.id.job];
    rate = (std::max(bytes_written_by(one), rate) - rate) * (1s / kWriteSample);
  }
  std::erase_if(rates, [](const auto& entry) { return entry.second == 0; });
  return rates;
}

/// Those with a thread that stays blocked for two seconds.
std::vector<protocol::AttemptId> sample_blocked(const std::vector<Assignment>& assignments) {
  constexpr int kSamples = 10;
  std::map<protocol::AttemptId, std::set<pid_t>> threads;
  for (const Assignment& one : assignments)
    threads[one.start.id] = blocked_threads(marked_processes(one));
  for (int sample = 0; sample < kSamples; ++sample) {
    std::this_thread::sleep_for(200ms);
    for (auto& [id, blocked] : threads) keep_blocked(blocked);
  }
  std::vector<protocol::AttemptId> ids;
  for (const auto& [id, blocked] : threads) {
    if (!blocked.empty()) ids.push_back(id);
  }
  return ids;
}

}  // namespace

HealthReporter::HealthReporter(os::EventLoop& loop, os::Children& children, Keepers& keepers,
                               const std::string& name, const std::string& folder,
                               const protocol::Watch& watch, std::optional<Uplink>& uplink)
    : children_(children),
      keepers_(keepers),
      name_(name),
      uplink_(uplink),
      monitor_(loop, children, {folder + "/health", CheckStates::Saving::kWhatLasts},
               {{.name = "survivors",
                 .measure = [attempts_folder = folder + "/runs"](
                                health::CheckContext&) { return check_survivors(attempts_folder); },
                 .limit = 5min,
                 .gates_admission = true,
                 .explains_failures = true}},
               [this] { on_change(); }) {
  monitor_.set_idle(keepers_.is_idle());
  on(watch);
}

void HealthReporter::on(const protocol::Watch& watch) {
  monitor_.watch(watch.settings, {.name = name_,
                                  .runs_jobs = watch.runs_jobs,
                                  .gpus = watch.gpus,
                                  .is_slowed = watch.is_slowed,
                                  .may_repair = true});
}

protocol::HealthStatus HealthReporter::health() {
  return {monitor_.readings(), os::now(), monitor_.take_actions(), bytes_a_second_,
          pace_.stalled_jobs()};
}

void HealthReporter::send(const protocol::FromAgent& message) {
  if (uplink_) uplink_->send(message);
}

/// The checks' actions are kept until there is a connection.
void HealthReporter::send_health() {
  if (uplink_ && uplink_->is_open()) send(health());
}

void HealthReporter::on_change() {
  bool is_filling = false;
  const std::vector<health::Reading> readings = monitor_.readings();
  for (const health::Reading& reading : readings) {
    if (reading.check == health::kGpus && reading.value) keepers_.set_bad_cards(reading.bad_gpus);
    is_filling = is_filling || (reading.check == health::kSpace && is_bad(reading.status));
  }
  pace_.on_readings(readings);
  pace_jobs();
  look_for_stalls();
  if (!is_filling) bytes_a_second_.clear();
  if (is_filling && pace_.for_all() == model::Pace::kFull) measure_writers();
  send_health();
}

void HealthReporter::pace_jobs() {
  std::vector<protocol::AttemptId> running;
  for (const protocol::Report& report : keepers_.reports()) {
    if (!report.outcome) running.push_back(report.id);
  }
  for (const protocol::SetPace& order : pace_.take_orders(running)) keepers_.on(order);
}

/// Goes on for as long as a mount hangs and a job is not yet known to wait for it.
void HealthReporter::look_for_stalls() {
  if (!pace_.has_hung_mount() || looks_for_stalls_) return;
  std::vector<Assignment> unsure = keepers_.assignments();
  std::erase_if(unsure, [&](const Assignment& one) { return pace_.is_stalled(one.start.id); });
  if (unsure.empty()) return;
  looks_for_stalls_ = true;
  children_.capture_forked([&] { return wire::encode(sample_blocked(unsure)); }, 1min,
                           [this](const std::optional<std::string>& bytes) {
                             looks_for_stalls_ = false;
                             const auto ids =
                                 wire::decode<std::vector<protocol::AttemptId>>(bytes.value_or(""));
                             if (!ids) return;
                             for (const protocol::AttemptId id : *ids) pace_.on_blocked(id);
                             pace_jobs();
                             if (!ids->empty()) send_health();
                             look_for_stalls();
                           });
}

void HealthReporter::measure_writers() {
  if (keepers_.is_idle() || std::exchange(is_measuring_, true)) return;
  children_.capture_forked([this] { return wire::encode(sample_writes(keepers_.assignments())); },
                           1min,
                           [this](const std::optional<std::string>& bytes) {
                             is_measuring_ = false;
                             auto rates = wire::decode<WriteRates>(bytes.value_or(""));
                             // Jobs that have since been frozen are still the ones to name.
                             if (!rates || rates->empty()) return;
                             bytes_a_second_ = std::move(*rates);
                             send_health();
                           });
}

void HealthReporter::after_start() {
  monitor_.set_idle(keepers_.is_idle());
  if (pace_.for_all() == model::Pace::kFrozen) pace_jobs();
}

void HealthReporter::after_stop(const protocol::StopAttempt& stop) {
  if (stop.has_failed && keepers_.is_running(stop.id)) failed_elsewhere_.insert(stop.id);
}

void HealthReporter::forward(const protocol::Report& report) {
  const auto& outcome = report.outcome;
  if (outcome) monitor_.set_idle(keepers_.is_idle());
  const bool has_failed =
      outcome && (failed_elsewhere_.erase(report.id) != 0 || outcome->has_survivors ||
                  outcome->kind == protocol::Outcome::Kind::kNodeUnsuited ||
                  (outcome->status && !outcome->status->ok() && !outcome->was_stopped));
  if (!has_failed) return send(report);
  monitor_.look_for_clues([this, report] {
    send_health();
    send(report);
  });
}

}  // namespace muster::agent
