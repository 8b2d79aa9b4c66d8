#pragma once

#include <vector>

#include "wire/messages.h"

namespace muster::launch {

/// A message that the leader is to send.
struct Letter {
  std::vector<HostId> to;
  wire::Message message;
};

using Letters = std::vector<Letter>;

}  // namespace muster::launch
