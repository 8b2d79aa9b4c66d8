#pragma once

#include "health/settings.h"
#include "protocol/health_calls.h"

namespace muster::config {

/// The parts of muster.toml about health: [health], [room], [alerts], [[check]] and their kin.
struct HealthConfig {
  bool is_on = true;  ///< A personal cluster leaves its machine alone.
  health::Settings checks;

  Duration gather = 15s;  ///< How long an alert waits for similar faults.
  Duration return_after = 2min;
  Duration cool_for = 10min;
  std::optional<Duration> reboot_after = 4min;
  std::uint32_t max_reboots = 3;
  std::uint32_t cap_millionths = 10 * health::Mark::kPercent;

  std::string alert_mail;
  Strings alert_command;
  std::vector<protocol::PartBatch> parts;

  /// A fault on more nodes than this has a shared cause. No more than this are drained or rebooted
  /// at a time.
  std::size_t cap(std::size_t nodes) const {
    return std::max<std::size_t>(nodes * cap_millionths / 1'000'000, 1);
  }
};

/// For a host that is in no Muster cluster: a file with only these parts.
Result<HealthConfig> parse_health_config(std::string_view saved, const std::string& file_name);

}  // namespace muster::config
