#include "shepherd/dialer.h"

#include <algorithm>

namespace muster::shepherd {
namespace {

constexpr int kMaxFailures = 8;
constexpr int kMaxRefusals = 2;
constexpr Duration kFirstDelay = 100ms;
constexpr Duration kLongestDelay = 3s;
constexpr Duration kFirstTimeout = 3s;
constexpr Duration kTimeoutStep = 1s;

}  // namespace

Dialer::Round Dialer::begin(bool has_parent) {
  has_parent_ = has_parent;
  failures_ = 0;
  refusals_by_leader_ = 0;
  return next(has_parent ? Target::kParent : Target::kLeader, 0ms);
}

Dialer::Round Dialer::on_lost() {
  static_cast<void>(begin(/*has_parent=*/false));
  return next(Target::kLeader, 2 * kFirstDelay);
}

std::optional<Dialer::Round> Dialer::on_failed(bool refused) {
  if (target_ == Target::kLeader) refusals_by_leader_ = refused ? refusals_by_leader_ + 1 : 0;
  if (++failures_ >= kMaxFailures || refusals_by_leader_ >= kMaxRefusals) return std::nullopt;
  const bool parents_turn = has_parent_ && target_ == Target::kLeader;
  return next(parents_turn ? Target::kParent : Target::kLeader,
              std::min(kFirstDelay * (1 << failures_), kLongestDelay));
}

Dialer::Round Dialer::next(Target target, Duration longest_delay) {
  target_ = target;
  std::uniform_int_distribution jitter(longest_delay.count() / 4, longest_delay.count());
  return {target, Duration(jitter(random_)), kFirstTimeout + failures_ * kTimeoutStep};
}

}  // namespace muster::shepherd
