#pragma once

#include "model/spec.h"

namespace muster::model {

enum class BookingId : std::uint64_t {};

/// Nodes set aside for a time: for a user, for a group, or for maintenance and so for nobody.
struct Booking {
  enum class State : std::uint8_t {
    kHeld,
    kCancelled,
    kReleased,  ///< No job came to use it.
    kOver,
  };

  BookingId id{};               ///< 0 for maintenance, which is in the configuration.
  std::optional<UserId> owner;  ///< Empty for maintenance.
  std::string group;            ///< If set, its members may use it too.
  std::string name;
  Strings nodes;
  Instant from;
  Instant until;
  State state = State::kHeld;
  bool was_used = false;
  std::string token;  ///< The client chooses it, so that a retry makes no second booking.
  bool takes_any_nodes = false;  ///< If so, a node that fails is replaced.
  MUSTER_FIELDS({1, id}, {2, owner}, {3, group}, {4, name}, {5, nodes}, {6, from}, {7, until},
                {8, state}, {9, was_used}, {10, token}, {11, takes_any_nodes})
};

MUSTER_LABELS(Booking::State, {kHeld, "held"}, {kCancelled, "cancelled"}, {kReleased, "released"},
              {kOver, "over"})

/// What switching nodes off has saved in one month.
struct EnergySaving {
  std::string month;
  double node_hours_off = 0;
  double kwh = 0;
  MUSTER_FIELDS({1, month}, {2, node_hours_off}, {3, kwh})
};

}  // namespace muster::model
