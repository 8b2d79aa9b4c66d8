// The controller's reader of logs. It becomes the job's owner before it opens anything.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cluster/commands.h"
#include "cli/commands.h"
#include "command/session.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/users.h"

namespace muster::cli {
namespace {

constexpr std::uint64_t kLogPieceBytes = 128 * kKiB;

Result<void> become_owner(uid_t uid) {
  if (uid == geteuid()) return {};
  const auto user = os::find_user(uid);
  if (!user) return fail({.cause = fmt::format("the user {} is unknown", uid)});
  return os::become_user(*user);
}

/// Drops a partial character from the end, so that none is split between two pieces.
void drop_unfinished_character(std::string& text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    const auto byte = static_cast<unsigned char>(text[text.size() - back]);
    if ((byte & 0xC0) == 0x80) continue;
    const std::size_t length = byte >= 0xF0 ? 4 : byte >= 0xE0 ? 3 : byte >= 0xC0 ? 2 : 1;
    if (length > back) text.resize(text.size() - back);
    return;
  }
}

Result<Json::Object> piece_of_log(const std::string& path, std::optional<std::uint64_t> from) {
  const auto file = os::open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) return fail(file.error());
  struct stat status {};
  if (fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail({.cause = path + " is not a plain file"});

  const auto size = static_cast<std::uint64_t>(status.st_size);
  const bool is_tail = !from || *from > size;  // It may have been truncated.
  std::uint64_t offset = is_tail ? size - std::min(size, kLogPieceBytes) : *from;
  std::string text(std::min(size - offset, kLogPieceBytes), '\0');
  const ssize_t count = pread(file->get(), text.data(), text.size(), static_cast<off_t>(offset));
  if (count < 0) return fail(system_error("cannot read " + path));
  text.resize(static_cast<std::size_t>(count));
  if (const auto line_end = text.find('\n'); is_tail && offset != 0 && line_end < text.size() - 1) {
    text.erase(0, line_end + 1);
    offset += line_end + 1;
  }
  drop_unfinished_character(text);
  return Json::Object{{"path", path},
                      {"size_bytes", size},
                      {"offset", offset},
                      {"next_offset", offset + text.size()},
                      {"text", text}};
}

}  // namespace

/// Takes the owner's uid, the job, the label of the part, and an offset that may be empty.
int cluster_read_output(const Strings& arguments) {
  using Part = protocol::ReadOutput::Part;
  dup2(STDOUT_FILENO, STDERR_FILENO);
  const auto uid = arguments.size() == 4 ? parse_integer<uid_t>(arguments[0]) : std::nullopt;
  if (!uid) return command::complain({.cause = "only the controller runs this"});
  if (const auto became = become_owner(*uid); !became) return command::complain(became.error());
  const Part part = from_label<Part>(arguments[2]).value_or(Part::kStdout);
  if (part == Part::kVerdict) return why({"--json", arguments[1]});

  return command::with_jobs(
      {}, {arguments[1]}, [&](client::Client& cluster, const model::JobNames& names) {
        const auto piece =
            cluster.call(protocol::Explain{names.front()})
                .and_then([&](const protocol::Explanation& explanation) {
                  const Strings paths = client::output_files_of(explanation.view.job);
                  return piece_of_log(part == Part::kStderr ? paths.back() : paths.front(),
                                      parse_integer<std::uint64_t>(arguments[3]));
                });
        if (!piece) return command::complain(piece.error());
        fmt::print("{}", Json(*piece).text());
        return 0;
      });
}

}  // namespace muster::cli
