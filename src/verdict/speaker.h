#pragma once

#include <cstdint>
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

/// Whether the words say that a peer or a link has gone, and tell of no trouble of their own.
bool is_of_victim(const Reading& reading);

/// `first`, unless it only lost a peer, and another rank then exited with no such excuse. Python
/// closes its sockets long before it exits. MPI's ranks are told apart by their reports.
const RankRecord* look_past_victim(const RunRecord& record, const RankRecord& first,
                                   const ReadLog& read_log);

/// Whether the output of `rank`, or else of any rank, ends on an exception or on another error that
/// is not the machine's.
bool has_raised(const RunRecord& record, std::optional<std::uint32_t> rank,
                const ReadLog& read_log);

}  // namespace muster::verdict
