#include "controller/care/pacer.h"

#include <fmt/core.h>

namespace muster::controller {
namespace {

std::string_view deed_for(store::Pace pace) {
  return pace == store::Pace::kFrozen ? "frozen"
         : pace == store::Pace::kHalf ? "at half speed"
                                      : "at full speed again";
}

}  // namespace

Pacer::Pacer(Books& books, Nodes& nodes, Runs& runs) : books_(books), nodes_(nodes), runs_(runs) {
  for (const auto& [id, holding] : nodes_.machine().running()) {
    if (books_.at_hand(id)->pacing.since != Instant{}) paced_.insert(id);
  }
}

void Pacer::review(const std::map<std::string, Wish>& wishes, Instant now) {
  std::set<JobId> ids = paced_;
  if (!wishes.empty()) {
    for (const auto& [id, holding] : nodes_.machine().running()) ids.insert(id);
  }
  std::map<store::Pace, std::pair<Wish, std::vector<JobId>>> changed;
  for (const JobId id : ids) {
    const store::JobRecord& job = *books_.at_hand(id);
    Wish wish{.topic = "jobs"};
    for (const store::Seat& seat : job.seats) {
      const auto found = wishes.find(seat.node);
      if (found != wishes.end() && found->second.pace > wish.pace && job.is_launched &&
          job.stop == store::Stop::kNone && !seat.is_released) {
        wish = found->second;
      }
    }
    if (wish.pace != job.pacing.pace) {
      set(books_.edit(id), wish, now);
      if (job.stop == store::Stop::kNone) {
        changed[wish.pace].first = wish;
        changed[wish.pace].second.push_back(id);
      }
    }
    if (paced_.contains(id)) extend(job, now);
  }
  for (const auto& [pace, change] : changed) {
    const auto& [wish, jobs] = change;
    std::set<std::string> nodes;
    for (const JobId id : jobs) {
      for (const store::Seat& seat : books_.at_hand(id)->seats) nodes.insert(seat.node);
    }
    books_.log({.at = now,
                .topic = wish.topic,
                .nodes = {nodes.begin(), nodes.end()},
                .text = fmt::format("{} {} {}{}{}", count_of(jobs.size(), "job"),
                                    jobs.size() == 1 ? "is" : "are", deed_for(pace),
                                    wish.why.empty() ? "" : ", as ", wish.why)});
  }
}

void Pacer::set(store::JobRecord& job, const Wish& wish, Instant now) {
  job.pacing = {wish.pace, wish.why, now, job.pacing.given(now)};
  paced_.insert(job.id);
  for (const store::Seat& seat : job.seats) tell(job, seat);
  if (job.stop != store::Stop::kNone) return;
  std::string text =
      fmt::format("{}{}{}", deed_for(wish.pace), wish.why.empty() ? "" : ", as ", wish.why);
  if (wish.pace == store::Pace::kFull && job.request.time_limit)
    text +=
        fmt::format(", with {} added to its time limit", format_duration(job.pacing.given_before));
  note(job, now, text);
}

void Pacer::tell(const store::JobRecord& job, const store::Seat& seat) {
  if (seat.is_released) return;
  runs_.send(seat.node, SetPace{.run = {job.id, job.attempt},
                                .pace = job.pacing.pace,
                                .is_last = job.stop != store::Stop::kNone});
}

/// So that backfill plans with the later end.
void Pacer::extend(const store::JobRecord& job, Instant now) {
  schedule::Machine& machine = nodes_.machine();
  const auto running = machine.running().find(job.id);
  if (running == machine.running().end() || !job.request.time_limit) return;
  const Instant until = *job.started + *job.request.time_limit + job.pacing.given(now);
  if (until - running->second.until < 1s) return;
  schedule::Machine::Holding holding = running->second;
  holding.until = until;
  machine.release(job.id);
  machine.occupy(job.id, std::move(holding));
}

void Pacer::remind(const std::string& node) {
  for (const JobId id : paced_) {
    const store::JobRecord& job = *books_.at_hand(id);
    const auto seat = std::ranges::find(job.seats, node, &store::Seat::node);
    if (seat != job.seats.end()) tell(job, *seat);
  }
}

void Pacer::close(store::JobRecord& job, Instant now) {
  if (paced_.erase(job.id) != 0) job.pacing = {.since = now, .given_before = job.pacing.given(now)};
}

void show_pace(store::JobRecord& job, std::string& reason) {
  const store::Pacing& pacing = job.pacing;
  if (pacing.pace == store::Pace::kFull || job.stop != store::Stop::kNone) return;
  if (is_frozen(job)) job.state = store::JobState::kSuspended;
  if (reason.empty()) reason = fmt::format("{}, as {}", deed_for(pacing.pace), pacing.why);
}

}  // namespace muster::controller
