#pragma once

#include <functional>
#include <map>
#include <optional>

#include "os/users.h"

namespace muster::os {

/// What limits.conf(5) sets for one resource, in the kernel's units.
struct ConfiguredLimit {
  std::optional<std::uint64_t> soft;
  std::optional<std::uint64_t> hard;

  friend bool operator==(const ConfiguredLimit&, const ConfiguredLimit&) = default;
};
using ConfiguredLimits = std::map<int, ConfiguredLimit>;  ///< By RLIMIT_ number.

/// Whether the user is in a group, given by its name or its number.
using IsMember = std::function<bool(std::string_view group)>;

/// The limits that a login would get from `text`, which is limits.conf and then the files of
/// limits.d. A line for the user beats one for a group, which beats one for everybody, and among
/// equals the last wins. Lines that make no sense are passed over, as they are at a login.
///
/// PAM itself is not asked, since its pam_limits also resets every limit that the files leave out,
/// and with a login's limit on locked memory MPI cannot use the fabric.
ConfiguredLimits parse_limits_conf(std::string_view text, const User& user,
                                   const IsMember& is_member);

}  // namespace muster::os
