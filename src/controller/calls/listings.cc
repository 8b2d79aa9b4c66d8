// The calls that list jobs.
#include "controller/calls/job_page.h"
#include "controller/cluster.h"

namespace muster::controller {
namespace {

/// Whether all of its jobs are in memory.
bool is_all_live(const IdRange& range, const ClusterState& state) {
  if (range.own == range.last) return state.find_live(range.own) != nullptr;
  const model::ArrayCounts* array = state.find_live_array(range.own);
  return array != nullptr && array->unfinished == array->size;
}

/// Offers the jobs in memory and those in the archive, in one order. Says whether all were taken.
Result<bool> offer_range(const store::HistoryQuery& query, bool reads_archive,
                         const ClusterState& state, JobPageBuilder& page) {
  auto live = state.live_jobs().upper_bound(query.after);
  bool takes_more = true;
  const auto offer_live_up_to = [&](JobId last) {
    for (; takes_more && live != state.live_jobs().end() && live->first <= last; ++live)
      takes_more = page.offer(live->second, /*is_from_archive=*/false);
    return takes_more;
  };
  const auto offer_ended = [&](const model::Job& job) {
    // The one in memory is the later of two.
    if (offer_live_up_to(job.id) && state.find_live(job.id) == nullptr)
      takes_more = page.offer(job, /*is_from_archive=*/true);
    return takes_more;
  };
  if (reads_archive) {
    if (const auto read = state.archive().for_each_ended(query, offer_ended); !read)
      return fail(unreadable(read.error()));
  }
  return offer_live_up_to(query.last);
}

/// The work is bounded, but no one array can use it up.
Result<std::vector<protocol::JobSurvey::Ended>> latest_ended(const protocol::SurveyJobs& call,
                                                             const store::Archive& archive,
                                                             Instant now) {
  constexpr Duration kLookBack = 7 * 24h;
  constexpr std::size_t kMostEnded = 1000;
  std::vector<protocol::JobSurvey::Ended> ended;
  std::map<std::pair<JobId, model::JobState>, std::size_t> places;
  std::size_t reads_left = 2 * model::kMaxArraySize;
  const auto add = [&](const store::JobEnd& end) {
    const auto [place, is_new] = places.try_emplace({end.submission, end.state}, ended.size());
    if (is_new && ended.size() == call.most_ended) return false;
    if (is_new) ended.push_back({end.job});
    ++ended[place->second].count;
    return --reads_left != 0 && ended.size() < kMostEnded;
  };
  if (const auto read = archive.for_each_end(now + -kLookBack, call.user, add); !read)
    return fail(unreadable(read.error()));
  return ended;
}

}  // namespace

Result<protocol::JobPage> Cluster::on(const Caller& caller, const protocol::ListJobs& call,
                                      Instant now) const {
  auto ranges = state_.resolve_all(call.jobs);
  if (!ranges) return fail(ranges.error());
  const bool names_jobs = !call.jobs.empty();
  if (const std::uint64_t last = number(state_.last_id()); !names_jobs)
    ranges->push_back(
        {.first = JobId{last - std::min(last, call.last.value_or(last)) + 1}, .last = JobId{last}});

  const protocol::JobFilter& filter = call.filter;
  const bool wants_ended =
      (names_jobs || call.ended_since) &&
      (filter.states.empty() || std::ranges::any_of(filter.states, model::is_over));
  Reasons reasons(nodes_, decisions_, now);
  JobPageBuilder page(call, caller, state_.archive(), reasons);
  for (const IdRange& range : *ranges) {
    if (range.last <= call.after) continue;
    const store::HistoryQuery query{
        .after = std::max(call.after, previous(range.first)),
        .last = range.last,
        .ended_since = names_jobs ? Instant{} : call.ended_since.value_or(kNever),
        .user = filter.users.size() == 1 ? std::optional(filter.users.front()) : std::nullopt,
        .with_steps = call.with_steps};
    const auto takes_more =
        offer_range(query, wants_ended && !is_all_live(range, state_), state_, page);
    if (!takes_more) return fail(takes_more.error());
    if (!*takes_more) break;
  }
  return std::move(page).finish();
}

Result<protocol::JobSurvey> Cluster::on(const Caller&, const protocol::SurveyJobs& call,
                                        Instant now) const {
  using Counts = protocol::JobSurvey::Queue;
  protocol::JobSurvey survey{.last_id = state_.last_id()};
  for (const auto& queue : config_.policy.queues) survey.queues.push_back({queue.name});

  JobId last_submission{};
  for (const auto& [id, job] : state_.live_jobs()) {
    if (is_over(job.state)) continue;
    // Its queue may have left the configuration since.
    const auto known = std::ranges::find(survey.queues, job.spec().queue, &Counts::name);
    Counts& counts = known != survey.queues.end()
                         ? *known
                         : survey.queues.emplace_back(Counts{job.spec().queue});
    if (holds_nodes(job.state)) {
      ++(job.state == model::JobState::kSuspended ? counts.suspended : counts.running);
      survey.started.push_back(id);
      continue;
    }
    if (counts.pending++ == 0) counts.oldest = job.submitted;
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
  if (call.most_ended == 0) return survey;
  auto ended = latest_ended(call, state_.archive(), now);
  if (!ended) return fail(ended.error());
  survey.ended = std::move(*ended);
  return survey;
}

Result<protocol::Script> Cluster::on(const Caller&, const protocol::ShowScript& call,
                                     Instant) const {
  return state_.resolve(call.job)
      .and_then([&](const IdRange& range) { return state_.job(range.first); })
      .and_then([&](const model::Job& job) { return state_.payload(job.name.id); })
      .map([](model::Payload payload) { return protocol::Script{std::move(payload.script)}; });
}

}  // namespace muster::controller
