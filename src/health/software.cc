// The clock, services, and the site's own checks.
#include <fmt/core.h>

#include "health/checks.h"

namespace muster::health {
namespace {

/// These are watched wherever they are enabled.
constexpr std::array kUsualServices{"sssd",    "nslcd",      "autofs",     "chrony",
                                    "chronyd", "nfs-server", "containerd", "nvidia-fabricmanager"};
constexpr std::int64_t kUsualRestarts = 3;

/// The time limit of a test or a restart. Three must fit in a check's own limit, or the count of
/// restarts is lost.
constexpr Duration kServiceStepLimit = 15s;

/// Empty if it passed.
std::string trouble_running(const System& system, const Strings& command,
                            std::optional<Duration> limit) {
  const auto output = system.run_within(command, limit);
  if (!output) return command.front() + " cannot be run";
  if (output->status.ok()) return "";
  const std::string said = last_line(output->text);
  return said.empty() ? "it " + output->status.text() : said;
}

std::optional<std::string> state_of_unit(const System& system, const std::string& unit) {
  const auto output = system.run({"systemctl", "is-active", "--", unit});
  const std::string state = output ? last_line(output->text) : "";
  const bool is_state =
      std::ranges::count(
          words("active reloading refreshing inactive failed activating deactivating"), state) != 0;
  return is_state ? std::optional(state) : std::nullopt;
}

/// Restarts a unit that is in trouble, with pauses that double. Gives the unit's reading after
/// that.
Reading restart_if_needed(CheckContext& context, const std::string& unit, std::int64_t most,
                          Need need, const std::function<std::string()>& find_trouble) {
  std::int64_t& restarts = context.memory.recent["restarts of " + unit];
  std::int64_t& last = context.memory.recent["last restart of " + unit];
  const std::int64_t now = context.system.uptime().count();
  const std::int64_t pause = context.settings.every.count() << std::min<std::int64_t>(restarts, 10);
  std::string trouble = find_trouble();
  // One that dies again soon after each restart does not earn new ones.
  if (trouble.empty() && now - last > 8 * pause) restarts = 0;
  if (!context.role.may_repair) most = 0;
  if (!trouble.empty() && restarts < most && (restarts == 0 || 2 * (now - last) >= pause)) {
    ++restarts;
    last = now;
    context.system.run_within({"systemctl", "restart", "--", unit}, kServiceStepLimit);
    const std::string before = std::exchange(trouble, find_trouble());
    context.actions.push_back(fmt::format("restarted {} ({}), which {}", unit, before,
                                          trouble.empty() ? "cured it" : "did not help"));
  }
  if (trouble.empty()) return ok("it is running");
  context.again_in = context.settings.every;
  if (restarts < most)
    return {.status = Status::kPending, .message = "restarting " + unit, .need = need};
  const std::string tried = count_of(static_cast<std::size_t>(restarts), "restart");
  return failing(
      fmt::format("{} is down: {}{}", unit, trouble, restarts == 0 ? "" : ", after " + tried),
      need);
}

}  // namespace

std::optional<Reading> check_clock(CheckContext& context) {
  if (context.system.is_clock_synchronised()) {
    context.memory.faults["was synchronised"] = 1;
    return ok("it is synchronised");
  }
  // A time service needs a while after boot, and some hosts never have one.
  if (!context.memory.faults.contains("was synchronised") || context.system.uptime() < 30min)
    return ok("no time service keeps it");
  return warning("the clock is no longer synchronised");
}

std::optional<Reading> check_usual_services(CheckContext& context) {
  const Strings enabled = context.system.list("/etc/systemd/system/multi-user.target.wants");
  Strings watched;
  Strings faults;
  for (const std::string unit : kUsualServices) {
    if (std::ranges::count(enabled, unit + ".service") == 0 ||
        std::ranges::count(context.settings.services, unit, &ServiceSettings::unit) != 0) {
      continue;
    }
    watched.push_back(unit);
    // One that is merely inactive was stopped by somebody.
    const Reading reading = restart_if_needed(context, unit, kUsualRestarts, Need::kNothing, [&] {
      return std::string(state_of_unit(context.system, unit) == "failed" ? "it has failed" : "");
    });
    if (reading.status == Status::kFailing) faults.push_back(reading.message);
  }
  if (watched.empty()) return std::nullopt;
  return faults.empty() ? ok("none has failed of " + join(watched, ", "))
                        : failing(join(faults, "; "), Need::kNothing);
}

std::optional<Reading> check_service(CheckContext& context, const ServiceSettings& service) {
  const auto state = state_of_unit(context.system, service.unit);
  if (!state && service.test.empty()) return unknown("systemctl does not answer");
  if (state == "activating" && context.system.uptime() < 10min)
    return Reading{.status = Status::kPending, .message = "it is starting", .need = Need::kHold};
  return restart_if_needed(
      context, service.unit, service.restarts, Need::kHold, [&]() -> std::string {
        const auto now = state_of_unit(context.system, service.unit);
        if (now && now != "active" && !now->starts_with("re")) return "it is " + *now;
        return service.test.empty()
                   ? ""
                   : trouble_running(context.system, service.test, kServiceStepLimit);
      });
}

std::optional<Reading> check_site(CheckContext& context, const SiteCheck& check) {
  std::string trouble = trouble_running(context.system, check.command, {});
  return trouble.empty() ? ok("it passed") : failing(std::move(trouble), check.need);
}

}  // namespace muster::health
