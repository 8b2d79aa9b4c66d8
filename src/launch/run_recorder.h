#pragma once

#include <map>
#include <optional>

#include "verdict/run_record.h"

namespace muster::launch {

/// Keeps the record of a run, and says when what has happened must end it. Does no I/O and reads
/// no clock.
class RunRecorder {
 public:
  /// How long from now the ranks are to be stopped. Nothing if this event does not stop them.
  using StopIn = std::optional<Duration>;

  /// With `keep_going`, the failure of a rank that does not use MPI stops no other.
  RunRecorder(std::string program, bool keep_going);

  void on_started(std::size_t ranks, std::size_t hosts);
  [[nodiscard]] StopIn on_report(const std::string& host, verdict::RankReport report);
  [[nodiscard]] StopIn on_mpi_started(WorldId world);

  /// The loss of a host whose ranks have all succeeded is not recorded.
  [[nodiscard]] StopIn on_lost(verdict::LostHost lost);

  /// False if the run had already been interrupted.
  bool on_interrupted(verdict::Interruption interruption);
  void on_refused_spawn(std::string why) { record_.refused_spawn = std::move(why); }
  void on_hang(verdict::Hang hang) { record_.hang = std::move(hang); }

  void on_outputs(std::map<ProcessId, verdict::RankOutput> all) {
    record_.outputs = std::move(all);
  }
  void on_files(std::vector<verdict::Tail> files) { record_.files = std::move(files); }

  const verdict::RunRecord& record() const { return record_; }

 private:
  StopIn weigh(const verdict::RankReport& report) const;

  verdict::RunRecord record_;
  std::map<ProcessId, std::size_t> positions_;  ///< In record_.rank_records.
  bool keep_going_;
};

}  // namespace muster::launch
