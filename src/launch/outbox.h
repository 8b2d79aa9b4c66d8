#pragma once

#include <vector>

#include "wire/messages.h"

namespace muster::launch {

/// A message that the leader is to send.
struct OutgoingMessage {
  std::vector<HostId> to;
  wire::Message message;
};

using Outbox = std::vector<OutgoingMessage>;

}  // namespace muster::launch
