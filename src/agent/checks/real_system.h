#pragma once

#include "health/system.h"

namespace muster::agent {

/// This host. Its /sys, /proc, /dev and /etc are looked for below MUSTER_SYSTEM_ROOT, if that is
/// set, as for an agent in a container.
class RealSystem final : public health::System {
 public:
  RealSystem();

  std::optional<std::string> read(const std::string& path) const override;
  void write(const std::string& path, std::string_view text) const override;
  Strings list(const std::string& folder) const override;
  bool has(const std::string& path) const override;
  Result<std::optional<health::Space>> space(const std::string& mount_point) const override;
  void start_flush(const std::string& mount_point) const override;
  std::optional<health::Output> run_within(const Strings& command,
                                           std::optional<Duration> limit) const override;
  bool is_root() const override;
  Instant now() const override;
  Duration uptime() const override;
  bool is_clock_synchronised() const override;
  std::int64_t speed() const override;

 private:
  std::string root_;
};

}  // namespace muster::agent
