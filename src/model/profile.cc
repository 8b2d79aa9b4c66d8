#include "model/profile.h"

#include <algorithm>

namespace muster::model {
namespace {

using Point = UsageSeries::Point;

void add_counts(Point& sum, const Point& more) {
  sum.cpu_time += more.cpu_time;
  sum.read_kib += more.read_kib;
  sum.written_kib += more.written_kib;
  sum.gpu_time += more.gpu_time;
}

/// Moves a fraction of the counts out of `whole`.
Point take_part(Point& whole, double fraction) {
  const auto take = [&]<class Count>(Count& count) {
    const auto part = static_cast<Count>(static_cast<double>(count) * fraction);
    count -= part;
    return part;
  };
  const auto take_time = [&](Duration& time) {
    auto count = time.count();
    const Duration part(take(count));
    time -= part;
    return part;
  };
  return {take_time(whole.cpu_time), whole.memory_kib, take(whole.read_kib),
          take(whole.written_kib), take_time(whole.gpu_time)};
}

void absorb(Point& into, const Point& later) {
  add_counts(into, later);
  into.memory_kib = std::max(into.memory_kib, later.memory_kib);
}

void coarsen(UsageSeries& series) {
  std::vector<Point> fewer((series.points.size() + 1) / 2);
  for (std::size_t i = 0; i < series.points.size(); ++i) absorb(fewer[i / 2], series.points[i]);
  series.points = std::move(fewer);
  ++series.doublings;
}

std::size_t points_for(Duration length, Duration interval) {
  return static_cast<std::size_t>((length + interval - 1ms) / interval);
}

}  // namespace

Duration UsageSeries::span_of(std::size_t index) const {
  return std::min(interval(), length - interval() * static_cast<std::int64_t>(index));
}

void UsageSeries::extend(Duration until, Point used) {
  if (until <= length) return points.empty() ? void() : absorb(points.back(), used);
  while (points_for(until, interval()) > kMostPoints) coarsen(*this);
  points.resize(points_for(until, interval()));
  while (length < until) {
    const std::int64_t index = length / interval();
    const Duration end = std::min(interval() * (index + 1), until);
    absorb(points[static_cast<std::size_t>(index)],
           take_part(used, in_seconds(end - length) / in_seconds(until - length)));
    length = end;
  }
}

UsageSeries& UsageSeries::operator+=(UsageSeries other) {
  while (doublings < other.doublings) coarsen(*this);
  while (other.doublings < doublings) coarsen(other);
  length = std::max(length, other.length);
  points.resize(std::max(points.size(), other.points.size()));
  for (std::size_t i = 0; i < other.points.size(); ++i) {
    add_counts(points[i], other.points[i]);
    points[i].memory_kib += other.points[i].memory_kib;
  }
  return *this;
}

bool UsageSeries::is_whole() const {
  constexpr std::uint32_t kMostDoublings = 24;
  const auto is_sane = [](const Point& point) {
    return std::min(point.cpu_time, point.gpu_time) >= 0ms &&
           std::max(point.cpu_time, point.gpu_time) <= 1000 * kTenYears;
  };
  return doublings <= kMostDoublings && length >= 0ms && length <= 2 * kTenYears &&
         points.size() <= kMostPoints && points.size() == points_for(length, interval()) &&
         std::ranges::all_of(points, is_sane);
}

Profile& Profile::operator+=(const Profile& more) {
  series += more.series;
  tasks.insert(tasks.end(), more.tasks.begin(), more.tasks.end());
  gpus.insert(gpus.end(), more.gpus.begin(), more.gpus.end());
  tasks_left_out += more.tasks_left_out;
  return *this;
}

void Profile::keep_extreme_tasks(std::size_t most) {
  if (tasks.size() > most) {
    const auto peak_of = [](const TaskUsage& task) { return task.usage.peak_memory_bytes; };
    std::iter_swap(tasks.begin(), std::ranges::max_element(tasks, {}, peak_of));
    std::stable_sort(tasks.begin() + 1, tasks.end(), [](const TaskUsage& a, const TaskUsage& b) {
      return a.usage.cpu_time < b.usage.cpu_time;
    });
    const std::size_t dropped = tasks.size() - most;
    const auto first = tasks.begin() + static_cast<std::ptrdiff_t>((most + 1) / 2);
    tasks.erase(first, first + static_cast<std::ptrdiff_t>(dropped));
    tasks_left_out += static_cast<std::uint32_t>(dropped);
  }
  std::ranges::stable_sort(tasks, {}, &TaskUsage::name);
}

Profile bounded(Profile profile, const std::string& node) {
  constexpr std::size_t kMostTasks = 1024;
  constexpr std::size_t kMostGpus = 256;
  constexpr std::size_t kMostNameBytes = 64;
  if (!profile.series.is_whole()) return {};
  profile.keep_extreme_tasks(kMostTasks);
  for (TaskUsage& task : profile.tasks) {
    task.name.world = cut_to(task.name.world, kMostNameBytes);
    task.node = node;
    task.program = cut_to(task.program, kMostNameBytes);
    task.usage = bounded(task.usage);
  }
  profile.gpus.resize(std::min(profile.gpus.size(), kMostGpus));
  for (GpuUsage& gpu : profile.gpus) {
    gpu.node = node;
    gpu.id = cut_to(gpu.id, kMostNameBytes);
  }
  return profile;
}

Profile for_history(Profile profile) {
  constexpr std::size_t kMostTasks = 16;
  profile.keep_extreme_tasks(kMostTasks);
  for (TaskUsage& task : profile.tasks) {
    task = {.name = {task.name.step, "", task.name.rank},
            .node = task.node,
            .program = task.program,
            .usage = task.usage};
  }
  profile.gpus.clear();
  return profile;
}

}  // namespace muster::model
