#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "health/checks.h"

/// For tests: a host that is made of strings.
namespace muster::health {

class FakeSystem final : public System {
 public:
  std::optional<std::string> read(const std::string& path) const override {
    return files.contains(path) ? std::optional(files.at(path)) : std::nullopt;
  }
  void write(const std::string& path, std::string_view text) const override { files[path] = text; }
  Strings list(const std::string& folder) const override {
    std::set<std::string> names;
    for (const auto& [path, text] : files) {
      if (path.starts_with(folder + "/"))
        names.emplace(cut(std::string_view(path).substr(folder.size() + 1), '/').first);
    }
    return {names.begin(), names.end()};
  }
  bool has(const std::string& path) const override {
    return files.contains(path) || !list(path).empty();
  }
  Result<std::optional<Space>> space(const std::string&) const override { return disk; }
  void start_flush(const std::string& mount_point) const override { ran.push_back(mount_point); }
  /// It answers from the file "says PROGRAM LAST-ARGUMENT", or else from "says PROGRAM".
  std::optional<Output> run_within(const Strings& command, std::optional<Duration>) const override {
    ran.push_back(join(command, " "));
    auto said = read(fmt::format("says {} {}", command.front(), command.back()));
    if (!said) said = read("says " + command.front());
    return said ? std::optional(Output{{}, *said}) : std::nullopt;
  }
  bool is_root() const override { return true; }
  Instant now() const override { return Instant{500'000h} + clock; }
  Duration uptime() const override { return clock; }
  bool is_clock_synchronised() const override { return is_synchronised; }
  std::int64_t speed() const override { return score; }

  mutable std::map<std::string, std::string> files;
  mutable Strings ran;  ///< The commands, and the mounts that were flushed.
  Space disk{1000 * kGiB, 500 * kGiB, 1000, 1000};
  Duration clock = 1h;
  bool is_synchronised = false;
  std::int64_t score = 100;
};

struct CheckBench {
  /// Runs one check, `later` than the last.
  Reading run_check(const std::string& key, Duration later = 30s) {
    system.clock += later;
    for (const Check& check : plan_checks(settings, role, mounts)) {
      if (check.key() != key) continue;
      result = check.run(system, settings, role, states[key]);
      states[key] = result.memory;
      return result.reading.value_or(Reading{.message = "nothing to check"});
    }
    return {.message = "no such check"};
  }

  void count_errors(std::int64_t count) {
    for (const char* file : {"ce_count", "dimm0/dimm_ce_count"})
      system.files[fmt::format("{}/{}", kController, file)] = std::to_string(count);
    system.files[kController + "/ue_count"] = "0\n";
  }

  const std::string kController = "/sys/devices/system/edac/mc/mc0";
  const std::string kPort = "/sys/class/infiniband/mlx4_0/ports/1";
  FakeSystem system;
  Settings settings;
  Role role{.name = "n1", .is_idle = true, .may_repair = true};
  std::string mounts = "30 1 0:40 / /data\\040set rw,relatime shared:5 - nfs4 server:/data rw\n";
  std::map<std::string, CheckState> states;
  CheckResult result;
};

class Checks : public testing::Test, protected CheckBench {};

}  // namespace muster::health
