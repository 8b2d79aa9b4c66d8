#include "protocol/capabilities.h"

#include "protocol/agent_messages.h"
#include "protocol/frame_codec.h"

namespace muster::protocol {
namespace {

std::string capability_for(model::JobKind kind) { return std::string(label(kind)) + "-jobs"; }

}  // namespace

std::string_view own_version() { return MUSTER_VERSION; }

Capabilities agent_capabilities() {
  Capabilities all = kinds_of<ToAgent>();
  for (const auto& [kind, text] : kLabels<model::JobKind>) all.push_back(capability_for(kind));
  all.emplace_back(kCheckpointCapability);
  return all;
}

Capabilities controller_capabilities() { return kinds_of<FromAgent>(); }

Capabilities needed_by(const model::JobSpec& spec) {
  Capabilities needed{capability_for(spec.kind), std::string(StartAttempt::kKind),
                      std::string(StopAttempt::kKind)};
  // Without StartCommand, nothing can be started on any node but the script's.
  if (spec.kind == model::JobKind::kAllocation || spec.components.size() > 1 ||
      spec.first().nodes > 1U || spec.first().tasks > 1U)
    needed.emplace_back(StartCommand::kKind);
  if (spec.warning) needed.emplace_back(SignalAttempt::kKind);
  if (spec.checkpoint) needed.emplace_back(kCheckpointCapability);
  return needed;
}

bool has_capability(const Capabilities& announced, std::string_view capability) {
  return std::ranges::count(announced, capability) != 0;
}

Capabilities missing_from(const Capabilities& announced, const Capabilities& wanted) {
  Capabilities missing = wanted;
  std::erase_if(missing, [&](const std::string& one) { return has_capability(announced, one); });
  return missing;
}

}  // namespace muster::protocol
