#include "farm/journal/reading.h"

#include <fmt/core.h>
#include <unistd.h>

#include <unordered_map>

#include "base/overloaded.h"

namespace muster::farm {
namespace {

/// A file with this many bytes and no valid line is not a journal.
constexpr std::size_t kMaxBytesBeforeRecord = kMiB;

}  // namespace

Result<JournalScan> scan_journal(const os::Fd& file, const std::string& path,
                                 const std::function<void(const Record&, std::uint64_t)>& visit) {
  JournalScan scan;
  std::string unread;
  std::size_t line = 0;
  bool has_record = false;
  while (has_record || scan.whole_bytes + unread.size() < kMaxBytesBeforeRecord) {
    errno = 0;
    const std::string more = read_at(file, scan.whole_bytes + unread.size(), 256 * kKiB);
    if (more.empty() && errno != 0) return fail(system_error("cannot read " + path));
    if (more.empty()) break;
    std::string_view rest = unread += more;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      ++line;
      if (const auto record = parse_record(rest.substr(0, end))) {
        const auto* header = std::get_if<Header>(&*record);
        if (header != nullptr && header->version > kJournalVersion) {
          return fail({fmt::format("this journal has format {}, and this Muster reads up to {}",
                                   header->version, kJournalVersion),
                       path, "use the Muster that wrote it"});
        }
        if (std::holds_alternative<RepairedRecord>(*record)) scan.damaged_lines = 0;
        has_record = true;
        visit(*record, scan.whole_bytes);
      } else if (scan.damaged_lines++ == 0) {
        scan.first_damaged = line;
      }
      scan.whole_bytes += end + 1;
      rest.remove_prefix(end + 1);
    }
    unread.erase(0, unread.size() - rest.size());
  }
  if (!has_record && scan.whole_bytes + unread.size() != 0) {
    return fail({"this is not a farm's journal, and has been left as it is", path + ":1",
                 "name another file with --journal"});
  }
  return scan;
}

Result<JournalIndex> index_journal(const os::Fd& file, const std::string& path) {
  std::vector<std::uint64_t> offsets;
  std::unordered_map<TaskKey, std::uint64_t> by_key;
  const auto place = [&](TaskId task, std::uint64_t offset) {
    if (number(task) >= offsets.size()) offsets.resize(number(task) + 1, JournalIndex::kNoRecord);
    offsets[number(task)] = offset;
  };
  const auto scan = scan_journal(file, path, [&](const Record& record, std::uint64_t offset) {
    std::visit(Overloaded{
                   [&](const ListRecord& l) {
                     offsets.assign(std::min(l.size, kMaxTasks), JournalIndex::kNoRecord);
                   },
                   [&](const TaskRecord& task) { place(task.task, by_key[task.key] = offset); },
                   [&](const KeptRecord& kept) {
                     if (by_key.contains(kept.key)) place(kept.task, by_key.at(kept.key));
                   },
                   [](const auto&) {},
               },
               record);
  });
  return scan.map([&](const JournalScan& whole) {
    return JournalIndex{std::move(offsets), whole};
  });
}

std::optional<TaskRecord> task_record_at(const os::Fd& journal, std::uint64_t offset) {
  if (offset == JournalIndex::kNoRecord) return std::nullopt;
  std::string bytes;
  for (std::size_t size = 512; !contains(bytes, "\n"); size *= 8) {
    bytes = read_at(journal, offset, size);
    if (bytes.size() < size) break;
  }
  auto record = parse_record(cut(bytes, '\n').first);
  if (!record || !std::holds_alternative<TaskRecord>(*record)) return std::nullopt;
  return std::get<TaskRecord>(std::move(*record));
}

Copied copy_stream(const os::Fd& output_file, const StoredStream& stream, int to) {
  std::uint32_t checksum = 0;
  for (auto [offset, size] : stream.extents) {
    while (size != 0) {
      const std::string bytes = read_at(output_file, offset, std::min(size, 256 * kKiB));
      if (bytes.empty()) return Copied::kDamaged;
      if (!os::write_all(to, bytes)) return Copied::kWriteFailed;
      checksum = checksum_of(bytes, checksum);
      offset += bytes.size();
      size -= bytes.size();
    }
  }
  return checksum == stream.checksum ? Copied::kWhole : Copied::kDamaged;
}

}  // namespace muster::farm
