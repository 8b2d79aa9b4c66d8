#include "controller/health/incidents.h"

namespace muster::controller {
namespace {

/// A fault that comes later than this after the last one like it has an alert of its own.
constexpr Duration kTogether = 10min;

/// An alert waits for stragglers no longer than so many times `gather`.
constexpr int kMostGathers = 4;

}  // namespace

const std::pair<const std::string, health::Reading>& worst_of(const Incident& incident) {
  return *std::ranges::max_element(incident.members, {},
                                   [](const auto& member) { return member.second.need; });
}

void Incidents::raise(const std::string& host, const std::string& key,
                      const store::HealthRecord::Fault& fault, Duration clock) {
  Incident*& incident = by_fault_[{host, key}];
  if (incident == nullptr) {
    const auto fits = std::ranges::find_if(open_, [&](const Incident& one) {
      // An incident announced before a restart takes no new hosts, or their faults would go
      // unannounced.
      const bool is_recent = one.last_joined >= 0ms && clock - one.last_joined < kTogether;
      return one.key == key && (one.all_ever.contains(host) ||
                                (fault.is_announced ? one.last_joined < 0ms : is_recent));
    });
    incident = fits != open_.end()
                   ? &*fits
                   : &open_.emplace_back(Incident{.key = key, .opened = clock, .last_wide = clock});
    incident->last_joined = fault.is_announced ? -1ms : clock;
    incident->emptied.reset();
    incident->all_ever.insert(host);
    if (fault.is_announced) {
      incident->announced = std::max(incident->announced, std::optional(fault.reading.need));
      incident->is_gathered = true;
      incident->told.insert(host);
    }
  }
  incident->members[host] = fault.reading;
}

void Incidents::clear(const std::string& host, const std::string& key, Duration clock) {
  const auto entry = by_fault_.extract({host, key});
  if (!entry) return;
  entry.mapped()->members.erase(host);
  if (entry.mapped()->members.empty()) entry.mapped()->emptied = clock;
}

const Incident* Incidents::find(const std::string& host, const std::string& key) const {
  const auto found = by_fault_.find({host, key});
  return found == by_fault_.end() ? nullptr : found->second;
}

Incidents::Updates Incidents::review(const config::HealthConfig& config, std::size_t cap,
                                     Duration clock) {
  Updates updates;
  std::erase_if(open_, [&](const Incident& one) {
    const bool is_over = one.emptied && clock - *one.emptied >= config.return_after;
    if (is_over) updates.over.push_back(one);
    return is_over;
  });
  for (Incident& one : open_) {
    if (one.members.empty()) continue;
    if (one.members.size() > cap) one.last_wide = clock;
    one.is_gathered = one.is_gathered || clock - one.last_joined >= config.gather ||
                      clock - one.opened >= kMostGathers * config.gather;
    const health::Need need = worst_of(one).second.need;
    const bool is_worse = one.announced < need;
    if (!one.is_gathered || (!is_worse && clock - one.last_joined < config.gather)) continue;
    const bool has_spread = one.told.size() <= cap && one.members.size() > cap;
    Notice notice{.incident = &one, .is_alert = is_worse || has_spread};
    for (const auto& [host, reading] : one.members) {
      if (one.told.insert(host).second) notice.newcomers.push_back(host);
    }
    one.announced = std::max(one.announced, std::optional(need));
    if (notice.is_alert || !notice.newcomers.empty()) updates.notices.push_back(std::move(notice));
  }
  return updates;
}

}  // namespace muster::controller
