#include "model/job.h"

namespace muster::model {

Revision Revision::changed_by(const SpecChange& change) const {
  SpecChange all = changes ? *changes : SpecChange{};
  all.append(change);
  JobSpec spec = *submitted;
  all.apply_to(spec);
  return {submitted, std::make_shared<const SpecChange>(std::move(all)),
          std::make_shared<const JobSpec>(std::move(spec))};
}

const ShortVerdict& observed_verdict(const Job& job) {
  return job.attempt().started ? job.attempt().verdict : job.verdict;
}

const ShortVerdict& best_verdict(const Job& job) {
  return job.attempt().from_log.summary.empty() ? observed_verdict(job) : job.attempt().from_log;
}

bool may_be_victim(const Job& job) {
  const Cause cause = job.attempt().verdict.cause;
  return job.attempt().stop == StopReason::kFinished && cause != Cause::kNone &&
         cause != Cause::kTimeLimit && cause != Cause::kOutOfMemory && !outlives_nodes(job);
}

}  // namespace muster::model
