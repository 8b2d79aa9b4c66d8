#include "launch/restart.h"

#include <algorithm>

namespace muster::launch {
namespace {

using verdict::Cause;

bool may_pass(const verdict::Judgement& judgement, bool on_hang) {
  const verdict::Verdict& verdict = judgement.verdict;
  switch (verdict.cause) {
    case Cause::kNodeFailure:
    case Cause::kSharedMemory:
      return !verdict::hosts_at_fault(verdict).empty();
    case Cause::kGpu:
    case Cause::kFabric:
      // A GPU also fails a program that asks too much of it.
      return verdict::blame_of(verdict) == verdict::Blame::kMachine;
    case Cause::kHang:
      return on_hang && !judgement.hung_after_exception;
    default:
      return false;
  }
}

}  // namespace

std::optional<Restart> restart_after(const verdict::Judgement& judgement,
                                     const verdict::RunRecord& record, bool on_hang) {
  if (!may_pass(judgement, on_hang)) return std::nullopt;
  Restart restart{verdict::hosts_at_fault(judgement.verdict),
                  judgement.verdict.cause == Cause::kNodeFailure || !record.lost_hosts.empty()};
  for (const verdict::LostHost& lost : record.lost_hosts) {
    if (std::ranges::count(restart.suspects, lost.host) == 0) restart.suspects.push_back(lost.host);
  }
  return restart;
}

}  // namespace muster::launch
