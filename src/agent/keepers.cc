#include "agent/keepers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "controller/daemon/log.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/self.h"

namespace muster::agent {
namespace {

using controller::Outcome;

constexpr int kMostSweeps = 3;
constexpr Duration kLongestSweepPause = 10s;

/// The lowest numbers that are not taken. Past `total` they are shared, as when a node has shrunk.
std::vector<std::uint32_t> pick(std::uint32_t count, std::uint32_t total,
                                const std::set<std::uint32_t>& taken) {
  std::set<std::uint32_t> picked;
  for (std::uint32_t i = 0; i < total && picked.size() < count; ++i) {
    if (!taken.contains(i)) picked.insert(i);
  }
  for (std::uint32_t i = 0; i < total && picked.size() < count; ++i) picked.insert(i);
  return {picked.begin(), picked.end()};
}

Outcome broken(const Error& error) {
  return {.kind = Outcome::Kind::kNodeBroken, .problem = error.text(), .node_fault = error.text()};
}

}  // namespace

Keepers::Keepers(os::EventLoop& loop, os::Children& children, Site site, Tell tell)
    : loop_(loop), children_(children), site_(std::move(site)), tell_(std::move(tell)) {
  for (const std::string& name : os::list_directory(site_.folder)) {
    if (name.ends_with(".run")) adopt(site_.folder + "/" + name);
  }
}

std::string Keepers::path_of(RunId id) const {
  return fmt::format("{}/{}.{}.run", site_.folder, number(id.job), number(id.attempt));
}

void Keepers::adopt(const std::string& path) {
  if (const auto file = read_run_file(path)) {
    const RunId id = file->assignment.start.run;
    Run& run = runs_[id] = {.assignment = file->assignment, .report = {.run = id}};
    if (attach(run)) return;
    // Read again, now that its keeper is known to have gone.
    if (read_run_file(path).value_or(*file).has_begun) return on_keeper_gone(run);
    runs_.erase(id);
  }
  unlink(path.c_str());  // Nothing was begun, so the controller may as well send it again.
}

std::vector<controller::Report> Keepers::reports() const {
  std::vector<controller::Report> all;
  all.reserve(runs_.size());
  for (const auto& [id, run] : runs_) all.push_back(run.report);
  return all;
}

std::vector<Assignment> Keepers::assignments() const {
  std::vector<Assignment> all;
  for (const auto& [id, run] : runs_) {
    if (!run.report.outcome) all.push_back(run.assignment);
  }
  return all;
}

bool Keepers::is_idle() const {
  return std::ranges::none_of(runs_, [this](const auto& entry) { return is_running(entry.first); });
}

bool Keepers::is_running(RunId id) const {
  const auto run = runs_.find(id);
  return run != runs_.end() && !run->second.report.outcome;
}

Assignment Keepers::assign(controller::Start start) const {
  std::set<std::uint32_t> busy_slots;
  std::set<std::uint32_t> busy_gpus(bad_gpus_.begin(), bad_gpus_.end());
  for (const auto& [id, run] : runs_) {
    if (run.report.outcome) continue;
    busy_slots.insert(run.assignment.cpu_slots.begin(), run.assignment.cpu_slots.end());
    busy_gpus.insert(run.assignment.gpus.begin(), run.assignment.gpus.end());
  }
  Assignment given{.start = std::move(start),
                   .token = os::random_hex(16),
                   .keeper_cgroup = site_.keeper_cgroup,
                   .config_file = site_.config_file};
  const schedule::Resources& node = given.start.node;
  given.cpu_slots = pick(given.seat().resources.cpus, node.cpus, busy_slots);
  given.gpus = pick(given.seat().resources.gpus,
                    node.gpus + static_cast<std::uint32_t>(bad_gpus_.size()), busy_gpus);
  // Where more CPUs are declared than there are, the kernel shares them out better than we could.
  if (node.cpus <= site_.cpus.size()) {
    for (const std::uint32_t slot : given.cpu_slots) given.cpus.push_back(site_.cpus[slot]);
    std::ranges::sort(given.cpus);
  }
  given.cgroup =
      site_.cgroup.child(fmt::format("muster-job-{}-{}", number(given.start.run.job), given.token));
  if (given.cpus.empty()) given.cgroup.cpuset.clear();
  return given;
}

void Keepers::on(controller::Start start) {
  const RunId id = start.run;
  if (const auto known = runs_.find(id); known != runs_.end()) return tell_(known->second.report);
  if (start.seat >= start.seats.size()) return;
  const std::string payload = encode_payload(std::exchange(start.payload, {}));
  Assignment assignment = assign(std::move(start));
  Run& run = runs_[id] = {.assignment = std::move(assignment), .report = {.run = id}};
  const auto started = create_run_file(path_of(id), run.assignment).and_then([&] {
    return start_keeper(run, payload);
  });
  if (!started) conclude(run, broken(started.error()));
}

/// The socket is made first, so that from now on whoever can connect knows that a keeper lives.
Result<void> Keepers::start_keeper(Run& run, std::string_view payload) {
  const auto listener = os::listen_locally(run.assignment.socket_name());
  if (!listener) return fail(listener.error());
  const auto input = os::make_memory_file(payload);
  if (!input) return fail(input.error());
  if (!attach(run)) return fail(system_error("cannot reach a keeper"));
  const auto pid =
      children_.start({.arguments = {os::installed_file("muster-keeper"), path_of(run.report.run)},
                       .directory = "/",
                       .fds = {{STDIN_FILENO, input->get()}, {kKeeperListenerFd, listener->get()}},
                       .grouping = os::Grouping::kOwnSession},
                      [](ExitStatus) {});
  if (pid) return {};
  run.link.reset();
  return fail(pid.error());
}

bool Keepers::attach(Run& run) {
  auto socket = os::connect_locally(run.assignment.socket_name());
  if (!socket || !os::own_peer(socket->get())) return false;
  run.link = std::make_unique<wire::Link>(
      loop_, wire::plain_stream(std::move(*socket)),
      wire::Link::Handlers{
          .on_frame = [this, &run](std::string_view frame) { on_frame(run, frame); },
          .on_close = [this, &run] { on_keeper_gone(run); }});
  return true;
}

void Keepers::on_frame(Run& run, std::string_view frame) {
  const auto message = controller::decode_up(frame);
  if (!message) return;
  if (const auto* report = std::get_if<controller::Report>(&*message)) run.report = *report;
  tell_(*message);
}

void Keepers::on_keeper_gone(Run& run) {
  run.link.reset();
  if (run.report.outcome) return;
  const auto file = read_run_file(path_of(run.report.run));
  if (file && file->outcome) return conclude(run, *file->outcome);
  if (file && !file->has_begun) {
    return conclude(run,
                    {.kind = Outcome::Kind::kNodeUnsuited, .problem = "its keeper died at once"});
  }
  // A keeper with no payload kills what the last one left, and runs the epilog.
  controller::log(
      fmt::format("cleaning up after job {}, whose keeper has gone", number(run.report.run.job)));
  ++run.sweeps;
  sweep(run, 10ms);
}

void Keepers::sweep(Run& run, Duration pause) {
  if (run.sweeps <= kMostSweeps) {
    if (start_keeper(run, "")) return;
    // A process that is dying closes its connection first, and may still hold the socket's name.
    if (pause <= kLongestSweepPause) {
      run.retry = loop_.after(pause, [this, &run, pause] { sweep(run, 2 * pause); });
      return;
    }
  }
  conclude(run, {.kind = Outcome::Kind::kVanished,
                 .problem = "its keeper died",
                 .node_fault =
                     fmt::format("could not clean up after job {}", number(run.report.run.job))});
}

void Keepers::conclude(Run& run, Outcome outcome) {
  run.report.outcome = std::move(outcome);
  tell_(run.report);
}

bool Keepers::pass_on(RunId id, const controller::ToAgent& message) {
  const auto run = runs_.find(id);
  if (run == runs_.end() || !run->second.link || run->second.report.outcome) return false;
  run->second.link->send(controller::encode_down(message));
  return true;
}

void Keepers::on(const controller::StopRun& stop) {
  if (pass_on(stop.run, stop) || runs_.contains(stop.run)) return;
  tell_(controller::Report{.run = stop.run, .outcome = Outcome{.was_stopped = true}});
}

void Keepers::on(const controller::Forget& forget) {
  const auto run = runs_.find(forget.run);
  if (run == runs_.end() || !run->second.report.outcome) return;
  unlink(path_of(forget.run).c_str());
  runs_.erase(run);
}

void Keepers::on(const controller::SignalRun& signal) { pass_on(signal.run, signal); }

void Keepers::on(const controller::StartStep& step) {
  if (pass_on(step.run, step)) return;
  tell_(client::StepEnded{
      step.step.token, {.code = 255}, "", "the job is not running on this node\n"});
}

}  // namespace muster::agent
