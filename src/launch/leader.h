#pragma once

#include "base/error.h"
#include "model/launch.h"
#include "verdict/judge.h"

namespace muster::launch {

/// May amend the judgement of each incarnation. The record is null if no rank was started.
using Review = std::function<void(verdict::Judgement&, const verdict::RunRecord*)>;

/// Does all of `muster run`: the roll call, the ranks, any restarts, and the verdict on stderr and
/// in the report. Gives the exit code, or an error if the request is bad and nothing was started.
Result<int> lead(const model::Launch& launch, const verdict::ReadLog& read_log,
                 const Review& review = {});

}  // namespace muster::launch
