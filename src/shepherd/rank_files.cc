#include "shepherd/rank_files.h"

#include <fmt/core.h>

#include "os/files.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::shepherd {

void RankFiles::on_failed(ProcessId process, pid_t pid, const os::FileSearch& search) {
  const auto [entry, is_first] = searches_.try_emplace(process, search);
  if (!is_first) return;
  entry->second.ended = os::now();
  entry->second.own_numbers = {number(process.rank), 0};  // Rank 0 often writes for all.
  if (pid == 0) return;
  entry->second.open_files = os::files_open_for_writing(pid);
  if (std::string own = os::read_link(fmt::format("/proc/{}/cwd", pid)); !own.empty())
    entry->second.folder = std::move(own);
}

void RankFiles::find(const wire::FindFiles& request) {
  if (!searches_.contains(request.process)) return context_.tell_leader(wire::FilesFound{});
  const auto read = [&] {
    os::FileSearch search = searches_.at(request.process);
    search.passed_over = request.passed_over;
    wire::FilesFound found;
    for (os::FreshFile& file : os::find_fresh_files(search))
      found.files.push_back({std::move(file.path), std::move(file.tail), !file.is_own});
    return wire::encode(found);
  };
  context_.children.capture_forked(
      read, wire::FindFiles::kLimit, [this](const std::optional<std::string>& output) {
        context_.tell_leader(
            wire::decode<wire::FilesFound>(output.value_or("")).value_or(wire::FilesFound{}));
      });
}

}  // namespace muster::shepherd
