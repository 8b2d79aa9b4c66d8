#pragma once

#include "verdict/judge.h"

namespace muster::verdict {

/// The verdict on a run that one rank has brought down. An exit or an abort is only how a rank
/// passes on a failure, which the output may name. Where the rank that names it has failed too,
/// that one becomes the `culprit`.
Judgement judge_rank(const RunRecord& record, const RankRecord*& culprit, const ReadLog& read_log);

}  // namespace muster::verdict
