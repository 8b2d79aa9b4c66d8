#pragma once

#include <functional>
#include <vector>

#include "farm/errands.h"
#include "farm/journal/journal.h"

namespace muster::farm {

/// Adds to a journal and its output file without blocking. What it is given is written at once, so
/// that it outlives the leader, and synced every second, so that it outlives the leader's host.
class Scribe {
 public:
  /// `on_error` gets the errno of the first write that fails. Nothing is written after that.
  Scribe(os::EventLoop& loop, const Journal& journal, std::function<void(int)> on_error);

  void store(std::string_view bytes, StoredStream& stream);
  void record(const Record& record);

  /// Calls back when all that has been given so far is written. Nothing is, until this is called.
  void commit(std::function<void()> then = {});

  /// Likewise, when it is on the disk, or has failed.
  void close(std::function<void()> then);

  /// How many bytes wait for their turn to be written.
  std::size_t backlog_bytes() const { return next_.output.size() + next_.records.size(); }

 private:
  struct Batch {
    std::string output;
    std::string records;
    std::vector<std::function<void()>> thens;
  };

  void write_batch();
  void sync(std::function<void()> then);
  void note(int error);

  std::shared_ptr<const Journal::Files> files_;
  std::uint64_t output_bytes_;
  std::function<void(int)> on_error_;
  Batch next_;
  bool has_failed_ = false;
  bool is_unsynced_ = true;
  Errands writer_;
  Errands syncer_;  ///< Apart, for a sync can take seconds that the next record must not wait.
  os::Subscription tick_;
};

}  // namespace muster::farm
