#include "schedule/backfill.h"

#include <algorithm>

#include "base/ids.h"

namespace muster::schedule {
namespace {

using Rooms = std::vector<Room>;

void take(Rooms& rooms, const Placement& placement) {
  for (const Share& share : placement) rooms[number(share.node)].free -= share.resources;
}

class Pass {
 public:
  Pass(Queue& queue, Machine& machine, Instant now)
      : queue_(queue), machine_(machine), now_(now), rooms_(machine.rooms()) {
    for (const Room& room : rooms_) free_cpus_ += room.free.cpus;
  }

  Decisions run() {
    if (free_cpus_ == 0) return {};
    Walk walk(queue_);
    for (auto stop = walk.next(); stop && free_cpus_ > 0; stop = walk.next()) {
      // Room only shrinks in a pass, so where one job must wait, so must the rest of its line.
      const Demand& demand = stop->line->first;
      const Instant end = end_of(now_, demand.limit);
      auto placement = demand.shape.cpus() <= free_cpus_ ? fit(demand.shape, rooms_) : std::nullopt;
      if (!placement && !decisions_.head) reserve(stop->job, demand.shape);
      if (placement && decisions_.head && (end > decisions_.head->at || end == kNever)) {
        placement = fit_beside_head(demand.shape, std::move(*placement));
      }
      if (!placement) continue;
      walk.go_on_behind(*stop);
      start(stop->job, end, std::move(*placement));
    }
    return std::move(decisions_);
  }

 private:
  std::optional<Placement> fit(const Shape& shape, const Rooms& rooms) {
    ++decisions_.fits_tried;
    return place(shape, rooms);
  }

  void start(JobId job, Instant end, Placement placement) {
    take(rooms_, placement);
    for (const Share& share : placement) free_cpus_ -= share.resources.cpus;
    queue_.remove(job);
    machine_.occupy(job, {end, placement});
    decisions_.starts.push_back({job, now_, std::move(placement)});
  }

  Rooms rooms_at(Instant moment) const {
    Rooms rooms = machine_.empty_rooms();
    for (const auto& [job, holding] : machine_.running()) {
      if (holding.until > moment) take(rooms, holding.placement);
    }
    return rooms;
  }

  /// Finds the first moment at which enough jobs will have ended.
  void reserve(JobId job, const Shape& shape) {
    if (!fit(shape, machine_.empty_rooms())) return;
    std::vector<Instant> ends;
    ends.reserve(machine_.running().size());
    for (const auto& [id, holding] : machine_.running())
      ends.push_back(std::max(holding.until, now_));
    std::ranges::sort(ends);
    const Instant at = *std::ranges::partition_point(
        ends, [&](Instant moment) { return !fit(shape, rooms_at(moment)); });
    head_shape_ = shape;
    rooms_then_ = rooms_at(at);
    decisions_.head = {job, at, *fit(shape, rooms_then_)};
  }

  /// For a job that will still be running when the head's time comes.
  std::optional<Placement> fit_beside_head(const Shape& shape, Placement first_choice) {
    Rooms then = rooms_then_;
    take(then, first_choice);
    if (auto moved = fit(head_shape_, then)) {
      decisions_.head->placement = std::move(*moved);
      rooms_then_ = std::move(then);
      return first_choice;
    }
    // That spot is one the head cannot do without. There may be others that it has no use for.
    Rooms spare = rooms_then_;
    take(spare, decisions_.head->placement);
    for (std::size_t i = 0; i < spare.size(); ++i) {
      const Resources& now = rooms_[i].free;
      Resources& free = spare[i].free;
      free = {std::min(free.cpus, now.cpus), std::min(free.memory_mib, now.memory_mib),
              std::min(free.gpus, now.gpus)};
    }
    auto placement = fit(shape, spare);
    if (placement) take(rooms_then_, *placement);
    return placement;
  }

  Queue& queue_;
  Machine& machine_;
  Instant now_;
  Rooms rooms_;
  std::uint64_t free_cpus_ = 0;
  Shape head_shape_;
  Rooms rooms_then_;  ///< At the head's start, before it takes its share.
  Decisions decisions_;
};

}  // namespace

Decisions run_pass(Queue& queue, Machine& machine, Instant now) {
  return Pass(queue, machine, now).run();
}

std::optional<Slot> forecast(const Queue& queue, Machine machine, Instant now, JobId job) {
  constexpr std::size_t kMostAhead = 2000;
  constexpr std::size_t kMostWork = 5'000'000;  // In visits to a node or a job: tens of ms.

  // Jobs behind this one are left out, for they start ahead of it only in gaps.
  Queue ahead;
  Walk walk(queue);
  for (std::size_t count = 0; ahead.demand_of(job) == nullptr; ++count) {
    const auto stop = walk.next();
    if (!stop || count > kMostAhead) return std::nullopt;
    ahead.add(stop->job, stop->line->first);
    walk.go_on_behind(*stop);
  }
  const std::size_t nodes = machine.rooms().size();
  for (std::size_t work = 0; work < kMostWork;) {
    Decisions decisions = run_pass(ahead, machine, now);
    for (Slot& start : decisions.starts) {
      if (start.job == job) return std::move(start);
    }
    work += (decisions.fits_tried + 1) * (nodes + machine.running().size()) + ahead.lines().size();

    Instant next = kNever;
    for (const auto& [id, holding] : machine.running()) next = std::min(next, holding.until);
    if (next == kNever) break;
    now = std::max(now, next);
    std::vector<JobId> ended;
    for (const auto& [id, holding] : machine.running()) {
      if (holding.until <= now) ended.push_back(id);
    }
    for (const JobId id : ended) machine.release(id);
  }
  return std::nullopt;
}

}  // namespace muster::schedule
