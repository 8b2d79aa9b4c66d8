#include "slurm/reports/ledger.h"

#include <algorithm>

#include "slurm/spelling.h"

namespace muster::slurm::reports {
namespace {

model::ResourceTime scaled(const model::ResourceTime& time, double factor) {
  return {time.cpus * factor, time.memory_mib * factor, time.gpus * factor};
}

/// Where the controller has no record, the cluster is taken to have been up, at its present size.
model::CapacityRecord capacity_for(Duration length, const protocol::CapacityReport& report) {
  model::CapacityRecord capacity = report.recorded;
  if (length >= capacity.length) {
    capacity.total += scaled(report.present, in_seconds(length - capacity.length));
  } else {
    const double share = in_seconds(length) / in_seconds(capacity.length);
    for (auto* part : {&capacity.total, &capacity.down, &capacity.planned_down, &capacity.wanted})
      *part = scaled(*part, share);
  }
  capacity.length = length;
  return capacity;
}

/// For how much of the period the attempt held its CPUs. When it was suspended is not recorded, so
/// that time is spread evenly over it.
double seconds_within(const Request& request, const model::Attempt& attempt, bool lends_cpus,
                      Instant now) {
  const Instant end = attempt.ended.value_or(now);
  const Duration within = std::min(end, request.until) - std::max(*attempt.started, request.from);
  if (within <= 0ms) return 0;
  return in_seconds(within) *
         (lends_cpus ? in_seconds(elapsed(attempt, now)) / in_seconds(end - *attempt.started) : 1);
}

}  // namespace

Ledger::Used& Ledger::Used::operator+=(const Used& more) {
  seconds.resize(more.seconds.size());
  for (std::size_t i = 0; i < seconds.size(); ++i) seconds[i] += more.seconds[i];
  jobs += more.jobs;
  return *this;
}

Strings Ledger::path_of(const std::string& account) const {
  Strings path{std::string(kRootAccount)};
  if (const auto found = ancestors.find(account); found != ancestors.end())
    path.insert(path.end(), found->second.begin(), found->second.end());
  path.push_back(account);
  path.erase(std::unique(path.begin(), path.end()), path.end());
  return path;
}

Result<Ledger> read_ledger(Connection& connection, const Request& request, Instant now) {
  Ledger ledger;
  if (!connection.cluster.exists()) return ledger;
  const auto groups = connection.cluster.call(protocol::ReportUsage{});
  if (!groups) return fail(groups.error());
  for (const schedule::ShareUsage& one : groups->shares)
    ledger.ancestors[one.group] = one.ancestors;
  const auto offered =
      connection.cluster.call(protocol::ReportCapacity{request.from, request.until});
  if (!offered) return fail(offered.error());

  Instant first = offered->recorded.from;
  const std::vector<Tres> resources = request.counted();
  const auto add = [&](const protocol::JobView& view) {
    const model::JobSpec& spec = view.job.spec();
    const auto& queues = connection.description.queues;
    const auto queue = std::ranges::find(queues, spec.queue, &protocol::QueueView::name);
    std::uint64_t new_jobs = 1;
    for (const model::Attempt& attempt : view.job.attempts) {
      if (!attempt.is_launched) continue;
      const double seconds =
          seconds_within(request, attempt, queue != queues.end() && queue->suspends, now);
      if (seconds == 0) continue;
      first = std::min(first, *attempt.started);
      Ledger::Used used{.jobs = std::exchange(new_jobs, 0)};
      for (const Tres& one : resources)
        used.seconds.push_back(seconds * static_cast<double>(one.held_by(spec, attempt)));
      ledger.used[{or_else(attempt.group, or_else(account_of(view), kRootAccount)), view.job.user,
                   resources.front().held_by(spec, attempt)}] += used;
    }
  };
  const auto listed = request.selection.for_each_entry(
      connection,
      {.ended_since = request.from, .with_earlier_attempts = true, .without_lists = true}, add);
  if (!listed) return fail(listed.error());
  ledger.capacity = capacity_for(
      std::max(std::min(request.until, now) - std::max(request.from, first), 0ms), *offered);
  return ledger;
}

}  // namespace muster::slurm::reports
