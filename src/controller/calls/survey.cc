// The queue in brief, for those who ask every few seconds.
#include <algorithm>

#include "controller/cluster.h"

namespace muster::controller {

Result<client::JobSurvey> Cluster::on(const Caller&, const client::SurveyJobs& call,
                                      Instant) const {
  using Tally = client::JobSurvey::Queue;
  client::JobSurvey survey{.last_id = books_.last_id()};
  for (const auto& queue : config_.policy.queues) survey.queues.push_back({queue.name});

  JobId last_submission{};
  for (const auto& [id, job] : books_.jobs()) {
    if (is_over(job.state)) continue;
    // Its queue may have left the configuration since.
    const auto known = std::ranges::find(survey.queues, job.request.queue, &Tally::name);
    Tally& tally = known != survey.queues.end()
                       ? *known
                       : survey.queues.emplace_back(Tally{job.request.queue});
    if (job.state != store::JobState::kPending) {
      ++(is_frozen(job) ? tally.suspended : tally.running);
      survey.started.push_back(id);
      continue;
    }
    if (tally.pending++ == 0) tally.oldest = job.submitted;
    if (job.user != call.user.value_or(job.user)) continue;
    if (job.name.id == last_submission) {
      ++survey.waiting.back().count;
    } else if (survey.waiting.size() < call.most_waiting) {
      survey.waiting.push_back({id, 1});
      last_submission = job.name.id;
    } else {
      ++survey.left_out;
    }
  }
  return survey;
}

}  // namespace muster::controller
