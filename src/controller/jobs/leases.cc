#include "controller/jobs/leases.h"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/lease.h"

namespace muster::controller {
namespace {

constexpr std::size_t kMostWitnesses = 5;
constexpr std::size_t kFewestWitnesses = 2;
constexpr std::size_t kMostWitnessAddresses = 8;

/// The rest of the silence allows for clocks that drift apart, and for the time it takes to freeze.
Duration lease_within(Duration silence) { return silence - silence / 10 - 500ms; }

}  // namespace

Leases::Leases(const config::Config& config, ClusterState& state, Nodes& nodes, Attempts& attempts)
    : config_(config), state_(state), nodes_(nodes), attempts_(attempts) {
  configure();
}

void Leases::configure() {
  std::map<std::string, Host> known = std::exchange(hosts_, {});
  Strings names = config_.login_hosts;
  for (std::size_t i = 0; i < nodes_.size(); ++i)
    names.push_back(nodes_.at(id_at<NodeId>(i)).config.name);
  witnesses_.clear();
  for (const std::string& name : names) {
    const os::Addresses& saved = state_.node(name).witness_addresses;
    auto kept = known.extract(name);
    hosts_[name] = kept ? std::move(kept.mapped()) : Host{.addresses = saved, .granted = clock_};
    hosts_[name].node = nodes_.find(name);
    if (!saved.empty()) witnesses_.push_back(name);
  }
  std::ranges::sort(witnesses_);
  are_witnesses_stale_ = true;
}

/// The inquiries begin when half of `lost_after` has gone, so a node is given up when it has been
/// silent for `lost_after` and `requeue_after` together.
Duration Leases::required_silence() const {
  return std::max<Duration>(
      {config_.lost_after / 2 + config_.requeue_after.value_or(0ms), config_.lost_after, 2s});
}

store::LeaseTerms Leases::terms_for(const Host& host) const {
  if (!host.node || !config_.requeue_after || witnesses_.size() < kFewestWitnesses) return {};
  return {required_silence(), witnesses_};
}

void Leases::on_hello(const std::string& name, const protocol::Hello& hello) {
  const auto found = hosts_.find(name);
  if (found == hosts_.end()) return;
  Host& host = found->second;
  host = {.node = host.node,
          .is_connected = true,
          .addresses = hello.witness_addresses,
          .sent = hello.sent};
  host.addresses.resize(std::min(host.addresses.size(), kMostWitnessAddresses));
  if (host.node) nodes_.at(*host.node).is_heard_by_witnesses = false;
  are_witnesses_stale_ = true;
  // In a large cluster the choice can wait for the next tick, and is then made once for many hosts.
  if (witnesses_.size() < kMostWitnesses) choose_witnesses();
  if (host.terms == 0) grant(name, host);
}

void Leases::on_heartbeat(const std::string& name, const protocol::Heartbeat& heartbeat) {
  const auto found = hosts_.find(name);
  if (found == hosts_.end() || !found->second.is_connected) return;
  Host& host = found->second;
  host.sent = heartbeat.sent;
  if (heartbeat.terms == host.terms && state_.node(name).terms.size() > 1) {
    std::vector<store::LeaseTerms>& terms = state_.edit_node(name).terms;
    terms.erase(terms.begin(), terms.end() - 1);
  }
  grant(name, host);
}

void Leases::on_disconnected(const std::string& name) {
  if (const auto found = hosts_.find(name); found != hosts_.end())
    found->second.is_connected = false;
}

/// New terms are saved before they are sent, and the old ones are kept until the node has answered.
void Leases::grant(const std::string& name, Host& host) {
  const store::LeaseTerms terms = terms_for(host);
  const std::vector<store::LeaseTerms>& saved = state_.node(name).terms;
  const bool is_new = saved.empty() || saved.back() != terms;
  if (is_new) {
    std::vector<store::LeaseTerms>& held = state_.edit_node(name).terms;
    if (held.empty()) held.emplace_back();  // For all that we know, its keepers have no lease.
    std::erase(held, terms);
    held.push_back(terms);
  }
  if (is_new || host.terms == 0) ++host.terms;
  host.granted = clock_;
  host.silences.clear();

  const store::ClusterRecord& cluster = state_.cluster();
  protocol::Lease lease{.terms = host.terms,
                        .from = host.sent,
                        .length = lease_within(terms.silence),
                        .queue = {cluster.id, cluster.epoch, state_.last_id()}};
  for (const std::string& witness : terms.witnesses)
    lease.witnesses.push_back({witness, state_.node(witness).witness_addresses});
  attempts_.send(name, std::move(lease));
}

/// An agent on a controller's host would be lost with the controller, just when it is needed.
bool Leases::can_witness(const std::string& name, const Host& host) const {
  const bool is_briefly_away = clock_ - host.granted < config_.lost_after &&
                               std::ranges::count(witnesses_, name) != 0 &&
                               !state_.node(name).is_off;
  return (host.is_connected || is_briefly_away) && !host.addresses.empty() &&
         !config_.is_controller_host(name);
}

/// Spreads them over the switches, and otherwise keeps those that there are. Login hosts come
/// before nodes, as they are never switched off to save power.
void Leases::choose_witnesses() {
  are_witnesses_stale_ = false;
  using Switch = std::optional<schedule::SwitchId>;
  std::vector<std::tuple<bool, bool, std::string, Switch>> candidates;
  for (const auto& [name, host] : hosts_) {
    if (!can_witness(name, host)) continue;
    candidates.emplace_back(std::ranges::count(witnesses_, name) == 0, host.node.has_value(), name,
                            host.node ? Switch(nodes_.at(*host.node).config.at) : Switch());
  }
  std::ranges::sort(candidates);
  std::map<Switch, int> counts;
  Strings chosen;
  while (chosen.size() < kMostWitnesses && !candidates.empty()) {
    const auto best = std::ranges::min_element(
        candidates, {}, [&](const auto& one) { return counts[std::get<Switch>(one)]; });
    ++counts[std::get<Switch>(*best)];
    chosen.push_back(std::get<std::string>(*best));
    candidates.erase(best);
  }
  std::ranges::sort(chosen);

  for (const std::string& name : witnesses_) {
    if (std::ranges::count(chosen, name) == 0) state_.edit_node(name).witness_addresses.clear();
  }
  for (const std::string& name : chosen) {
    if (state_.node(name).witness_addresses != hosts_.at(name).addresses)
      state_.edit_node(name).witness_addresses = hosts_.at(name).addresses;
  }
  if (std::exchange(witnesses_, chosen) == chosen) return;
  for (auto& [name, host] : hosts_) {
    if (host.is_connected) grant(name, host);
  }
}

bool Leases::holds_jobs(const Host& host) const {
  return host.node && nodes_.machine().used(*host.node).cpus != 0;
}

void Leases::inquire() {
  std::map<std::string, Strings> questions;
  for (const auto& [name, host] : hosts_) {
    if (clock_ - host.granted < config_.lost_after / 2 || !holds_jobs(host)) continue;
    for (const store::LeaseTerms& terms : state_.node(name).terms) {
      for (const std::string& witness : terms.witnesses) questions[witness].push_back(name);
    }
  }
  for (auto& [witness, silent] : questions)
    attempts_.send(witness, protocol::Inquiry{clock_, std::move(silent)});
}

void Leases::on_testimony(const std::string& witness, const protocol::Testimony& testimony) {
  for (const auto& [name, mark] : testimony.marks) {
    const auto found = hosts_.find(name);
    if (found == hosts_.end() || testimony.asked <= found->second.granted) continue;
    Host& host = found->second;
    const auto [entry, is_first] = host.silences.try_emplace(witness, Silence{mark, clock_});
    if (entry->second.mark != mark) {
      entry->second = {mark, clock_};
      host.witnessed = clock_;
    }
    entry->second.until = std::min(testimony.asked, clock_);
  }
}

/// Whether enough witnesses were silent together, and for long enough, that no round of renewal can
/// have succeeded while the lease lasted.
bool Leases::has_lapsed(const Host& host, const store::LeaseTerms& terms) {
  const auto covers = [&](Duration from) {
    return std::ranges::count_if(terms.witnesses, [&](const std::string& witness) {
      const auto found = host.silences.find(witness);
      return found != host.silences.end() && found->second.from <= from &&
             found->second.until >= from + terms.silence;
    });
  };
  const std::size_t all = terms.witnesses.size();
  return all != 0 && std::ranges::any_of(host.silences, [&](const auto& entry) {
           return static_cast<std::size_t>(covers(entry.second.from)) >
                  all - protocol::renewal_quorum(all);
         });
}

/// If half of the hosts went silent with a node, it is we who are cut off; those that had gone well
/// before it do not count. Gives the moment up to which a node's silence is in doubt for that
/// reason.
std::optional<Duration> Leases::cut_off_until() const {
  std::size_t connected = 1;  // The controller itself.
  std::vector<Duration> last_heard;
  for (const auto& [name, host] : hosts_) {
    const store::NodeRecord& record = state_.node(name);
    if (config_.is_controller_host(name)) continue;
    if (host.is_connected) ++connected;
    if (!host.is_connected && !record.terms.empty() && !record.is_off)
      last_heard.push_back(host.granted);
  }
  if (last_heard.size() < connected) return std::nullopt;
  std::ranges::sort(last_heard, std::greater());
  return last_heard[connected - 1] + 2 * (config_.lost_after + required_silence());
}

bool Leases::review(const std::string& name, Host& host, Instant now) {
  const auto log = [&](std::string text) {
    state_.log({.at = now,
                .level = model::LogEntry::Level::kWarning,
                .topic = "partition",
                .nodes = {name},
                .text = std::move(text)});
  };
  Nodes::Node& node = nodes_.at(*host.node);
  const std::vector<store::LeaseTerms>& terms = state_.node(name).terms;
  const auto is_over = [&](const store::LeaseTerms& one) { return has_lapsed(host, one); };
  if (!terms.empty() && std::ranges::all_of(terms, is_over)) {
    const auto silence = std::chrono::ceil<std::chrono::seconds>(node.absent_for);
    return attempts_.on_lease_over(
        *host.node, fmt::format("{} was silent for {}", name, format_duration(silence)), now);
  }
  node.is_heard_by_witnesses = host.witnessed && clock_ - *host.witnessed < required_silence() / 2;
  if (node.is_heard_by_witnesses && !std::exchange(host.is_logged_as_heard, true))
    log("the controller cannot reach it, but other hosts can, so its jobs stay there");
  const Duration unheard_for = clock_ - host.witnessed.value_or(host.granted);
  if (config_.requeue_after && unheard_for > 2 * config_.lost_after + required_silence() &&
      !std::exchange(host.is_logged_as_waiting, true)) {
    log(fmt::format(
        "too few hosts can vouch that its jobs have stopped, so they wait for it; if it "
        "is switched off, say so with muster drain --off {}",
        name));
  }
  return false;
}

bool Leases::on_tick(Duration period, Instant now) {
  clock_ += period;
  const auto has_left = [this](const std::string& name) {
    return !can_witness(name, hosts_.at(name));
  };
  if (are_witnesses_stale_ || std::ranges::any_of(witnesses_, has_left)) choose_witnesses();
  if (clock_ < next_inquiry_) return false;
  next_inquiry_ = clock_ + std::min<Duration>(config_.lost_after / 16, 1s);

  std::vector<std::pair<const std::string, Host>*> down;
  for (auto& entry : hosts_) {
    if (!entry.second.node || !nodes_.is_down(*entry.second.node)) continue;
    nodes_.at(*entry.second.node).is_heard_by_witnesses = false;
    if (holds_jobs(entry.second)) down.push_back(&entry);
  }
  const auto in_doubt_until = down.empty() ? std::nullopt : cut_off_until();
  bool has_given_up = false;
  for (auto* const entry : down) {
    auto& [name, host] = *entry;
    // The count begins again when we are back in touch, which gives the node time to follow.
    if (host.granted <= in_doubt_until) {
      for (auto& [witness, silence] : host.silences) silence.from = clock_;
    }
    if (review(name, host, now)) has_given_up = true;
  }
  inquire();
  return has_given_up;
}

}  // namespace muster::controller
