#include "farm/journal/records.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "base/overloaded.h"

namespace muster::farm {
namespace {

std::string field_of(std::string_view text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  std::string field = is_plain ? std::string(text) : printable(text);
  std::ranges::replace(field, '\t', ' ');
  return field;
}

std::string field_of(const StoredStream& stream) {
  if (stream.extents.empty()) return "-";
  std::string field = fmt::format("{:08x}", stream.checksum);
  for (const auto& [offset, size] : stream.extents) field += fmt::format(",{}+{}", offset, size);
  return field;
}

/// Hands out a line's fields in order, and remembers whether any was missing or malformed.
class Fields {
 public:
  Fields(std::string_view line, char separator) : rest_(line), separator_(separator) {}

  std::string_view text() {
    is_sound_ = is_sound_ && !at_end_;
    at_end_ = rest_.find(separator_) == std::string_view::npos;
    const auto [field, rest] = cut(rest_, separator_);
    rest_ = rest;
    return field;
  }

  template <class Integer>
  Integer integer(int base = 10) {
    return checked(parse_integer<Integer>(text(), base));
  }

  TaskKey key() { return TaskKey{integer<std::uint64_t>(16)}; }

  TaskId task() {
    const auto counted = integer<std::uint32_t>();
    is_sound_ = is_sound_ && counted >= 1 && counted <= kMaxTasks;
    return TaskId{counted - 1};
  }

  StoredStream stream() {
    const std::string_view field = text();
    if (field == "-") return {};
    Fields parts(field, ',');
    StoredStream stream{.checksum = parts.integer<std::uint32_t>(16)};
    while (!parts.at_end_) {
      const auto [offset, size] = cut(parts.text(), '+');
      stream.extents.push_back({checked(parse_integer<std::uint64_t>(offset)),
                                checked(parse_integer<std::uint64_t>(size))});
    }
    is_sound_ = is_sound_ && parts.is_sound_;
    return stream;
  }

  bool is_sound() const { return is_sound_; }

 private:
  template <class Integer>
  Integer checked(std::optional<Integer> value) {
    is_sound_ = is_sound_ && value.has_value();
    return value.value_or(0);
  }

  std::string_view rest_;
  char separator_;
  bool at_end_ = false;
  bool is_sound_ = true;
};

// The members of a braced list are evaluated in order.
Record read_record(Fields& fields) {
  const std::string_view kind = fields.text();
  if (kind == "done" || kind == "failed") {
    TaskRecord task{kind == "done", fields.key(), fields.task()};
    task.time = Duration(fields.integer<Duration::rep>());
    task.host = fields.text();
    task.exit_code = fields.integer<int>();
    task.out = fields.stream();
    task.err = fields.stream();
    task.command = fields.text();
    if (!task.is_done) {
      task.cause = fields.text();
      task.summary = fields.text();
    }
    return task;
  }
  if (kind == "muster-farm") {
    Header header{fields.integer<std::uint32_t>()};
    if (header.version <= kJournalVersion) header.farm_name = fields.text();
    return header;
  }
  if (kind == "list") {
    return ListRecord{fields.integer<std::uint64_t>(), fields.integer<std::uint64_t>(16)};
  }
  if (kind == "kept") return KeptRecord{fields.key(), fields.task()};
  if (kind == "complete") return CompleteRecord{};
  if (kind == "repaired") return RepairedRecord{};
  return UnknownRecord{};
}

std::string body_of(const TaskRecord& task) {
  std::string body =
      fmt::format("{}\t{:016x}\t{}\t{}\t{}\t{}\t{}\t{}\t{}", task.is_done ? "done" : "failed",
                  number(task.key), number(task.task) + 1, task.time.count(), field_of(task.host),
                  task.exit_code, field_of(task.out), field_of(task.err), field_of(task.command));
  if (!task.is_done) body += fmt::format("\t{}\t{}", task.cause, field_of(task.summary));
  return body;
}

}  // namespace

std::uint32_t checksum_of(std::string_view bytes, std::uint32_t so_far) {
  if (bytes.empty()) return so_far;
  return static_cast<std::uint32_t>(
      crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void StoredStream::add(std::uint64_t offset, std::string_view bytes) {
  if (bytes.empty()) return;
  checksum = checksum_of(bytes, checksum);
  if (extents.empty() || extents.back().offset + extents.back().size != offset) {
    extents.push_back({offset, 0});
  }
  extents.back().size += bytes.size();
}

std::string line_of(const Record& record) {
  const std::string body = std::visit(
      Overloaded{
          [](const Header& h) {
            return fmt::format("muster-farm\t{}\t{}", h.version, h.farm_name);
          },
          [](const ListRecord& l) { return fmt::format("list\t{}\t{:016x}", l.size, l.digest); },
          [](const TaskRecord& task) { return body_of(task); },
          [](const KeptRecord& kept) {
            return fmt::format("kept\t{:016x}\t{}", number(kept.key), number(kept.task) + 1);
          },
          [](CompleteRecord) { return std::string("complete"); },
          [](RepairedRecord) { return std::string("repaired"); },
          [](UnknownRecord) { return std::string("unknown"); },
      },
      record);
  return fmt::format("{:08x}\t{}\n", checksum_of(body), body);
}

std::optional<Record> parse_record(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);  // An editor has saved it with CRLF.
  const auto [checksum, body] = cut(line, '\t');
  if (body.empty() || parse_integer<std::uint32_t>(checksum, 16) != checksum_of(body)) {
    return std::nullopt;
  }
  Fields fields(body, '\t');
  Record record = read_record(fields);
  return fields.is_sound() ? std::optional(std::move(record)) : std::nullopt;
}

}  // namespace muster::farm
