#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "model/verdict.h"

namespace muster::verdict {

using model::Blame;
using model::Cause;
using model::Evidence;
using model::ReplacedHost;
using model::Verdict;

Blame usual_blame(Cause cause);

/// Whether the cause says only how a program ended, which may be how it passed on another failure.
bool is_generic(Cause cause);

/// For a limit that a running program has met. The machine sets it, but a user can reach it.
std::optional<Blame> blame_for_limit(Cause cause);

/// Every cause, in the order in which they are shown to a user.
std::vector<Cause> all_causes();

/// The verdict for a person, summary first. Control characters are escaped.
std::string render(const Verdict& verdict);

/// Reads back what `render` wrote, which `text` must start with.
std::optional<Verdict> parse_rendered(std::string_view text);

/// The documented keys. A caller may append its own.
Json::Object to_json(const Verdict& verdict);

/// The verdict's own blame, or else the one that is usual for its cause.
Blame blame_of(const Verdict& verdict);
Strings hosts_at_fault(const Verdict& verdict);

}  // namespace muster::verdict
