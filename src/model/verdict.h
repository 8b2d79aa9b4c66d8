#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/text.h"
#include "model/cause.h"

namespace muster::model {

/// Whose fault a failure is.
enum class Blame : std::uint8_t {
  kNobody = 0,
  kUnknown = 1,
  kProgram = 2,
  kRequest = 3,
  kMachine = 4
};

MUSTER_LABELS(Blame, {kNobody, "nobody"}, {kUnknown, "unknown"}, {kProgram, "program"},
              {kRequest, "request"}, {kMachine, "machine"})

/// A fact that supports a verdict: a line of a log, or something that Muster saw.
struct Evidence {
  std::string text;
  std::string file;        ///< Empty unless it came from a log.
  std::uint64_t line = 0;  ///< Counted from 1.

  friend bool operator==(const Evidence&, const Evidence&) = default;
  MUSTER_FIELDS({1, text}, {2, file}, {3, line})
};

struct ReplacedHost {
  std::string host;
  std::string reason;

  friend bool operator==(const ReplacedHost&, const ReplacedHost&) = default;
  MUSTER_FIELDS({1, host}, {2, reason})
};

struct Verdict {
  Cause cause = Cause::kNone;
  std::optional<Blame> blame;         ///< Set where it differs from what is usual for the cause.
  std::optional<std::uint32_t> rank;  ///< Only if the evidence singles one out.
  std::optional<std::string> host;    ///< Likewise.
  Strings hosts;                      ///< Every host at fault, where there are several.
  std::string summary;                ///< What happened.
  std::string last_words;             ///< The program's own explanation, which is private.
  std::string advice;
  std::vector<Evidence> evidence;
  Strings stack;    ///< The culprit's frames, innermost first.
  Strings fallout;  ///< Consequences, folded: one line for each kind.
  Strings notes;    ///< Answers to side questions.
  std::vector<ReplacedHost> replaced_hosts;

  /// The one line that says why.
  std::string headline() const {
    return last_words.empty() ? summary : summary + ": " + last_words;
  }

  friend bool operator==(const Verdict&, const Verdict&) = default;
  MUSTER_FIELDS({1, cause}, {2, blame}, {3, rank}, {4, host}, {5, hosts}, {6, summary},
                {7, last_words}, {8, advice}, {9, evidence}, {10, stack}, {11, fallout},
                {12, notes}, {13, replaced_hosts})
};

/// A verdict in one line.
struct ShortVerdict {
  Cause cause = Cause::kNone;
  std::string summary;

  friend bool operator==(const ShortVerdict&, const ShortVerdict&) = default;
  MUSTER_FIELDS({1, cause}, {2, summary})
};

/// The first thing that failed in a job, as its launcher saw it or its output shows.
struct FirstFailure {
  Verdict verdict;
  bool is_of_launch = false;          ///< If not, it was some other command of the script.
  std::optional<std::uint32_t> step;  ///< The launch's number, if it has one.
  std::string later;                  ///< One line on how the job then failed again, if it did.
  bool was_hung = false;              ///< The job stood still when its time limit came.

  /// "step 2 failed: " and the verdict's one line.
  std::string text() const;

  friend bool operator==(const FirstFailure&, const FirstFailure&) = default;
  MUSTER_FIELDS({1, verdict}, {2, is_of_launch}, {3, step}, {4, later}, {5, was_hung})
};

/// Cuts a verdict that a job has supplied to what is worth storing, some 20 KB at the very most,
/// and escapes its control characters.
Verdict bounded(Verdict verdict);
FirstFailure bounded(FirstFailure failure);

}  // namespace muster::model
