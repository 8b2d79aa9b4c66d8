#include "agent/keeper/tmpdir.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/keeper/private_tmp.h"
#include "os/files.h"
#include "os/scratch.h"

namespace muster::agent {
namespace {

constexpr std::string_view kTmpdirPrefix = "/tmp/muster-tmp.";

/// The time keeps the jobs of different clusters apart. The path is short, since MPI libraries put
/// sockets below it. A job that is restored needs the path that it had before.
std::string tmpdir_of(const Assignment& assignment) {
  const protocol::StartAttempt& start = assignment.start;
  if (start.spec.checkpoint) return std::string(kTmpdirPrefix) + start.checkpoint_name;
  return fmt::format("{}{}.{}.{:x}", kTmpdirPrefix, number(start.id.job), number(start.id.attempt),
                     start.allocated.since_epoch.count());
}

bool is_folder_of(uid_t user, const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == user;
}

bool is_users_folder(const std::string& path, const Assignment& assignment) {
  return is_folder_of(number(assignment.start.user), path);
}

}  // namespace

void claim_tmpdir(const Assignment& assignment) {
  const std::string path = tmpdir_of(assignment);
  if (geteuid() != 0 || assignment.start.settings.has_private_tmp) return;
  // Where several of the job's nodes share a /tmp, another keeper may have got here first.
  const bool is_ours =
      mkdir(path.c_str(), 0700) == 0 || is_folder_of(0, path) || is_users_folder(path, assignment);
  if (!is_ours && !os::claim_directory(path)) return;
  if (lchown(path.c_str(), number(assignment.start.user), static_cast<gid_t>(-1)) != 0)
    rmdir(path.c_str());
}

Result<void> make_tmpdir(const Assignment& assignment) {
  if (assignment.start.settings.has_private_tmp) return {};
  const std::string path = tmpdir_of(assignment);
  if (mkdir(path.c_str(), 0700) == 0 || (errno == EEXIST && is_users_folder(path, assignment)))
    return {};
  return fail(system_error("cannot create " + path));
}

void set_tmpdir(Environment& environment, const Assignment& assignment) {
  std::string& path = environment["TMPDIR"];
  // PBS always gives a job a folder of its own. One that was inherited from another job will go.
  const bool is_chosen = assignment.start.spec.dialect != model::Dialect::kPbs &&
                         path.starts_with('/') && path != "/tmp" && path != "/tmp/" &&
                         !path.starts_with(kTmpdirPrefix);
  if (is_chosen && access((path + "/.").c_str(), W_OK | X_OK) == 0) return;
  path = assignment.start.settings.has_private_tmp ? "/tmp" : tmpdir_of(assignment);
}

Strings temporary_folders(const Assignment& assignment) {
  if (assignment.start.settings.has_private_tmp) return {"/tmp", "/dev/shm"};
  return {tmpdir_of(assignment), "/dev/shm"};
}

Strings temporary_files_removal(const Assignment& assignment) {
  Strings command = leftover_private_tmp(assignment);
  const std::string path = tmpdir_of(assignment);
  if (is_users_folder(path, assignment) && rmdir(path.c_str()) != 0) command.push_back(path);
  // A shepherd that was killed with the job could not remove its own.
  for (std::string& scratch : os::abandoned_scratch(number(assignment.start.user)))
    command.push_back(std::move(scratch));
  // rm copes with trees that are deeper than a path can be long.
  if (!command.empty()) command.insert(command.begin(), {"rm", "-rf", "--one-file-system", "--"});
  return command;
}

}  // namespace muster::agent
