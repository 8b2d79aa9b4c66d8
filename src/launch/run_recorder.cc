#include "launch/run_recorder.h"

#include <algorithm>

#include "verdict/suspicion.h"

namespace muster::launch {
namespace {

using verdict::Suspicion;

/// A victim's report can overtake the culprit's, and stopping the ranks would hide the culprit.
constexpr Duration kWaitForCulprit = 200ms;

}  // namespace

RunRecorder::RunRecorder(std::string program, bool keep_going)
    : record_{.program = std::move(program)}, keep_going_(keep_going) {}

void RunRecorder::on_started(std::size_t ranks, std::size_t hosts) {
  record_.rank_count += ranks;
  record_.host_count = std::max(record_.host_count, hosts);
}

RunRecorder::StopIn RunRecorder::on_report(const std::string& host, verdict::RankReport report) {
  const auto [position, is_new] = positions_.emplace(report.process, record_.rank_records.size());
  if (is_new) {
    record_.rank_records.push_back({std::move(report), host, record_.interruption.has_value()});
  } else {
    // The rank had aborted, so a signal that we sent afterwards does not explain its end.
    verdict::RankReport& known = record_.rank_records[position->second].report;
    report.signalled_by_us = known.signalled_by_us;
    known = std::move(report);
  }
  return weigh(record_.rank_records[position->second].report);
}

RunRecorder::StopIn RunRecorder::on_mpi_started(WorldId world) {
  if (!record_.worlds_in_mpi.insert(world).second) return std::nullopt;
  for (const verdict::RankRecord& rank_record : record_.rank_records) {
    if (rank_record.report.process.world != world) continue;
    if (const StopIn stop = weigh(rank_record.report)) return stop;
  }
  return std::nullopt;
}

RunRecorder::StopIn RunRecorder::weigh(const verdict::RankReport& report) const {
  const bool in_mpi = record_.worlds_in_mpi.contains(report.process.world);
  const Suspicion suspicion = suspicion_of(report, in_mpi, /*is_first=*/true);
  const bool is_harmless = suspicion == Suspicion::kNone || suspicion == Suspicion::kAfterFinalize;
  if (is_harmless || (keep_going_ && !in_mpi)) return std::nullopt;
  // After a signal the others may be writing checkpoints, unless they need this rank to do so.
  if (record_.interruption && !in_mpi) return std::nullopt;
  return suspicion == Suspicion::kCertain ? 0ms : kWaitForCulprit;
}

RunRecorder::StopIn RunRecorder::on_lost(verdict::LostHost lost) {
  const bool had_trouble =
      std::ranges::any_of(record_.rank_records, [&](const verdict::RankRecord& rank_record) {
        return rank_record.host == lost.host && weigh(rank_record.report);
      });
  if (lost.ranks.empty() && !had_trouble) return std::nullopt;
  record_.lost_hosts.push_back(std::move(lost));
  return 0ms;
}

bool RunRecorder::on_interrupted(verdict::Interruption interruption) {
  // A signal that reached us as well as a shepherd was meant for the whole job.
  const bool is_first = !record_.interruption;
  if (is_first || (record_.interruption->host && !interruption.host)) {
    record_.interruption = std::move(interruption);
  }
  return is_first;
}

}  // namespace muster::launch
