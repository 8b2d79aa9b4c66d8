#pragma once

#include <optional>

#include "verdict/run_record.h"

/// Finds who gave the reason for a failed run, and where.
namespace muster::verdict {

struct Speech {
  ProcessId speaker;
  Reading reading;
  std::string passed_over;  ///< The culprit's own words, if these take their place.
};

/// The record of a rank that exited or aborted by itself, or null.
const RankRecord* own_failure_of(const RunRecord& record, ProcessId process);

/// The culprit's own words, unless another rank or one of the culprit's files says more. Many
/// programs have rank 0 report an error that all the ranks have found.
Speech find_speech(const RunRecord& record, ProcessId culprit, End end, const ReadLog& read_log);

/// A rank whose output ends on an error, other than a complaint about a lost peer.
std::optional<Speech> find_complaint(const RunRecord& record, const ReadLog& read_log);

}  // namespace muster::verdict
