#include "agent/attempt_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "os/files.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

constexpr int kFormat = 2;

// Nothing here waits for the disk. Only a reboot loses these bytes, and the controller sees that.
Result<void> append(const std::string& path, int flags, const std::string& bytes) {
  const auto file = os::open_file(path, O_WRONLY | O_APPEND | flags, 0600);
  if (!file) return fail(file.error());
  if (!os::write_all(file->get(), bytes)) return fail(system_error("cannot write " + path));
  return {};
}

}  // namespace

Result<void> create_attempt_file(const std::string& path, const Assignment& assignment) {
  return append(path, O_CREAT | O_EXCL, wire::encode(kFormat) + wire::encode(assignment));
}

Result<void> mark_begun(const std::string& path) { return append(path, 0, wire::encode(true)); }

Result<void> record_outcome(const std::string& path, const protocol::Outcome& outcome) {
  return append(path, 0, wire::encode(outcome));
}

std::optional<AttemptFile> read_attempt_file(const std::string& path) {
  const std::string bytes = os::read_or_empty(path);
  wire::Reader reader(bytes);
  AttemptFile file;
  if (reader.integer() != kFormat || !read(reader, file.assignment) ||
      !file.assignment.start.is_whole()) {
    return std::nullopt;
  }
  file.has_begun = reader.integer().has_value();
  if (!read(reader, file.outcome.emplace())) file.outcome.reset();
  return file;
}

std::string encode_briefing(const Briefing& briefing) { return wire::encode(briefing); }

std::optional<Briefing> decode_briefing(std::string_view bytes) {
  return wire::decode<Briefing>(bytes);
}

}  // namespace muster::agent
