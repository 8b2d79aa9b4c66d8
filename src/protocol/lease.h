#pragma once

#include <functional>
#include <set>

#include "protocol/lease_messages.h"

/// The nodes' side of a lease. Nothing here does I/O or reads a clock.
namespace muster::protocol {

/// How many of a node's witnesses must answer for its lease to be renewed.
constexpr std::size_t renewal_quorum(std::size_t witnesses) { return witnesses / 2 + 1; }

/// A keeper's right to let its attempt run. The controller grants it, and most of the witnesses
/// can extend it. Once it has run out, only the controller can grant it again.
///
/// After that the keeper still asks. While most witnesses answer, they vouch for its node, and the
/// frozen job is not started elsewhere. While they do not, it only probes, so that a node which
/// can send and not receive is given up.
class LeaseHolder {
 public:
  /// The rounds are numbered from `first_round`, which must be unlike any other keeper's.
  explicit LeaseHolder(std::uint64_t first_round) : round_(first_round) {}

  void on(Lease lease);
  bool holds(Duration now) const { return lease_ && (!can_end() || now < from_ + lease_->length); }
  bool can_end() const { return lease_ && !lease_->witnesses.empty(); }

  /// Call only if it `can_end`.
  const std::vector<Witness>& witnesses() const { return lease_->witnesses; }

  /// Gives what to send to each witness, if it is time to ask them.
  std::optional<Renewal> begin_round(const std::string& node, Duration now);
  void on_answer(std::uint64_t round, const std::string& witness, Duration now);

  /// When it will next begin a round or run out, if it will.
  std::optional<Duration> next_change(Duration now) const;

 private:
  Duration next_round() const;
  bool has_quorum() const { return answered_.size() >= renewal_quorum(witnesses().size()); }

  std::optional<Lease> lease_;
  Duration from_{};
  std::uint64_t round_;
  std::optional<Duration> round_began_;
  std::set<std::string> answered_;
};

/// What a witness has heard of each node.
class WitnessRecord {
 public:
  /// `first_mark` must be random, so that a restart changes every mark.
  explicit WitnessRecord(std::uint64_t first_mark) : first_mark_(first_mark) {}

  /// Call this before the answer is sent.
  void on(const Renewal& asked) { renewals_[asked.node] += asked.is_probe ? 0 : 1; }
  Testimony testify(const Inquiry& inquiry) const;

 private:
  std::uint64_t first_mark_;
  std::map<std::string, std::uint64_t> renewals_;
};

/// The key that a node shares with a witness, who can work it out from its own.
std::string witness_key(std::string_view own_key, std::string_view node);

std::string seal(const Renewal& renewal, std::string_view key);

/// Nothing unless the datagram was sealed with the key that `key_of` gives for its node.
std::optional<Renewal> unseal(std::string_view datagram,
                              const std::function<std::string(const std::string& node)>& key_of);

}  // namespace muster::protocol
