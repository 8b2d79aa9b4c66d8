#pragma once

#include <list>
#include <map>
#include <set>

#include "config/health_config.h"
#include "store/records.h"

namespace muster::controller {

/// The same fault on hosts that got it at about the same time.
struct Incident {
  std::string key;
  std::map<std::string, health::Reading> members;
  std::set<std::string> all_ever;
  std::set<std::string> told;  ///< Those that the log has named.

  // These times are readings of the health manager's clock.
  Duration opened{};
  Duration last_joined{};
  Duration last_wide{};  ///< When it last had more members than the cap, or else was opened.
  std::optional<Duration> emptied;

  std::optional<health::Need> announced;  ///< The worst that an alert has told of.
  bool is_gathered = false;
};

/// Merges hosts' faults into incidents, and says when each is to be announced and when it is over.
/// A fault that comes and goes is one incident, for one ends only when it has been quiet a while.
class Incidents {
 public:
  struct Notice {
    const Incident* incident = nullptr;  ///< Good until the next change.
    Strings newcomers;
    bool is_alert = false;  ///< Otherwise the newcomers only make an old one larger.
  };

  struct Updates {
    std::vector<Notice> notices;
    std::vector<Incident> over;
  };

  /// Records a host's fault, or updates one that the host already has.
  void raise(const std::string& host, const std::string& key,
             const store::HealthRecord::Fault& fault, Duration clock);
  void clear(const std::string& host, const std::string& key, Duration clock);

  /// Null if the host has no such fault.
  const Incident* find(const std::string& host, const std::string& key) const;

  [[nodiscard]] Updates review(const config::HealthConfig& config, std::size_t cap, Duration clock);

 private:
  std::list<Incident> open_;
  std::map<std::pair<std::string, std::string>, Incident*> by_fault_;
};

/// The member whose need is the greatest. There must be one.
const std::pair<const std::string, health::Reading>& worst_of(const Incident& incident);

}  // namespace muster::controller
