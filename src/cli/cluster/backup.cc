// muster cluster backup and muster cluster restore.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cluster/commands.h"
#include "command/session.h"
#include "controller/daemon/queue_folder.h"
#include "os/files.h"
#include "os/self.h"
#include "store/queue_files.h"

namespace muster::cli {
namespace {

Result<void> check_backup_target(const std::string& path) {
  if (struct stat file{}; lstat(path.c_str(), &file) == 0 && !S_ISREG(file.st_mode))
    return fail({"this is not a plain file", path, "name the file that is to hold the backup"});
  if (os::exists(path + "-wal"))
    return fail({"this database is in use", path, "name another file"});
  return {};
}

/// Gives the backup's size.
Result<std::uint64_t> fetch_backup(client::Client& cluster, const std::string& path) {
  const auto file = os::open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!file) return fail(file.error());
  protocol::ReadBackup call{.backup = os::random_number()};
  while (true) {
    const auto piece = cluster.call(call);
    if (!piece) return fail(piece.error());
    if (!os::write_all(file->get(), piece->bytes))
      return fail(system_error("cannot write " + path));
    call.offset += piece->bytes.size();
    if (call.offset >= piece->size) return call.offset;
  }
}

}  // namespace

int cluster_backup(const Strings& arguments) {
  const auto operands = command::parse_options(
      {.command = "muster cluster backup",
       .usage = "FILE",
       .about =
           "Copies the queue and its history to FILE, while the controller runs. The copy is\n"
           "an SQLite database. It holds users' scripts and environments, so only you can read it.",
       .examples = "muster cluster backup /backup/queue.db\n"
                   "muster cluster backup q.db && sqlite3 q.db 'SELECT count(*) FROM jobs'"},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->size() != 1 || operands->front().empty())
    return command::complain({.cause = "muster cluster backup takes one file"});
  const std::string& path = operands->front();
  auto cluster = check_backup_target(path).and_then(command::open_cluster);
  if (!cluster) return command::complain(cluster.error(), command::kRefused);

  const std::string draft = fmt::format("{}.{}", path, os::random_hex(8));
  const auto size = fetch_backup(*cluster, draft);
  const auto saved = size.and_then([&](std::uint64_t) { return os::install_file(draft, path); });
  if (!saved) {
    unlink(draft.c_str());
    return command::give_up(*cluster, saved.error());
  }
  fmt::print("Wrote {} to {}.\n", format_bytes(*size), path);
  return 0;
}

int cluster_restore(const Strings& arguments) {
  bool is_empty = false;
  const auto operands = command::parse_options(
      {.command = "muster cluster restore",
       .usage = "FILE | --empty",
       .about =
           "Makes FILE the queue of the controller on this host, which must be stopped. When it\n"
           "starts, it adopts the jobs that the nodes are running, and uses no id again.",
       .options = {{"empty", 0, "", "there is no backup: begin with an empty queue",
                    command::set_flag(is_empty)}},
       .examples = "muster cluster restore /backup/queue.db && systemctl start muster-controller"},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->size() != (is_empty ? 0 : 1))
    return command::complain({.cause = "muster cluster restore takes one file, or --empty"});
  const auto location = config::locate(os::own_environment());
  const auto config = location.and_then(config::load_config);
  if (!config) return command::complain(config.error(), command::kRefused);

  const std::string folder = config->queue_folder(location->host);
  const auto kept = controller::make_queue_folder(*location, folder).and_then([&] {
    return store::restore_queue(folder, is_empty ? std::nullopt : std::optional(operands->front()),
                                controller::known_cluster_id(*config));
  });
  if (!kept) return command::complain(kept.error(), command::kRefused);
  fmt::print("Restored {}.\n", store::database_in(folder));
  if (!kept->empty()) fmt::print("The file that was there is now {}.\n", *kept);
  if (location->is_personal()) return 0;
  if (!config->is_controller_host(location->host)) {
    fmt::print(
        "muster.toml names {} as the controller. If this host is to take its place, change that\n"
        "on every host, and restart the agents.\n",
        config->controller);
  }
  fmt::print("Now start the controller.\n");
  return 0;
}

}  // namespace muster::cli
