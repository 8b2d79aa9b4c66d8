#pragma once

#include <functional>

#include "farm/journal/records.h"
#include "os/fd.h"

namespace muster::farm {

inline std::string output_file_of(const std::string& journal) { return journal + ".output"; }

struct JournalScan {
  std::uint64_t whole_bytes = 0;  ///< What follows is a line that its writer did not finish.
  std::size_t damaged_lines = 0;  ///< Since the last repair.
  std::size_t first_damaged = 0;
};

/// Gives each sound record, with its offset, to `visit`. Fails for a file that is no journal, or
/// that a later release has written in a form that this one cannot read.
Result<JournalScan> scan_journal(const os::Fd& file, const std::string& path,
                                 const std::function<void(const Record&, std::uint64_t)>& visit);

struct JournalIndex {
  static constexpr std::uint64_t kNoRecord = UINT64_MAX;
  std::vector<std::uint64_t> offsets;  ///< For each task of the latest list, its latest record's.
  JournalScan scan;
};

Result<JournalIndex> index_journal(const os::Fd& file, const std::string& path);

/// The record of a task whose line starts at `offset`, which may be kNoRecord.
std::optional<TaskRecord> task_record_at(const os::Fd& journal, std::uint64_t offset);

enum class Copied : std::uint8_t { kWhole, kDamaged, kWriteFailed };

/// Writes a stream out of the output file. After kWriteFailed, errno says why.
Copied copy_stream(const os::Fd& output_file, const StoredStream& stream, int to);

}  // namespace muster::farm
