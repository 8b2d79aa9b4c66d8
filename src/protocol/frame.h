#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/fields.h"

/// A frame is three MessagePack values: the protocol's version, the message's kind and the message.
/// Releases mix by their kinds and tags (base/fields.h), so the version is not meant to change
/// again.
namespace muster::protocol {

inline constexpr std::int64_t kVersion = 2;

enum class FrameFault : std::uint8_t {
  kNone,
  kMalformed,
  kOldRelease,  ///< It is of version 1, which release 0.1 spoke.
  kUnknownKind,
  kUnknownParts,  ///< The message has been read, but for tags or labels that we do not know.
};

template <class Message>
struct Received {
  std::optional<Message> message;
  std::string kind;
  FrameFault fault = FrameFault::kNone;

  /// Whether the peer is owed an Unsupported.
  bool is_unsupported() const {
    return fault == FrameFault::kUnknownKind || fault == FrameFault::kUnknownParts;
  }
};

/// The answer to a message that the peer does not know, or knows only in part.
struct Unsupported {
  static constexpr std::string_view kKind = "unsupported";
  std::string kind;
  bool is_kind_known = false;
  MUSTER_FIELDS({1, kind}, {2, is_kind_known})
};

template <class Message>
Unsupported unsupported(const Received<Message>& received) {
  return {received.kind, received.message.has_value()};
}

/// "does not support 'x'", or "does not support a part of 'x'".
std::string describe(const Unsupported& unsupported);

}  // namespace muster::protocol
