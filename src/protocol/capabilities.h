#pragma once

#include "model/spec.h"

/// What a daemon announces when it connects: the kinds of message that it takes, and
/// for an agent the kinds of job that it can run. Nobody is sent what they have not announced.
namespace muster::protocol {

using Capabilities = Strings;

/// An agent withholds this one unless CRIU works on its node.
inline constexpr std::string_view kCheckpointCapability = "checkpoints";

/// Such as "0.2.0".
std::string_view own_version();

/// These give the capabilities of this release.
Capabilities agent_capabilities();
Capabilities controller_capabilities();

/// What each of a job's nodes must have announced.
Capabilities needed_by(const model::JobSpec& spec);

bool has_capability(const Capabilities& announced, std::string_view capability);

/// Those of `wanted` that are not among `announced`.
Capabilities missing_from(const Capabilities& announced, const Capabilities& wanted);

}  // namespace muster::protocol
