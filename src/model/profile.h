#pragma once

#include "model/usage.h"

namespace muster::model {

/// An attempt's usage over time, in a bounded number of equal intervals. An interval is a second
/// doubled some number of times, so the series of different nodes can be added.
struct UsageSeries {
  static constexpr std::size_t kMostPoints = 60;

  /// What was used within one interval.
  struct Point {
    Duration cpu_time{};
    std::uint64_t memory_kib = 0;  ///< The most at any sample.
    std::uint64_t read_kib = 0;
    std::uint64_t written_kib = 0;
    Duration gpu_time{};
    friend bool operator==(const Point&, const Point&) = default;
    MUSTER_FIELDS({1, cpu_time}, {2, memory_kib}, {3, read_kib}, {4, written_kib}, {5, gpu_time})
  };

  std::uint32_t doublings = 0;
  Duration length{};  ///< From the attempt's start. The last point may cover only part of its time.
  std::vector<Point> points;

  Duration interval() const { return 1000ms * (std::int64_t{1} << doublings); }

  /// For how long the point at `index` was measured.
  Duration span_of(std::size_t index) const;

  /// Spreads the counts of `used` evenly over the time from the end of the series until `until`.
  void extend(Duration until, Point used);

  /// Adds what another node used in the same time.
  UsageSeries& operator+=(UsageSeries other);

  /// Whether its parts agree, as they may not in what a node has sent.
  bool is_whole() const;

  friend bool operator==(const UsageSeries&, const UsageSeries&) = default;
  MUSTER_FIELDS({1, doublings}, {2, length}, {3, points})
};

/// An attempt's usage by task and over time, on one node or on all.
struct Profile {
  UsageSeries series;
  std::vector<TaskUsage> tasks;  ///< At the latest sample.
  std::vector<GpuUsage> gpus;
  std::uint32_t tasks_left_out = 0;

  bool empty() const { return series.points.empty(); }
  Profile& operator+=(const Profile& more);

  /// Leaves at most `most` tasks, in order of name: those that have used the least and the most CPU
  /// time, and the one with the most memory.
  void keep_extreme_tasks(std::size_t most);

  friend bool operator==(const Profile&, const Profile&) = default;
  MUSTER_FIELDS({1, series}, {2, tasks}, {3, gpus}, {4, tasks_left_out})
};

/// Cuts what `node` has sent to a bounded size, and makes it speak only of that node.
Profile bounded(Profile profile, const std::string& node);

/// What is kept with the job's history: under 4 KiB, and without what held only for a moment.
Profile for_history(Profile profile);

}  // namespace muster::model
