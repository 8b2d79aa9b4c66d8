#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "cli/cluster/commands.h"
#include "command/session.h"
#include "model/spec_text.h"
#include "os/files.h"

namespace muster::cli {
namespace {

constexpr Duration kFollowPeriod = 250ms;

/// Copies what is new in each file. It opens them afresh each time, which on NFS is what brings
/// another host's writes into view.
class Tails {
 public:
  Result<void> copy(const std::string& path, int to) {
    const auto file = os::open_file(path, O_RDONLY | O_NONBLOCK);
    if (!file) return fail(file.error());
    struct stat status {};
    if (fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    off_t& offset = offsets_[path];
    if (status.st_size < offset) offset = 0;
    lseek(file->get(), offset, SEEK_SET);
    for (std::string bytes;
         offset < status.st_size && os::read_some(file->get(), bytes) == os::ReadStatus::kData;
         bytes.clear()) {
      if (!os::write_all(to, bytes)) return fail(system_error("cannot print the log"));
      offset += static_cast<off_t>(bytes.size());
    }
    return {};
  }

 private:
  std::map<std::string, off_t> offsets_;
};

int show(client::Client& cluster, const model::JobNames& names, bool follows) {
  Tails tails;
  do {
    bool all_are_over = true;
    std::vector<Error> troubles;
    std::optional<protocol::JobView> unstarted;
    const auto listed =
        client::for_each_job(cluster, {.jobs = names}, [&](const protocol::JobView& view) {
          const model::Job& job = view.job;
          all_are_over = all_are_over && is_over(job.state);
          if (!job.attempt().is_launched && job.restarts == 0) {
            if (!unstarted) unstarted = view;
            return;
          }
          int stream = STDOUT_FILENO;
          for (const std::string& path : client::output_files_of(job)) {
            const auto copied = tails.copy(path, stream++);
            // One that has only just started may not have made its file yet.
            if (!copied && (is_over(job.state) || errno != ENOENT))
              troubles.push_back(copied.error());
          }
        });
    if (!listed) return command::give_up(cluster, listed.error());
    if (follows && !all_are_over && troubles.empty()) continue;
    if (unstarted)
      command::say(fmt::format("job {} has not run: {}", format_job_name(unstarted->job.name),
                               unstarted->reason));
    return troubles.empty() ? 0 : command::complain(troubles.front(), command::kRefused);
  } while (command::sleep_while_stdout_is_read(kFollowPeriod));
  return command::kReaderGone;
}

}  // namespace

int logs(const Strings& arguments) {
  bool follows = false;
  return command::with_jobs(
      {.command = "muster logs",
       .usage = "[--follow] JOB...",
       .about = "Prints the jobs' output. A separate error file goes to stderr.",
       .options = {{"follow", 'f', "", "go on until the jobs are over",
                    command::set_flag(follows)}},
       .examples = "muster logs 27\nmuster logs --follow $(muster submit solve.sh)"},
      arguments, [&](client::Client& cluster, const model::JobNames& names) {
        return show(cluster, names, follows);
      });
}

}  // namespace muster::cli
