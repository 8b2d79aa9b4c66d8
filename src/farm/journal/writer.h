#pragma once

#include <functional>
#include <vector>

#include "farm/io_thread.h"
#include "farm/journal/journal.h"

namespace muster::farm {

/// Adds to a journal and its output file without blocking. What it is given is written at once, so
/// that it outlives the leader, and synced every second, so that it outlives the leader's host.
class JournalWriter {
 public:
  /// `on_error` gets the errno of the first write that fails. Nothing is written after that.
  JournalWriter(os::EventLoop& loop, const Journal& journal, std::function<void(int)> on_error);

  void store(std::string_view bytes, StoredStream& stream);
  void record(const Record& record);

  /// Starts writing all that has been given so far, and calls back when it is written.
  void commit(std::function<void()> then = {});

  /// Like `commit`, but calls back when the data is synced to disk, or writing has failed.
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
  IoThread writer_;
  IoThread syncer_;  ///< A sync can take seconds, which must not delay the next record.
  os::Subscription tick_;
};

}  // namespace muster::farm
