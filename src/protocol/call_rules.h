#pragma once

#include <cstdint>
#include <string_view>

#include "base/fields.h"

/// Each call is a struct that declares its `kKind` on the wire, its `Reply` and its `kRules`.
namespace muster::protocol {

/// Who may make a call. controller/auth/authorise.cc enforces it.
enum class Access : std::uint8_t {
  kAnyone,        ///< The call only reads, or carries its own secret.
  kUser,          ///< It acts in the caller's name.
  kOwnerOrAdmin,  ///< The owner is that of each job in `job` or `jobs`.
  kOwner,
  kAdmin,
};

/// How soon the reply must come, before the client takes the controller for stalled.
enum class Latency : std::uint8_t { kShort, kLong, kUnbounded };

struct CallRules {
  Access access = Access::kAdmin;
  std::string_view action;      ///< For kAdmin, as in "only an administrator may force a job".
  bool is_repeatable = true;    ///< A client may make it again if the reply is lost.
  bool is_open_to_web = false;  ///< A web token may identify the caller.
  bool needs_groups = false;    ///< The caller's Unix groups are looked up first.
  Latency latency = Latency::kShort;
};

inline constexpr CallRules kLooks{.access = Access::kAnyone, .is_open_to_web = true};

/// A client's token makes a retried call harmless.
inline constexpr std::size_t kMaxTokenBytes = 128;

struct Done {
  static constexpr std::string_view kKind = "done";
  std::uint64_t count = 0;  ///< Of the jobs or nodes to which it made a difference.
  MUSTER_FIELDS({1, count})
};

}  // namespace muster::protocol
