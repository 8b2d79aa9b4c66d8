#include "main/controller_role.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/host_list.h"
#include "command/options.h"
#include "controller/daemon/controller.h"
#include "controller/daemon/last_good_config.h"
#include "controller/daemon/queue_folder.h"
#include "main/daemon.h"
#include "os/files.h"
#include "os/log.h"
#include "os/self.h"
#include "store/queue_files.h"

namespace muster::main_program {
namespace {

using controller::Controller;
using controller::WriterLock;

/// Begins again as a standby. No destructor runs, so nothing more is done to the queue's files.
[[noreturn]] void stand_by_again(const config::Location& location) {
  const std::string program = os::installed_file("musterd");
  setenv("MUSTER_CONFIG", location.config_file.c_str(), 1);
  execl(program.c_str(), program.c_str(), "controller", nullptr);
  _exit(command::complain(system_error("cannot run " + program), 1));
}

/// Gives whether the controller should yield to the other.
Result<bool> control(Daemon& daemon, const config::Location& location,
                     std::optional<Controller::Partner> partner) {
  const auto started =
      Controller::start(daemon.loop, daemon.children, location, std::move(partner));
  if (!started) return fail(started.error());
  Controller& active = **started;
  if (const auto opened = active.listen(); !opened) return fail(opened.error());
  daemon.on_hang_up = [&] {
    if (const auto reloaded = active.reload(); !reloaded)
      os::log("not reloaded: " + reloaded.error().text());
  };
  daemon.loop.run();
  if (active.failure()) return fail(*active.failure());
  return active.should_yield();
}

/// Gives false if the daemon is told to quit first. `awaited` is a file that must be there.
Result<bool> await_turn(Daemon& daemon, WriterLock& lock, const std::string& awaited) {
  constexpr Duration kPeriod = 250ms;
  Result<bool> is_taken = false;
  std::string said;
  const os::Subscription looking = daemon.loop.every(kPeriod, [&] {
    const bool is_ready = os::exists(awaited);
    if (is_ready) is_taken = lock.try_to_take(kPeriod);
    if (is_taken != false) return daemon.loop.stop();
    if (is_ready && lock.holder().empty()) return;
    const std::string news =
        is_ready ? "standing by for the controller on " + lock.holder()
                 : fmt::format("waiting for {}, which both controllers must share", awaited);
    if (std::exchange(said, news) != news) os::log(news);
  });
  daemon.loop.run();
  return is_taken;
}

Result<void> take_turns(Daemon& daemon, const config::Location& location,
                        const config::Config& config) {
  const std::string folder = config.queue_folder(location.host);
  // If the folder is not shared after all, the standby must not make a queue of its own.
  const bool is_standby = location.host == short_host_name(config.standby);
  const auto alone =
      controller::make_queue_folder(location, folder)
          .and_then([&] { return os::make_directories(location.run_folder(), 0755); })
          .and_then([&] { return os::lock_file(location.controller_socket() + ".lock"); });
  if (!alone) return fail(alone.error());

  WriterLock lock(folder, location.host, config.lost_after);
  const auto is_active = await_turn(daemon, lock, is_standby ? store::database_in(folder) : folder);
  if (is_active != true) return is_active.map([](bool) {});
  const auto yields = control(daemon, location, {{lock, [&] { stand_by_again(location); }}});
  if (yields != true) {
    lock.release();
    return yields.map([](bool) {});
  }
  os::log("no agent can reach this controller, so it yields to the other");
  lock.yield();
  stand_by_again(location);
}

}  // namespace

int run_controller(const config::Location& location) {
  Daemon daemon;
  const auto ran = controller::choose_config(location).and_then([&](const auto& chosen) {
    const config::Config& config = chosen.config;
    return config.standby.empty() ? control(daemon, location, std::nullopt).map([](bool) {})
                                  : take_turns(daemon, location, config);
  });
  return ran ? 0 : command::complain(ran.error(), 1);
}

}  // namespace muster::main_program
