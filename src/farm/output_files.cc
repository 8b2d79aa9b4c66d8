#include "farm/output_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "farm/journal/reading.h"
#include "os/files.h"

namespace muster::farm {
namespace {

constexpr std::array<std::pair<const char*, StoredStream TaskRecord::*>, 2> kOutputFiles{
    {{"out", &TaskRecord::out}, {"err", &TaskRecord::err}}};

std::string output_path(const std::string& folder, TaskId task, const char* ending) {
  return fmt::format("{}/{}.{}", folder, number(task) + 1, ending);
}

bool holds_stream(const std::string& path, const StoredStream& stream) {
  const auto file = os::open_file(path, O_RDONLY);
  if (!file) return false;
  std::uint32_t checksum = 0;
  for (std::string bytes; os::read_some(file->get(), bytes) == os::ReadStatus::kData; bytes.clear())
    checksum = checksum_of(bytes, checksum);
  return checksum == stream.checksum;
}

int write_stream(const std::string& path, const os::Fd& output, const StoredStream& stream) {
  const std::string draft = fmt::format("{}/.{}.part", folder_of(path), base_name(path));
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (fd < 0) return errno;
  const Copied copied = copy_stream(output, stream, fd);
  int error = copied == Copied::kWriteFailed ? errno : copied == Copied::kDamaged ? EIO : 0;
  // NFS may report a full disk only when the file is closed.
  if (close(fd) != 0 && error == 0) error = errno;
  if (error == 0 && std::rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(draft.c_str());
  return error;
}

}  // namespace

int write_output_files(const std::string& folder, const Journal::Files& files,
                       const TaskRecord& record) {
  for (const auto& [ending, stream] : kOutputFiles) {
    if (const int error =
            write_stream(output_path(folder, record.task, ending), files.output, record.*stream))
      return error;
  }
  return 0;
}

int refresh_output_files(const std::string& folder, const Journal& journal) {
  for (std::size_t i = 0; i < journal.renumbered; ++i) {
    for (const auto& [ending, stream] : kOutputFiles)
      unlink(output_path(folder, id_at<TaskId>(i), ending).c_str());
  }
  if (journal.done == 0) return 0;
  const Journal::Files& files = *journal.files;
  const auto index = index_journal(files.records, files.path);
  if (!index) return EIO;
  for (std::size_t i = 0; i < std::min(index->offsets.size(), journal.is_done.size()); ++i) {
    const auto record =
        journal.is_done[i] ? task_record_at(files.records, index->offsets[i]) : std::nullopt;
    for (const auto& [ending, stream] : kOutputFiles) {
      const std::string path = output_path(folder, id_at<TaskId>(i), ending);
      if (!record || holds_stream(path, *record.*stream)) continue;
      if (const int error = write_stream(path, files.output, *record.*stream)) return error;
    }
  }
  return 0;
}

}  // namespace muster::farm
