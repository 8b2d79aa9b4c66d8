#pragma once

#include <map>

#include "health/system.h"

namespace muster::agent {

/// What each check remembers, and the file in which that outlasts restarts and reboots. A file that
/// is lost or damaged costs only the history.
class CheckStates {
 public:
  enum class Saving : std::uint8_t {
    kNothing,
    kWhatLasts,
    kAll,  ///< For a process that checks once, and compares with the last one.
  };

  /// With no path, nothing is read or saved.
  CheckStates(std::string path, Saving saving);

  health::CheckState of(const std::string& key) const;
  void set(const std::string& key, health::CheckState memory);

  /// Clears the check's faults. It keeps the totals, and where the counters stood.
  void forgive(const std::string& key);

 private:
  std::string path_;
  Saving saving_;
  std::string boot_;
  std::map<std::string, health::CheckState> states_;
};

}  // namespace muster::agent
