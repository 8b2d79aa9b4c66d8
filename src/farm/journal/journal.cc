#include "farm/journal/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/overloaded.h"
#include "farm/journal/reading.h"
#include "os/files.h"
#include "os/self.h"
#include "os/users.h"

namespace muster::farm {
namespace {

constexpr std::string_view kSuffix = ".journal";

/// What earlier runs have recorded.
struct History {
  JournalScan scan;
  std::string farm_name;
  std::optional<ListRecord> list;
  std::vector<TaskKey> done;  ///< Sorted.
  bool is_complete = false;
};

/// The file is hidden, so that no `*` in a task or in --files ever matches it.
std::string unnamed_folder() {
  const auto state = os::state_home(os::own_environment());
  if (access(".", W_OK) == 0 || !state) return ".muster";
  return fmt::format("{}/muster/farms/{:016x}", *state,
                     stable_hash(os::working_directory().value_or("")));
}

Result<os::Fd> open_locked(const std::string& path) {
  auto file = os::open_file(path, O_RDWR | O_CREAT | O_APPEND);
  if (!file) return fail({file.error().cause, "", "name another place with --journal"});
  if (struct stat status{}; fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail({"a journal must be a plain file", path, "name another with --journal"});
  }
  // A leader that has just been killed may take a moment to let go. Some mounts have no locks.
  for (int tries = 0; flock(file->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    if (tries == 20) {
      return fail({"another farm is using this journal", path,
                   "wait for it, or name another with --journal"});
    }
    usleep(50'000);
  }
  return file;
}

Result<History> read_history(const os::Fd& file, const std::string& path) {
  History history;
  const Overloaded note{
      [&](const Header& header) { history.farm_name = header.farm_name; },
      [&](const ListRecord& list) {
        history.list = list;
        history.is_complete = false;
      },
      [&](const TaskRecord& task) {
        if (task.is_done) history.done.push_back(task.key);
      },
      [&](CompleteRecord) { history.is_complete = true; },
      [](const auto&) {},
  };
  const auto scan =
      scan_journal(file, path, [&](const Record& record, auto) { std::visit(note, record); });
  if (!scan) return fail(scan.error());
  history.scan = *scan;
  std::ranges::sort(history.done);
  return history;
}

Result<void> rename_journal(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return fail(system_error("cannot rename " + from));
  rename(output_file_of(from).c_str(), output_file_of(to).c_str());
  return {};
}

/// The last journal ends in ".old", and those before it in ".old.1", ".old.2" and so on.
Result<void> set_aside(const std::string& path) {
  const std::string old = path + ".old";
  std::size_t serial = 1;
  while (os::exists(fmt::format("{}.{}", old, serial))) ++serial;
  const auto made_room =
      os::exists(old) ? rename_journal(old, fmt::format("{}.{}", old, serial)) : Result<void>();
  return made_room.and_then([&] { return rename_journal(path, old); });
}

/// Marks the tasks that are done, and gives the records that tie the journal to this list.
std::string resume(const History& history, const TaskList& tasks, Journal& journal) {
  const bool is_same_list = history.list && history.list->digest == tasks.digest();
  std::string lines = is_same_list ? "" : line_of(ListRecord{tasks.size(), tasks.digest()});
  journal.is_done.resize(tasks.size());
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (!std::ranges::binary_search(history.done, tasks.keys()[i])) continue;
    journal.is_done[i] = true;
    ++journal.done;
    if (!is_same_list) lines += line_of(KeptRecord{tasks.keys()[i], id_at<TaskId>(i)});
  }
  if (history.list && !is_same_list) {
    journal.renumbered = history.list->size;
    const std::size_t gone = history.done.size() - journal.done;
    journal.remarks.push_back(fmt::format(
        "the task list has changed since the last run: it had {} and has {}{}; tasks that are done "
        "are known by their commands",
        count_of(history.list->size, "task"), tasks.size(),
        gone == 0 ? "" : fmt::format(", and lacks {} that had been done", gone)));
  }
  if (journal.done != 0 && journal.done != tasks.size()) {
    journal.remarks.push_back(
        fmt::format("resuming from {}: {} of {} done, {} to run", journal.files->path, journal.done,
                    count_of(tasks.size(), "task"), tasks.size() - journal.done));
  }
  return lines;
}

}  // namespace

std::string unnamed_journal(const Source& source, std::uint64_t list_digest) {
  std::uint64_t hash = stable_hash(std::filesystem::path(source.name).lexically_normal().string());
  for (const std::string& word : source.command) hash = stable_hash(word + '\0', hash);
  // A pipe has no name of its own to tell one list from another.
  if (source.name == "-" || source.name.starts_with("/dev/")) hash ^= list_digest;
  return fmt::format("{}/farm-{:012x}{}", unnamed_folder(), hash >> 16, kSuffix);
}

std::optional<std::string> latest_unnamed_journal() {
  const std::string folder = unnamed_folder();
  std::optional<std::pair<std::filesystem::file_time_type, std::string>> latest;
  for (const std::string& name : os::list_directory(folder)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    std::error_code ignored;
    const std::pair found(std::filesystem::last_write_time(path, ignored), path);
    if (name.ends_with(kSuffix) && (!latest || found > *latest)) latest = found;
  }
  return latest ? std::optional(latest->second) : std::nullopt;
}

Result<Journal> open_journal(const Request& request, const TaskList& tasks) {
  const bool is_named = !request.journal.empty();
  const std::string path =
      is_named ? request.journal : unnamed_journal(request.source, tasks.digest());
  std::error_code ignored;  // Opening the file will say what is wrong.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);

  auto file = open_locked(path);
  if (!file) return fail(file.error());
  auto history = read_history(*file, path);
  if (!history) return fail(history.error());
  Journal journal{.farm_name = history->farm_name.empty() ? "muster-" + os::random_hex(8)
                                                          : history->farm_name};
  const bool is_repeat = !is_named && history->is_complete;
  if ((request.fresh || is_repeat) && history->scan.whole_bytes != 0) {
    file = set_aside(path).and_then([&] { return open_locked(path); });
    if (!file) return fail(file.error());
    if (history->list) journal.renumbered = history->list->size;
    history = History{};
  }

  const JournalScan& scan = history->scan;
  std::string lines =
      history->farm_name.empty() ? line_of(Header{.farm_name = journal.farm_name}) : "";
  if (scan.damaged_lines != 0) {
    if (!request.repair) {
      return fail(
          {fmt::format("this line of the journal is damaged ({} in all)", scan.damaged_lines),
           fmt::format("{}:{}", path, scan.first_damaged),
           fmt::format("add --repair to keep the {} that it still records as done, and run "
                       "the others",
                       count_of(history->done.size(), "task"))});
    }
    lines += line_of(RepairedRecord{});
    journal.remarks.push_back(
        fmt::format("passing over {} of {}", count_of(scan.damaged_lines, "damaged line"), path));
  }

  auto output = os::open_file(output_file_of(path), O_RDWR | O_CREAT | O_APPEND);
  if (!output) return fail(output.error());
  journal.output_bytes = static_cast<std::uint64_t>(lseek(output->get(), 0, SEEK_END));
  journal.files =
      std::make_shared<Journal::Files>(Journal::Files{path, std::move(*file), std::move(*output)});
  lines += resume(*history, tasks, journal);
  const int records = journal.files->records.get();
  if (ftruncate(records, static_cast<off_t>(scan.whole_bytes)) != 0 ||
      !os::write_all(records, lines)) {
    return fail(system_error("cannot write " + path));
  }
  return journal;
}

}  // namespace muster::farm
