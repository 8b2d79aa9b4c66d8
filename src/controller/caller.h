#pragma once

#include "store/records.h"

namespace muster::controller {

/// Who makes a call, by the word of the kernel on some host.
struct Caller {
  store::UserId user{};
  bool is_admin = false;
};

}  // namespace muster::controller
