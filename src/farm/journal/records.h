#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "farm/list/task_list.h"

/// The lines of a journal. docs/farm.md describes them, and every release must read them.
namespace muster::farm {

inline constexpr std::uint32_t kJournalVersion = 1;

/// Where one stream of one task lies in the output file.
struct StoredStream {
  struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    friend bool operator==(const Extent&, const Extent&) = default;
  };
  std::vector<Extent> extents;
  std::uint32_t checksum = 0;

  void add(std::uint64_t offset, std::string_view bytes);
  friend bool operator==(const StoredStream&, const StoredStream&) = default;
};

struct Header {
  std::uint32_t version = kJournalVersion;
  std::string farm_name;  ///< Its allocations carry it, so that a later leader can find them.
};

/// The tasks are numbered by this list from here on.
struct ListRecord {
  std::uint64_t size = 0;
  std::uint64_t digest = 0;
};

struct TaskRecord {
  bool is_done = false;  ///< Or else it has failed.
  TaskKey key{};
  TaskId task{};
  Duration time{};
  std::string host;
  int exit_code = 0;
  StoredStream out;
  StoredStream err;
  std::string command;
  std::string cause;
  std::string summary;
  friend bool operator==(const TaskRecord&, const TaskRecord&) = default;
};

/// A task that was done under an earlier list, and its number in this one.
struct KeptRecord {
  TaskKey key{};
  TaskId task{};
};

/// Every task of the list is done.
struct CompleteRecord {};

/// The user has accepted the damage above this line.
struct RepairedRecord {};

/// A sound line of a kind that a later release has added.
struct UnknownRecord {};

using Record = std::variant<Header, ListRecord, TaskRecord, KeptRecord, CompleteRecord,
                            RepairedRecord, UnknownRecord>;

/// With its newline. Text is made printable, so that it holds no separator.
std::string line_of(const Record& record);

/// Nothing if the line, given without its newline, is damaged.
std::optional<Record> parse_record(std::string_view line);

std::uint32_t checksum_of(std::string_view bytes, std::uint32_t so_far = 0);

}  // namespace muster::farm
