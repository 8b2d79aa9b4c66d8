#include "slurm/refusals.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"

namespace muster::slurm {

Error as_slurm_refuses(std::string_view lead, const Error& refusal) {
  constexpr auto kWords = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"there is no queue", "Invalid partition name specified"},
      {"is closed to new jobs", "Required partition not available (inactive or drain)"},
      {"there is no node with the feature", "Invalid feature specification"},
      {"there is no node", "Invalid node name specified"},
      {"no node has", "Invalid generic resource (gres) specification"},
      {"licence", "Invalid license specification"},
      {"may run for", "Requested time limit is invalid"},
      {"time limit would run past", "Requested time limit is invalid"},
      {"least time", "Invalid time-min specification"},
      {"after its deadline", "Incompatible begin and deadline time specification"},
      {"the site allows", "Job violates accounting/QOS policy"},
      {"could never run", "Requested node configuration is not available"},
      {"not a member of", "Invalid account or account/partition combination specified"},
  });
  for (const auto& [ours, theirs] : kWords) {
    if (contains(refusal.cause, ours))
      return {.cause = fmt::format("{}: {}: {}", lead, theirs, refusal.text())};
  }
  return {.cause = fmt::format("{}: {}", lead, refusal.text())};
}

}  // namespace muster::slurm
