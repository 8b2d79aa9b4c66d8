#include "controller/daemon/queue_folder.h"

#include <fmt/core.h>

#include "os/files.h"
#include "os/log.h"
#include "os/self.h"
#include "store/queue_files.h"

namespace muster::controller {
namespace {

/// A controller whose host was renamed has left its queue in the folder of the old name.
Result<void> check_may_create(const config::Config& config, const std::string& folder) {
  constexpr const char* kCause = "this cluster has run before, and its queue is not here";
  if (config.id_file().empty()) return {};  // Each host has a personal cluster of its own.
  for (const std::string& host : os::list_directory(config.state_folder)) {
    const std::string other = store::database_in(config.state_folder + "/" + host);
    if (os::exists(other))
      return fail({kCause, folder,
                   "if this host was renamed, take it over with muster cluster restore " +
                       shell_quote(other)});
  }
  if (os::exists(config.id_file())) return fail({kCause, folder, store::kHowToRestore});
  return {};
}

}  // namespace

std::string known_cluster_id(const config::Config& config) {
  return std::string(trim(os::read_or_empty(config.id_file())));
}

Result<void> make_queue_folder(const config::Location& location, const std::string& folder) {
  return os::make_directories(folder, location.is_personal() ? 0700 : 0755);
}

Result<std::unique_ptr<store::Store>> open_queue(const config::Config& config,
                                                 const std::string& folder,
                                                 const std::function<void()>& before_writing) {
  const std::string known = known_cluster_id(config);
  auto store =
      (os::exists(store::database_in(folder)) ? Result<void>() : check_may_create(config, folder))
          .and_then([&] { return store::Store::open(folder, os::log); });
  auto record = store.and_then([](const auto& opened) { return opened->cluster(); });
  if (!record) return fail(record.error());
  if (!record->id.empty() && !known.empty() && record->id != known) {
    return fail(
        {fmt::format("this is not the queue of the cluster that {} names", config.id_file()),
         store::database_in(folder), store::kHowToRestore});
  }

  const bool is_new = record->id.empty();
  if (is_new) *record = {known.empty() ? os::random_hex(16) : known, store::fresh_epoch()};
  ++record->epoch;
  before_writing();
  // On a full disk the old epoch will do, as no other controller has had the queue since.
  if (const auto saved = (*store)->save({.cluster = &*record}); !saved && is_new)
    return fail(saved.error());
  if (known.empty() && !config.id_file().empty()) {
    // Where the folder is read-only, the agents still know which queue they have served.
    if (const auto noted = os::replace_file(config.id_file(), record->id + "\n", 0644); !noted)
      os::log(noted.error().text());
  }
  return store;
}

}  // namespace muster::controller
