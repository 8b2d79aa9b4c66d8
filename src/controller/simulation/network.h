#pragma once

#include <algorithm>
#include <list>

#include "controller/simulation/node.h"

namespace muster::controller::simulation {

/// For tests: who can send to whom. Hosts are numbered, and each fault heals by itself.
class Network {
 public:
  bool carries(std::size_t from, std::size_t to) const {
    return from == to || std::ranges::none_of(
                             cuts_, [&](const Cut& cut) { return cut.from[from] && cut.to[to]; });
  }

  bool joins(std::size_t a, std::size_t b) const { return carries(a, b) && carries(b, a); }
  bool is_whole() const { return cuts_.empty(); }

  /// Cuts a side off from another, in one direction or in both.
  void cut(const std::vector<bool>& side, const std::vector<bool>& other, Duration until,
           bool is_one_way) {
    cuts_.push_back({side, other, until});
    if (!is_one_way) cuts_.push_back({other, side, until});
  }

  /// One host from all others, a random set from the rest, or one host from `controller` or
  /// another.
  void cut_at_random(std::size_t hosts, std::size_t controller, Duration until, Dice& dice) {
    std::vector<bool> side(hosts);
    std::vector<bool> other(hosts);
    const std::uint32_t kind = dice.below(5);
    side[kind == 0 ? controller : dice.below(hosts)] = true;
    const std::uint32_t share = dice.up_to(5);
    for (std::size_t i = 0; i < hosts; ++i) {
      if (kind == 2 && dice.below(10) < share) side[i] = true;
      other[i] = kind <= 2 && !side[i];
    }
    if (kind >= 3) other[kind == 3 ? controller : dice.below(hosts)] = true;
    dice.one_in(2) ? cut(side, other, until, dice.one_in(3))
                   : cut(other, side, until, dice.one_in(3));
  }

  void heal_until(Duration now) {
    cuts_.remove_if([now](const Cut& cut) { return cut.until <= now; });
  }

 private:
  struct Cut {
    std::vector<bool> from;
    std::vector<bool> to;
    Duration until;
  };
  std::list<Cut> cuts_;
};

}  // namespace muster::controller::simulation
