#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "model/cause.h"

namespace muster::verdict {

using model::Cause;

/// Whose fault a failure is.
enum class Blame : std::uint8_t {
  kNobody = 0,
  kUnknown = 1,
  kProgram = 2,
  kRequest = 3,
  kMachine = 4
};

std::string_view label(Blame blame);

Blame usual_blame(Cause cause);

/// Every cause, in the order in which they are shown to a user.
std::vector<Cause> all_causes();

/// A fact that supports a verdict: a line of a log, or something that Muster saw.
struct Evidence {
  std::string text;
  std::string file;        ///< Empty unless it came from a log.
  std::uint64_t line = 0;  ///< Counted from 1.
};

struct ReplacedHost {
  std::string host;
  std::string reason;
};

struct Verdict {
  Cause cause = Cause::kNone;
  std::optional<Blame> blame;         ///< Set where it differs from usual_blame(cause).
  std::optional<std::uint32_t> rank;  ///< Only if the evidence singles one out.
  std::optional<std::string> host;    ///< Likewise.
  Strings hosts;                      ///< Every host at fault, where there are several.
  std::string summary;                ///< The one line that says why.
  std::string advice;
  std::vector<Evidence> evidence;
  Strings stack;    ///< The culprit's frames, innermost first.
  Strings fallout;  ///< Consequences, folded: one line for each kind.
  Strings notes;    ///< Answers to side questions.
  std::vector<ReplacedHost> replaced_hosts;
};

/// The verdict for a person, summary first. Control characters are escaped.
std::string render(const Verdict& verdict);

/// The documented keys. A caller may append its own.
Json::Object to_json(const Verdict& verdict);

/// The verdict's own blame, or else the one that is usual for its cause.
Blame blame_of(const Verdict& verdict);
Strings hosts_at_fault(const Verdict& verdict);

}  // namespace muster::verdict
