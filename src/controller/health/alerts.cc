#include "controller/health/alerts.h"

#include <fmt/core.h>

#include "base/host_list.h"

namespace muster::controller {

std::string one_line(const model::LogEntry& entry) {
  return printable(fmt::format("{}{}{}: {}", entry.topic, entry.nodes.empty() ? "" : " on ",
                               fold_hosts(entry.nodes), entry.text));
}

void add_alerts(store::Changes& changes, const config::Config& config, const std::string& id) {
  constexpr std::size_t kMostSubjectBytes = 160;
  store::Mail alert{.is_alert = true};
  std::size_t count = 0;
  for (const model::LogEntry& entry : changes.log) {
    if (entry.level != model::LogEntry::Level::kAlert) continue;
    if (count++ == 0) alert.subject = printable(one_line(entry).substr(0, kMostSubjectBytes));
    alert.body += fmt::format("{} {}\n", format_utc(entry.at), one_line(entry));
    alert.written = entry.at;
  }
  if (count == 0) return;
  if (count > 1) alert.subject += fmt::format(" (and {} more)", count - 1);
  if (!config.health.alert_command.empty()) changes.mail.emplace_back(alert).id = "command." + id;
  if (config.health.alert_mail.empty()) return;
  alert.id = "alert." + id;
  alert.to = config.health.alert_mail;
  alert.subject = fmt::format("[{}] {}", config.controller, alert.subject);
  alert.body += "\nFor more: muster events, muster health --cluster\n";
  changes.mail.push_back(std::move(alert));
}

}  // namespace muster::controller
