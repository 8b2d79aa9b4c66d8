#include "agent/keepers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "model/checkpoint.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/log.h"
#include "os/self.h"
#include "os/system_root.h"
#include "os/users.h"

namespace muster::agent {
namespace {

using protocol::Outcome;

constexpr int kMostSweeps = 3;
constexpr Duration kLongestSweepPause = 10s;

Outcome broken(const Error& error) {
  return {.kind = Outcome::Kind::kNodeBroken, .problem = error.text(), .node_fault = error.text()};
}

}  // namespace

Keepers::Keepers(os::EventLoop& loop, os::Children& children, std::string folder, NodeFacts node,
                 Tell tell)
    : loop_(loop),
      children_(children),
      folder_(std::move(folder)),
      node_(std::move(node)),
      tell_(std::move(tell)) {
  for (const std::string& name : os::list_directory(folder_)) {
    if (name.ends_with(".run")) adopt(folder_ + "/" + name);
  }
}

std::string Keepers::path_of(protocol::AttemptId id) const {
  return fmt::format("{}/{}.{}.run", folder_, number(id.job), number(id.attempt));
}

void Keepers::adopt(const std::string& path) {
  if (const auto file = read_attempt_file(path)) {
    const protocol::AttemptId id = file->assignment.start.id;
    LocalAttempt& local = attempts_[id] = {.assignment = file->assignment, .report = {.id = id}};
    if (attach(local)) return;
    // Read again, now that its keeper is known to have gone.
    if (read_attempt_file(path).value_or(*file).has_begun) return on_keeper_gone(local);
    attempts_.erase(id);
  } else if (auto old = OldKeeper::find(path); old && (old->is_alive() || old->file().has_begun)) {
    return adopt_old(std::move(*old));
  }
  unlink(path.c_str());  // Nothing was begun, so the controller may as well send it again.
}

void Keepers::adopt_old(OldKeeper keeper) {
  constexpr Duration kPollPeriod = 250ms;
  const protocol::AttemptId id = keeper.file().assignment.start.id;
  os::log(
      fmt::format("job {} was started by Muster 0.1; it is left to end, and can only be cancelled",
                  number(id.job)));
  LocalAttempt& local =
      attempts_[id] = {.assignment = keeper.file().assignment, .report = {id, /*is_ready=*/true}};
  local.old = std::move(keeper);
  local.timer = loop_.every(kPollPeriod, [this, &local] { check_old(local); });
}

void Keepers::check_old(LocalAttempt& local) {
  if (local.old->is_alive()) return;
  local.timer.cancel();
  if (auto outcome = local.old->outcome()) return conclude(local, std::move(*outcome));
  // It was killed, so one of our own keepers cleans up after it.
  local.old.reset();
  const std::string path = path_of(local.report.id);
  unlink(path.c_str());
  static_cast<void>(
      create_attempt_file(path, local.assignment).and_then([&] { return mark_begun(path); }));
  on_keeper_gone(local);
}

std::vector<protocol::Report> Keepers::reports() const {
  std::vector<protocol::Report> all;
  all.reserve(attempts_.size());
  for (const auto& [id, local] : attempts_) all.push_back(local.report);
  return all;
}

std::vector<Assignment> Keepers::assignments() const {
  std::vector<Assignment> all;
  for (const auto& [id, local] : attempts_) {
    if (!local.report.outcome) all.push_back(local.assignment);
  }
  return all;
}

std::vector<protocol::StartAttempt> Keepers::starts() const {
  std::vector<protocol::StartAttempt> all;
  all.reserve(attempts_.size());
  for (const auto& [id, local] : attempts_) all.push_back(local.assignment.start);
  return all;
}

std::optional<protocol::PastAttempt> Keepers::as_past(protocol::AttemptId id) const {
  const auto local = attempts_.find(id);
  if (local == attempts_.end() || !local->second.report.outcome) return std::nullopt;
  return protocol::as_past(local->second.assignment.start, *local->second.report.outcome);
}

bool Keepers::all_take_leases() const {
  return std::ranges::none_of(attempts_,
                              [](const auto& entry) { return entry.second.old.has_value(); });
}

bool Keepers::is_idle() const {
  return std::ranges::none_of(attempts_,
                              [this](const auto& entry) { return is_running(entry.first); });
}

bool Keepers::is_running(protocol::AttemptId id) const {
  const auto local = attempts_.find(id);
  return local != attempts_.end() && !local->second.report.outcome;
}

void Keepers::on(protocol::StartAttempt start) {
  const protocol::AttemptId id = start.id;
  if (const auto known = attempts_.find(id); known != attempts_.end())
    return tell_(known->second.report);
  if (!start.is_whole()) return;
  if (geteuid() != 0) start.settings.has_private_tmp = false;  // Only root can mount.
  const std::string briefing =
      encode_briefing({std::exchange(start.payload, {}), std::exchange(start.peers, {}), lease_});
  // A suspended job lends its CPUs, and keeps its GPUs.
  resource::Share busy;
  for (const auto& [other, local] : attempts_) {
    if (local.report.outcome) continue;
    const bool is_lender = std::ranges::count(start.lenders, other.job) != 0;
    busy +=
        is_lender ? resource::Share{.gpus = local.assignment.share.gpus} : local.assignment.share;
  }
  Assignment assignment = assign(std::move(start), node_, std::move(busy), os::random_hex(16));
  assignment.link_name = os::random_hex(16);
  LocalAttempt& local = attempts_[id] = {.assignment = std::move(assignment), .report = {.id = id}};
  if (local.assignment.share.gpus.size() < local.assignment.own().resources.gpus)
    return conclude(local, {.kind = Outcome::Kind::kNodeUnsuited,
                            .problem = "too few of its GPUs are free and working"});
  const auto started = create_attempt_file(path_of(id), local.assignment).and_then([&] {
    return start_keeper(local, briefing);
  });
  if (!started) conclude(local, broken(started.error()));
}

/// The socket is made first, so that from now on whoever can connect knows that a keeper lives.
Result<void> Keepers::start_keeper(LocalAttempt& local, std::string_view briefing) {
  const auto listener = os::listen_locally(local.assignment.socket_name());
  if (!listener) return fail(listener.error());
  const auto input = os::make_memory_file(briefing);
  if (!input) return fail(input.error());
  if (!attach(local)) return fail(system_error("cannot reach a keeper"));
  Environment environment = os::own_environment();
  // Its meter must find the GPUs' library where we have found it.
  std::erase_if(environment, [](const auto& entry) {
    return entry.first != os::kSystemRootVariable && entry.first != "LD_LIBRARY_PATH";
  });
  const auto pid =
      children_.start({.arguments = {os::installed_file("muster-keeper"), path_of(local.report.id)},
                       .environment = environment,
                       .directory = "/",
                       .fds = {{STDIN_FILENO, input->get()}, {kKeeperListenerFd, listener->get()}},
                       .grouping = os::Grouping::kOwnSession},
                      [](ExitStatus) {});
  if (pid) return {};
  local.link.reset();
  return fail(pid.error());
}

bool Keepers::attach(LocalAttempt& local) {
  auto socket = os::connect_locally(local.assignment.socket_name());
  if (!socket || !os::own_peer(socket->get())) return false;
  local.link = std::make_unique<wire::Link>(
      loop_, wire::plain_stream(std::move(*socket)),
      wire::Link::Handlers{
          .on_frame = [this, &local](std::string_view frame) { on_frame(local, frame); },
          .on_close = [this, &local] { on_keeper_gone(local); }});
  return true;
}

void Keepers::on_frame(LocalAttempt& local, std::string_view frame) {
  const auto message = protocol::decode_up(frame).message;
  if (!message) return;
  if (const auto* report = std::get_if<protocol::Report>(&*message)) local.report = *report;
  tell_(*message);
}

void Keepers::on_keeper_gone(LocalAttempt& local) {
  local.link.reset();
  if (local.report.outcome) return;
  const auto file = read_attempt_file(path_of(local.report.id));
  if (file && file->outcome) return conclude(local, *file->outcome);
  if (file && !file->has_begun) {
    return conclude(local,
                    {.kind = Outcome::Kind::kNodeUnsuited, .problem = "its keeper died at once"});
  }
  // A keeper with no payload kills what the last one left, and runs the epilog.
  os::log(
      fmt::format("cleaning up after job {}, whose keeper has gone", number(local.report.id.job)));
  ++local.sweeps;
  sweep(local, 10ms);
}

void Keepers::sweep(LocalAttempt& local, Duration pause) {
  if (local.sweeps <= kMostSweeps) {
    if (start_keeper(local, "")) return;
    // A process that is dying closes its connection first, and may still hold the socket's name.
    if (pause <= kLongestSweepPause) {
      local.timer = loop_.after(pause, [this, &local, pause] { sweep(local, 2 * pause); });
      return;
    }
  }
  conclude(local, {.kind = Outcome::Kind::kVanished,
                   .problem = "its keeper died",
                   .node_fault = fmt::format("could not clean up after job {}",
                                             number(local.report.id.job))});
}

void Keepers::conclude(LocalAttempt& local, Outcome outcome) {
  local.report.outcome = std::move(outcome);
  tell_(local.report);
}

bool Keepers::pass_on(protocol::AttemptId id, const protocol::ToAgent& message) {
  const auto local = attempts_.find(id);
  if (local == attempts_.end() || !local->second.link || local->second.report.outcome) return false;
  local->second.link->send(protocol::encode_down(message));
  return true;
}

void Keepers::on(const protocol::StopAttempt& stop) {
  const auto local = attempts_.find(stop.id);
  if (local != attempts_.end() && local->second.old) return local->second.old->stop();
  if (pass_on(stop.id, stop) || local != attempts_.end()) return;
  tell_(protocol::Report{.id = stop.id, .outcome = Outcome{.was_stopped = true}});
}

void Keepers::on(const protocol::Forget& forget) {
  const auto local = attempts_.find(forget.id);
  if (local == attempts_.end() || !local->second.report.outcome) return;
  unlink(path_of(forget.id).c_str());
  if (local->second.link) local->second.link->send(protocol::encode_down(forget));
  attempts_.erase(local);
}

void Keepers::on(const protocol::Lease& lease) {
  lease_ = lease;
  const std::string frame = protocol::encode_down(lease);
  for (const auto& [id, local] : attempts_) {
    if (local.link) local.link->send(frame);
  }
}

bool Keepers::is_old(protocol::AttemptId id) const {
  return attempts_.contains(id) && attempts_.at(id).old;
}

void Keepers::on(const protocol::SignalAttempt& signal) {
  if (pass_on(signal.id, signal) || !is_old(signal.id)) return;
  os::log(fmt::format("job {} was started by Muster 0.1, and cannot be sent a signal",
                      number(signal.id.job)));
}

void Keepers::on(const protocol::SetPace& pace) {
  if (pass_on(pace.id, pace) || !is_old(pace.id) || pace.pace == model::Pace::kFull) return;
  tell_(protocol::PaceFailed{pace.id, "was started by Muster 0.1, and cannot be slowed or frozen"});
}

void Keepers::on(const protocol::SetTimeLimit& limit) {
  if (pass_on(limit.id, limit) || !is_old(limit.id)) return;
  os::log(fmt::format("job {} was started by Muster 0.1, and keeps its first time limit",
                      number(limit.id.job)));
}

void Keepers::on(const protocol::DropCheckpoint& drop) {
  if (!base_name(drop.folder).starts_with(model::kCheckpointFolderPrefix)) return;
  const auto remove = [&] {
    const auto user = os::find_user(number(drop.user));
    if (user && os::become_user(*user)) os::remove_tree(drop.folder);
    return std::string();
  };
  children_.capture_forked(remove, 1h, [](const auto&) {});
}

void Keepers::on(const protocol::StartCommand& message) {
  if (!pass_on(message.id, message)) refuse_command(message.id, message.command.token);
}

void Keepers::on(const protocol::StartProbe& message) {
  if (!pass_on(message.id, message)) refuse_command(message.id, message.token);
}

void Keepers::refuse_command(protocol::AttemptId id, const std::string& token) {
  tell_(protocol::CommandEnded{
      token,
      {.code = 255},
      "",
      is_old(id) ? "the job was started by Muster 0.1, and can start nothing more\n"
                 : "the job is not running on this node\n"});
}

}  // namespace muster::agent
