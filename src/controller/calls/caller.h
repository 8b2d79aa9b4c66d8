#pragma once

#include "store/records.h"

namespace muster::controller {

/// Who makes a call, by the word of the kernel on some host.
struct Caller {
  store::UserId user{};
  bool is_admin = false;
  std::string voucher;  ///< Stands for the host that relayed the call, its key and its rights.
};

/// A client's token makes a retried call harmless.
inline constexpr std::size_t kMaxTokenBytes = 128;

/// `what` is as in "force a job to start".
tl::unexpected<Error> only_for_admins(std::string_view what);

/// "job 12 is running, and " `rule`.
tl::unexpected<Error> wrong_state(const store::JobRecord& job, std::string_view rule);

/// "by its owner" or "by an administrator".
std::string by(const Caller& caller, const store::JobRecord& job);

}  // namespace muster::controller
