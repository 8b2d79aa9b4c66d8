#include "protocol/lease.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "wire/codec.h"
#include "wire/tls.h"

namespace muster::protocol {

void LeaseHolder::on(Lease lease) {
  // A grant that was held up on its way must not undo what the witnesses have done since.
  const bool has_same_terms =
      lease_ && lease_->length == lease.length &&
      std::ranges::equal(lease_->witnesses, lease.witnesses, {}, &Witness::host, &Witness::host);
  from_ = has_same_terms ? std::max(from_, lease.from) : lease.from;
  lease_ = std::move(lease);
  round_began_.reset();
  answered_.clear();
}

/// The first round begins when a third of the lease has gone, which leaves time for sixteen.
Duration LeaseHolder::next_round() const {
  const Duration first = from_ + lease_->length / 3;
  return round_began_ ? std::max(first, *round_began_ + lease_->length / 24) : first;
}

std::optional<Renewal> LeaseHolder::begin_round(const std::string& node, Duration now) {
  if (!can_end() || now < next_round()) return std::nullopt;
  const bool is_probe = !holds(now) && !has_quorum();
  round_began_ = now;
  answered_.clear();
  return Renewal{node, ++round_, is_probe};
}

void LeaseHolder::on_answer(std::uint64_t round, const std::string& witness, Duration now) {
  if (round != round_ || !round_began_) return;
  answered_.insert(witness);
  if (has_quorum() && holds(now)) from_ = *round_began_;
}

std::optional<Duration> LeaseHolder::next_change(Duration now) const {
  if (!can_end()) return std::nullopt;
  return holds(now) ? std::min(next_round(), from_ + lease_->length) : next_round();
}

Testimony WitnessRecord::testify(const Inquiry& inquiry) const {
  Testimony testimony{inquiry.sent};
  for (const std::string& node : inquiry.nodes)
    testimony.marks[node] = first_mark_ + (renewals_.contains(node) ? renewals_.at(node) : 0);
  return testimony;
}

std::string witness_key(std::string_view own_key, std::string_view node) {
  return wire::keyed_hash(own_key, "witness for " + std::string(node));
}

std::string seal(const Renewal& renewal, std::string_view key) {
  const std::string body = wire::encode(renewal);
  return wire::keyed_hash(key, body) + body;
}

std::optional<Renewal> unseal(std::string_view datagram,
                              const std::function<std::string(const std::string& node)>& key_of) {
  if (datagram.size() < wire::kKeyBytes) return std::nullopt;
  const std::string_view body = datagram.substr(wire::kKeyBytes);
  auto renewal = wire::decode<Renewal>(body);
  if (!renewal) return std::nullopt;
  const std::string hash = wire::keyed_hash(key_of(renewal->node), body);
  if (CRYPTO_memcmp(hash.data(), datagram.data(), hash.size()) != 0) return std::nullopt;
  return renewal;
}

}  // namespace muster::protocol
