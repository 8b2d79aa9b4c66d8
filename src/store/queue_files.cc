#include "store/queue_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/files.h"
#include "os/self.h"
#include "store/schema.h"
#include "store/store.h"

namespace muster::store {
namespace {

std::string log_of(const std::string& database) { return database + "-wal"; }

void remove_database(const std::string& path) {
  for (const std::string& file : {path, log_of(path), path + "-journal"}) unlink(file.c_str());
}

/// The queue holds users' environments, so only we may read it. SQLite gives its log the same mode.
Result<os::Fd> create_private(const std::string& path) {
  return os::open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

Result<void> copy_bytes(const std::string& from, const std::string& to,
                        const std::function<void()>& on_progress) {
  const auto source = os::open_file(from, O_RDONLY | O_NONBLOCK);
  if (!source) return fail(source.error());
  if (struct stat file{}; fstat(source->get(), &file) != 0 || !S_ISREG(file.st_mode))
    return fail({"this is not a plain file", from});
  const auto target = create_private(to);
  if (!target) return fail(target.error());
  for (;; on_progress()) {
    const ssize_t count = sendfile(target->get(), source->get(), nullptr, 32 * kMiB);
    if (count == 0) return {};
    if (count < 0 || fdatasync(target->get()) != 0) return fail(system_error("cannot write " + to));
  }
}

Result<void> merge_log(const std::string& path) {
  Database database;
  return database.open(path, /*can_lock=*/false).and_then([&] {
    return database.run_script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE");
  });
}

Result<void> check_integrity(const std::string& path) {
  Database database;
  const auto found = database.open(path, /*can_lock=*/false).and_then([&] {
    return database.find<std::string>("PRAGMA quick_check(1)");
  });
  if (!found) return fail(found.error());
  if (*found != "ok") return fail({.cause = "it is damaged"});
  return {};
}

/// Opens the queue in `folder`, which migrates it, and marks it as restored.
Result<void> mark_restored(const std::string& folder, const std::string& cluster) {
  const auto store = Store::open(folder);
  auto record = store.and_then([](const auto& opened) { return opened->cluster(); });
  if (!record) return fail(record.error());
  if (record->id.empty()) record->id = cluster.empty() ? os::random_hex(16) : cluster;
  if (!cluster.empty() && record->id != cluster)
    return fail({.cause = "it is another cluster's queue"});
  record->restored_at = record->epoch = std::max(record->epoch + 1, fresh_epoch());
  record->is_recovering = true;
  return (*store)->save({.cluster = &*record});
}

}  // namespace

Result<os::Fd> lock_queue(const std::string& folder) {
  auto lock = os::lock_file(lock_in(folder));
  if (lock || access(lock_in(folder).c_str(), W_OK) != 0) return lock;
  return fail({.cause = "a controller is already running", .place = folder});
}

Result<void> create_database(const std::string& path) {
  const std::string draft = path + ".new";
  remove_database(draft);
  remove_database(path);
  return create_private(draft)
      .and_then([&](const os::Fd&) {
        Database database;
        return database.open(draft, /*can_lock=*/false).and_then([&] {
          return database.run_script(
              fmt::format("PRAGMA journal_mode = OFF; BEGIN; {} COMMIT", kSchema).c_str());
        });
      })
      .and_then([&] { return os::install_file(draft, path); });
}

Result<void> copy_database(const std::string& from, const std::string& to,
                           const std::function<void()>& on_progress) {
  // A controller that has just been replaced may finish one more transaction.
  constexpr int kTries = 3;
  const auto version = [&] {
    return std::pair(os::modified_at(from), os::modified_at(log_of(from)));
  };
  for (int tries = 0; tries < kTries; ++tries) {
    const auto before = version();
    remove_database(to);
    auto copied = copy_bytes(from, to, on_progress);
    if (copied && before.second) copied = copy_bytes(log_of(from), log_of(to), on_progress);
    if (!copied) return copied;
    if (version() == before) return merge_log(to);
  }
  return fail({"it keeps changing", from, "stop the controller that has it open"});
}

Result<void> fence_queue(const std::string& folder, const std::function<bool()>& may_go_on) {
  const std::string path = database_in(folder);
  // A controller that stalled in this very function must find nothing to install when it goes on.
  const std::string prefix = path + ".fencing-";
  for (const std::string& name : os::list_directory(folder)) {
    if (name.starts_with(base_name(prefix))) unlink(fmt::format("{}/{}", folder, name).c_str());
  }
  const std::string draft = prefix + os::random_hex(16);
  const auto still_ours = [&]() -> Result<void> {
    if (may_go_on()) return {};
    return fail({"the other controller has taken it back", path});
  };
  auto fenced = copy_database(path, draft, may_go_on)
                    .and_then(still_ours)
                    .and_then([&] { return os::install_file(draft, path); })
                    .and_then(still_ours);
  remove_database(draft);
  if (!fenced) return fenced;
  unlink(log_of(path).c_str());
  unlink(lock_in(folder).c_str());
  return {};
}

std::uint64_t fresh_epoch() { return static_cast<std::uint64_t>(os::now().since_epoch.count()); }

Result<std::string> restore_queue(const std::string& folder,
                                  const std::optional<std::string>& backup,
                                  const std::string& cluster) {
  const auto lock = lock_queue(folder);
  if (!lock) return fail({lock.error().cause, lock.error().place, "stop it first"});
  const auto workshop = os::make_private_directory(folder + "/restoring.");
  if (!workshop) return fail(workshop.error());

  const std::string draft = database_in(*workshop);
  auto status = backup
                    ? copy_database(*backup, draft).and_then([&] { return check_integrity(draft); })
                    : Result<void>();
  if (status) status = mark_restored(*workshop, cluster).and_then([&] { return merge_log(draft); });
  if (!status && backup && (status.error().place.empty() || status.error().place == draft))
    status = fail({status.error().cause, *backup, "nothing was changed; use another backup"});

  const std::string path = database_in(folder);
  std::string kept = os::exists(path) ? fmt::format("{}.replaced-{}", path, fresh_epoch()) : "";
  if (status && !kept.empty()) status = os::rename_file(path, kept);
  if (status && os::exists(log_of(path)))
    status = os::rename_file(log_of(path), log_of(kept.empty() ? path + ".replaced" : kept));
  if (status) status = os::install_file(draft, path);
  os::remove_tree(*workshop);
  return status.map([&] { return kept; });
}

}  // namespace muster::store
