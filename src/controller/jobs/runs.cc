#include "controller/jobs/runs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "controller/jobs/outcome.h"
#include "controller/state/usage.h"

namespace muster::controller {
namespace {

using store::JobRecord;
using store::JobState;
using store::Stop;
using verdict::Cause;

constexpr std::uint32_t kMostFailedStarts = 3;
constexpr const char* kGaveWay = "it had to give way, as a background job";

RunId run_of(const JobRecord& job) { return {job.id, job.attempt}; }

}  // namespace

void send_back(JobRecord& job, Books& books, Lobby& lobby, Instant now) {
  if (job.is_launched) ++job.restarts;
  job.is_launched = false;
  job.seats.clear();
  job.stop = Stop::kNone;
  job.started = job.ended = std::nullopt;
  job.status.reset();
  job.from_log = {};
  job.usage = {};
  job.steps.clear();
  job.gives_way_at.reset();
  if (const auto limit = std::exchange(job.uncut_limit, std::nullopt))
    job.request.time_limit = limit == 0ms ? std::nullopt : limit;
  job.pacing = {};
  if (!job.request.held) job.finding = {};
  books.set_state(job, JobState::kPending);
  lobby.consider(job.id, now);
}

Runs::Runs(const Config& config, Books& books, Nodes& nodes, Lobby& lobby)
    : config_(config), books_(books), nodes_(nodes), lobby_(lobby) {
  for (const auto& [id, job] : books_.jobs()) {
    if (job.state == JobState::kRunning) talks_[id].resize(job.seats.size());
    if (job.state == JobState::kRunning && job.gives_way_at) giving_way_.insert(id);
  }
}

void Runs::start(const schedule::Slot& slot, Instant now) {
  JobRecord& job = books_.edit(slot.job);
  nodes_.scheduler().queue.remove(job.id);  // An earlier start of this pass may have put it back.
  books_.set_state(job, JobState::kRunning);
  job.attempt = store::Attempt{number(job.attempt) + 1};
  job.started = now;
  job.group = nodes_.group_of(job);
  job.finding = {};
  job.is_forced = job.request.held = job.is_held_by_admin = false;
  job.unmet.clear();
  job.request.begin.reset();
  for (const schedule::Share& share : slot.placement) {
    job.seats.push_back({nodes_.at(share.node).config.name, share.tasks, share.resources});
  }
  note(job, now, "started on " + fold_hosts(nodes_of(job)));
  if (slot.until < schedule::end_of(now, job.request.time_limit.value_or(schedule::kNoLimit))) {
    job.uncut_limit = job.request.time_limit.value_or(0ms);
    job.request.time_limit = slot.until - now;
    note(job, now, "its time limit was cut, to end with its booking");
  }
  talks_[job.id].resize(job.seats.size());
  advance(job.id, now);
}

void Runs::stop(JobId id, Stop why, const std::string& summary, Instant now) {
  JobRecord& job = books_.edit(id);
  if (why == Stop::kCancelled) job.request.requeue = false;
  // A cancellation is final, and so is the script's own end, unless the job is to run again.
  if (job.stop != Stop::kCancelled && (job.stop != Stop::kFinished || why == Stop::kRequeued)) {
    job.stop = why;
    job.finding = {Cause::kCancelled, summary};
  }
  advance(id, now);
}

Duration Runs::checkpoint_time(const JobRecord& job) const {
  const schedule::QueuePolicy* queue = config_.policy.queue(job.request.queue);
  return queue != nullptr ? queue->checkpoint_time : config_.rules.kill_after;
}

void Runs::preempt(JobId id, Instant now) {
  if (!talks_.contains(id) || books_.at_hand(id)->stop != Stop::kNone) return;
  JobRecord& job = books_.edit(id);
  note(job, now, "told to give way");
  const std::optional<request::Warning>& warning = job.request.warning;
  if (!job.is_launched || !warning) return stop(id, Stop::kPreempted, kGaveWay, now);
  for (const store::Seat& seat : job.seats)
    send(seat.node, SignalRun{run_of(job), warning->signal, warning->audience});
  job.gives_way_at = now + std::min(warning->before, checkpoint_time(job));
  giving_way_.insert(id);
}

void Runs::on_tick(Instant now) {
  for (const JobId id : std::set(giving_way_)) {
    const JobRecord& job = *books_.at_hand(id);
    if (job.stop == Stop::kNone && job.gives_way_at <= now)
      stop(id, Stop::kPreempted, kGaveWay, now);
  }
}

std::vector<Runs::SeatId> Runs::seats_on(NodeId node) const {
  std::vector<SeatId> found;
  for (const auto& [id, holding] : nodes_.machine().running()) {
    if (std::ranges::count(holding.placement, node, &schedule::Share::node) == 0) continue;
    const auto& seats = books_.at_hand(id)->seats;
    const auto seat = std::ranges::find(seats, nodes_.at(node).config.name, &store::Seat::node);
    found.push_back({id, static_cast<std::size_t>(seat - seats.begin())});
  }
  return found;
}

void Runs::on_hello(NodeId node, const Hello& hello, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  store::NodeRecord& record = books_.edit_node(name);
  const bool has_rebooted = record.boot != clipped(hello.boot);
  record.boot = clipped(hello.boot);
  record.hardware = hello.hardware;
  record.unenforced = clipped(hello.unenforced);
  record.is_off = false;

  // Until all that the node holds has been weighed it counts as absent, and is told nothing new.
  nodes_.at(node).is_connected = false;
  nodes_.at(node).absent_for = 0ms;
  nodes_.at(node).stale.clear();
  const std::vector<SeatId> seats = seats_on(node);
  for (const auto [id, index] : seats) {
    talks_.at(id)[index] = {};
    const JobRecord& job = *books_.at_hand(id);
    if (std::ranges::count(hello.runs, run_of(job), &Report::run) != 0) continue;
    // Otherwise it has never had the Start, which it is safe to send again.
    if (has_rebooted || (job.is_launched && index != 0)) {
      lose(books_.edit(id), index, name + (has_rebooted ? " rebooted" : " lost track of it"), now);
    }
  }
  for (const Report& report : hello.runs) on_report(node, report, now);
  nodes_.at(node).is_connected = true;
  nodes_.refresh(node);
  for (const SeatId& seat : seats) advance(seat.job, now);
}

void Runs::on_report(NodeId node, const Report& report, Instant now) {
  const std::string& name = nodes_.at(node).config.name;
  if (report.outcome) {
    send(name, Forget{report.run});
    if (!report.outcome->node_fault.empty())
      nodes_.drain(node, clipped(report.outcome->node_fault), std::nullopt);
  }
  const JobRecord* job = books_.at_hand(report.run.job);
  if (job != nullptr && job->state == JobState::kRunning && job->attempt == report.run.attempt) {
    const auto seat = std::ranges::find(job->seats, name, &store::Seat::node);
    if (seat != job->seats.end() && !seat->is_released) {
      const auto index = static_cast<std::size_t>(seat - job->seats.begin());
      talks_.at(job->id)[index].knows_run = true;
      talks_.at(job->id)[index].is_ready = report.is_ready;
      if (report.outcome) absorb(books_.edit(job->id), index, *report.outcome, now);
      return advance(job->id, now);
    }
  }
  std::set<RunId>& stale = nodes_.at(node).stale;
  if (report.outcome) {
    stale.erase(report.run);
  } else if (stale.insert(report.run).second) {
    send(name, StopRun{report.run, /*is_stale=*/true});
  }
  nodes_.refresh(node);
}

void Runs::on_down(NodeId node, Instant now) {
  for (const SeatId& seat : seats_on(node)) {
    note(books_.edit(seat.job), now, nodes_.at(node).config.name + " stopped answering");
    advance(seat.job, now);
  }
}

void Runs::give_up_on(NodeId node, const std::string& how, Instant now) {
  for (const auto [id, index] : seats_on(node)) {
    lose(books_.edit(id), index, how, now);
    advance(id, now);
  }
}

void Runs::advance(JobId id, Instant now) {
  if (!talks_.contains(id)) return;
  const JobRecord& job = *books_.at_hand(id);
  if (!job.is_launched || may_be_victim(job)) {
    const auto lost = std::ranges::find_if(job.seats, [&](const store::Seat& seat) {
      return !seat.is_released && nodes_.is_down(node_of(seat));
    });
    if (lost != job.seats.end() &&
        (job.stop == Stop::kNone || (may_be_victim(job) && reruns_after_loss(job)))) {
      books_.edit(id).stop = Stop::kNodeLost;
      books_.edit(id).finding = {Cause::kNodeFailure, lost->node + " stopped answering"};
    }
  }
  job.stop == Stop::kNone ? launch(job, now) : wind_up(job, now);
}

void Runs::launch(const JobRecord& job, Instant now) {
  const std::vector<Talk>& talks = talks_.at(job.id);
  const auto can_be_told = [&](std::size_t i) {
    return !talks[i].knows_run && !job.seats[i].is_released &&
           nodes_.at(node_of(job.seats[i])).is_connected;
  };
  bool others_are_ready = true;
  for (std::size_t i = 1; i < job.seats.size() && !job.is_launched; ++i) {
    if (can_be_told(i)) send_start(job, i);
    others_are_ready = others_are_ready && talks[i].is_ready;
  }
  if (!others_are_ready || !can_be_told(0)) return;
  send_start(job, 0);
  if (job.is_launched) return;
  books_.edit(job.id).is_launched = true;
  lobby_.begin(books_.edit(job.id), now);
}

void Runs::send_start(const JobRecord& job, std::size_t seat) {
  talks_.at(job.id)[seat].knows_run = true;
  // With no script to run, the node fails the start and says so.
  request::Payload payload = books_.payload(job.name.id).value_or(request::Payload{});
  if (seat != 0) payload.script.clear();
  Start start{run_of(job),   job.name,
              job.user,      job.request,
              job.seats,     static_cast<std::uint32_t>(seat),
              job.restarts,  nodes_.total(node_of(job.seats[seat])),
              config_.rules, std::move(payload),
              *job.started};
  // With no signal of its own, a job that checkpoints does so between SIGTERM and SIGKILL.
  const bool continues = job.request.continuations != 0 && job.request.time_limit;
  if (!job.request.warning && (continues || nodes_.machine().running().at(job.id).is_background)) {
    Duration& grace = start.rules.kill_after = checkpoint_time(job);
    if (continues)
      *start.request.time_limit -= grace = std::min(grace, *job.request.time_limit / 2);
    start.payload.environment["MUSTER_CHECKPOINT_SECONDS"] = std::to_string(grace / 1s);
  }
  send(job.seats[seat].node, std::move(start));
}

void Runs::wind_up(const JobRecord& job, Instant now) {
  const bool runs_again =
      job.is_launched && (job.stop == Stop::kRequeued || job.stop >= Stop::kPreempted ||
                          (job.stop == Stop::kNodeLost && reruns_after_loss(job)));
  if (!job.is_launched && !job.seats[0].is_released) release(books_.edit(job.id), 0);
  // The script goes first, so that it can still use the other nodes as it tidies up.
  const bool first_is_settled = job.seats[0].is_released || nodes_.is_down(node_of(job.seats[0]));

  for (std::size_t i = 0; i < job.seats.size(); ++i) {
    if (job.seats[i].is_released) continue;
    const NodeId node = node_of(job.seats[i]);
    if (nodes_.is_down(node) && !runs_again) {
      release(books_.edit(job.id), i);  // What is left there is killed when the node returns.
    } else if (nodes_.at(node).is_connected && (i == 0 || first_is_settled) &&
               !std::exchange(talks_.at(job.id)[i].is_stopping, true)) {
      send(job.seats[i].node, StopRun{.run = run_of(job), .has_failed = may_be_victim(job)});
    }
  }
  if (std::ranges::all_of(job.seats, &store::Seat::is_released)) conclude(books_.edit(job.id), now);
}

void Runs::release(JobRecord& job, std::size_t seat) {
  job.seats[seat].is_released = true;
  nodes_.machine().release(job.id, node_of(job.seats[seat]));
}

void Runs::absorb(JobRecord& job, std::size_t index, const Outcome& outcome, Instant now) {
  using Kind = Outcome::Kind;
  const store::Seat& seat = job.seats[index];
  const std::string problem = fmt::format("on {}, {}", seat.node, clipped(outcome.problem));
  job.usage.cpu_time += std::clamp<Duration>(outcome.usage.cpu_time, 0ms, 1'000'000'000h);
  job.usage.peak_memory_bytes =
      std::max(job.usage.peak_memory_bytes, outcome.usage.peak_memory_bytes);
  if (!outcome.node_fault.empty() && outcome.kind != Kind::kNodeBroken) {
    note(job, now, fmt::format("{} was drained: {}", seat.node, outcome.node_fault));
  }
  if (outcome.kind == Kind::kVanished) return lose(job, index, problem, now);
  release(job, index);

  if (outcome.kind != Kind::kEnded) {
    note(job, now, "could not start: " + problem);
    if (index == 0) job.is_launched = false;
    if (job.stop != Stop::kNone) return;
    job.stop = outcome.kind == Kind::kNodeBroken    ? Stop::kNodeBroken
               : outcome.kind == Kind::kUserUnknown ? Stop::kUserUnknown
                                                    : Stop::kNodeUnsuited;
    job.finding = {Cause::kFilesystem, "it could not start: " + problem};
    if (job.stop != Stop::kNodeBroken) job.avoided_nodes.push_back(seat.node);
    return;
  }

  if (index == 0 && outcome.status) {
    job.status = outcome.status;
    job.ended = std::clamp(outcome.ended.value_or(now), *job.started, std::max(now, *job.started));
    note(job, *job.ended, "its script " + outcome.status->text());
    const store::Finding own = judge(job, outcome);
    if (job.gives_way_at && job.stop == Stop::kNone) {
      job.stop = Stop::kPreempted;
      job.finding = {Cause::kCancelled, kGaveWay};
    }
    // It may have ended by itself before word came to stop it.
    const bool stands =
        job.stop == Stop::kNone ||
        (!outcome.was_stopped &&
         (job.stop == Stop::kCancelled || (job.stop == Stop::kPreempted && !job.gives_way_at) ||
          (job.stop == Stop::kNodeLost && own.cause == Cause::kNone)));
    if (stands) {
      job.stop =
          job.stop == Stop::kNone && goes_on(job, outcome) ? Stop::kContinued : Stop::kFinished;
      job.finding = own;
    }
    if (may_be_victim(job) ||
        (stands && job.request.outlives_nodes && own.cause == Cause::kAppExit)) {
      job.from_log = {std::min(outcome.from_log.cause, Cause::kHang),
                      clipped(outcome.from_log.summary)};
    }
  } else if (job.stop == Stop::kNone) {
    return lose(job, index, seat.node + " ended its part unasked", now);
  }
  if (outcome.ran_out_of_memory) {
    note(job, now,
         fmt::format("the kernel killed one of its processes on {} for want of memory", seat.node));
    if (job.stop == Stop::kFinished && job.finding.cause != Cause::kNone &&
        job.finding.cause != Cause::kTimeLimit) {
      job.finding = out_of_memory(seat);
      job.from_log = {};
    }
  }
}

void Runs::lose(JobRecord& job, std::size_t seat, const std::string& how, Instant now) {
  release(job, seat);
  note(job, now, how);
  if (job.is_launched && seat != 0 && job.request.outlives_nodes) return;
  if (job.stop != Stop::kNone && !may_be_victim(job)) return;
  job.stop = Stop::kNodeLost;
  job.finding = {Cause::kNodeFailure, how};
  job.from_log = {};
}

bool Runs::reruns_after_loss(const JobRecord& job) const {
  return job.request.requeue && job.node_losses < config_.max_requeues;
}

void Runs::conclude(JobRecord& job, Instant now) {
  talks_.erase(job.id);
  giving_way_.erase(job.id);
  if (job.is_launched) charge_attempt(job, books_, nodes_.scheduler().accounts, now);
  before_conclusion(job, now);
  switch (job.stop) {
    case Stop::kNone:
    case Stop::kFinished:
      return lobby_.end(
          job, job.finding.cause == Cause::kNone ? JobState::kCompleted : JobState::kFailed, now);
    case Stop::kCancelled:
      job.from_log = {};
      return lobby_.end(job, JobState::kCancelled, now);
    case Stop::kRequeued:
      return send_back(job, books_, lobby_, now);
    case Stop::kPreempted:
      if (job.is_launched && !job.request.requeue)
        return lobby_.end(job, JobState::kCancelled, now);
      note(job, now, "requeued, as it gave way");
      return send_back(job, books_, lobby_, now);
    case Stop::kContinued:
      note(job, now,
           fmt::format("requeued to go on past its time limit ({} of {})", ++job.continuations,
                       job.request.continuations));
      job.queued.reset();
      return send_back(job, books_, lobby_, now);
    case Stop::kNodeLost:
      if (job.is_launched && !reruns_after_loss(job)) {
        job.finding.summary = "it lost a node: " + job.finding.summary;
        job.from_log = {};
        return lobby_.end(job, JobState::kFailed, now);
      }
      if (job.is_launched) ++job.node_losses;
      note(job, now, "requeued, as it lost a node");
      return send_back(job, books_, lobby_, now);
    case Stop::kNodeBroken:
    case Stop::kNodeUnsuited:
    case Stop::kUserUnknown:
      return conclude_failed_start(job, now);
  }
}

void Runs::conclude_failed_start(JobRecord& job, Instant now) {
  // Past a few tries the fault is the job's, and it must not be left to drain the whole cluster.
  if (++job.failed_starts >= kMostFailedStarts || !nodes_.check_possible(job)) {
    job.failed_starts = 0;
    job.avoided_nodes.clear();
    if (job.stop == Stop::kNodeUnsuited) return lobby_.end(job, JobState::kFailed, now);
    job.request.held = true;  // It is for the site to mend, and the job can wait for that.
    note(job, now, "held, as no node would start it");
  }
  send_back(job, books_, lobby_, now);
}

}  // namespace muster::controller
