#pragma once

#include "config/config.h"

/// Runs a past workload through the controller's own decisions, on a simulated clock and with nodes
/// that never fail. Starting and ending cost nothing.
namespace muster::controller {

struct PastJob {
  Instant submitted;
  Duration length{};
  schedule::UserInfo user_info;
  model::JobSpec spec;
};

struct ReplayScore {
  std::size_t jobs = 0;
  std::size_t left_out = 0;  ///< Refused, or never started.
  std::string why_left_out;  ///< The first of them.
  Duration sum_wait{};
  Duration max_wait{};
  double bounded_slowdown = 0;  ///< The mean of max(1, (wait + run) / max(run, 10 s)).
  double utilisation = 0;
  std::size_t wide_jobs = 0;  ///< With half of the CPUs or more.
  Duration wide_sum_wait{};
  Duration wide_max_wait{};
  std::size_t preemptions = 0;

  struct GroupScore {
    std::size_t jobs = 0;
    double cpu_hours = 0;
    Duration sum_wait{};
  };
  std::map<std::string, GroupScore> groups;
};

/// Every node of `config` must declare its CPUs. `jobs` are in order of arrival. At each instant
/// jobs end, then others arrive, and then there is a pass. A job that is preempted loses no work,
/// and one whose queue is gone goes to the default one. With `until`, only what has run by then is
/// counted.
ReplayScore replay(config::Config config, std::span<const PastJob> jobs, Instant until = kNever);

}  // namespace muster::controller
