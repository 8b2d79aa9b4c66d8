#include "controller/calls/job_page.h"

#include <algorithm>

namespace muster::controller {
namespace {

// Bytes on the wire, without the texts.
constexpr std::size_t kOfARecord = 200;
constexpr std::size_t kOfAnItem = 32;

template <class Item>
bool lets_through(const std::vector<Item>& sorted, const Item& item) {
  return sorted.empty() || std::ranges::binary_search(sorted, item);
}

std::size_t bytes_of(const Strings& texts) {
  std::size_t bytes = 0;
  for (const std::string& text : texts) bytes += text.size() + 3;
  return bytes;
}

/// About what the entry takes on the wire, which is quicker to work out than to measure.
std::size_t bytes_of(const protocol::JobView& view) {
  const model::Job& job = view.job;
  const model::JobSpec& spec = job.spec();
  std::size_t bytes = kOfARecord + view.reason.size() + bytes_of(job.avoided_nodes) +
                      kOfAnItem * (spec.dependencies.size() + job.unmet.size());
  for (const std::string* text :
       {&spec.name, &spec.queue, &spec.account, &spec.comment, &spec.workdir, &spec.stdout_path,
        &spec.stderr_path, &spec.mail_to, &spec.qos, &spec.submit_host, &spec.command,
        &spec.booking, &spec.stdin_path}) {
    bytes += text->size();
  }
  for (const model::Component& part : spec.components) {
    for (const Strings* names :
         {&part.features, &part.only_nodes, &part.required_nodes, &part.excluded_nodes})
      bytes += bytes_of(*names);
    for (const auto& [name, value] : part.step_defaults) bytes += name.size() + value.size();
  }
  for (const model::Attempt& attempt : job.attempts) {
    bytes += kOfARecord + attempt.verdict.summary.size() + attempt.from_log.summary.size();
    for (const model::NodeAllocation& part : attempt.allocation)
      bytes += kOfAnItem + part.node.size();
    for (const model::Step& step : attempt.steps)
      bytes += kOfARecord + step.name.size() + step.nodes.size();
  }
  return bytes;
}

/// Whether two elements of an array have never started, and differ only in their ids and indices.
bool are_alike(const model::Job& a, const model::Job& b) {
  const auto facts = [](const model::Job& job) {
    return std::tie(job.name.id, job.last_attempt, job.state, job.ended, job.hold, job.not_before,
                    job.queued, job.is_forced, job.unmet, job.avoided_nodes, job.verdict);
  };
  const auto& changes = a.revision.changes;
  return a.last_attempt == model::AttemptNumber{} && facts(a) == facts(b) &&
         (changes == b.revision.changes ||
          (changes && b.revision.changes && *changes == *b.revision.changes));
}

void add_index(std::vector<protocol::IndexRange>& ranges, std::uint32_t index) {
  if (!ranges.empty()) {
    protocol::IndexRange& last = ranges.back();
    if (last.count == 1) last.step = index - last.first;
    if (index == last.first + std::uint64_t{last.step} * last.count) return void(++last.count);
  }
  ranges.push_back({index, 0, 1});
}

}  // namespace

using model::Job;

Job summary_of(const Job& job, const protocol::ListJobs& detail, const Caller& caller) {
  constexpr std::ptrdiff_t kMostAttempts = 100;
  Job shown = job;
  const std::ptrdiff_t kept = detail.with_earlier_attempts ? kMostAttempts
                              : job.attempt().started      ? 1
                                                           : 0;
  auto& attempts = shown.attempts;
  attempts.erase(attempts.begin(), attempts.end() - std::min(kept, std::ssize(attempts)));
  for (model::Attempt& attempt : attempts) {
    if (!detail.with_steps) attempt.steps.clear();
    attempt.first_failure.reset();
    if (!caller.is_admin && caller.user != job.user) attempt.from_log = {};
  }
  const model::Component& first = job.spec().first();
  if (detail.without_lists && first.only_nodes.size() + first.required_nodes.size() +
                                      first.excluded_nodes.size() +
                                      job.spec().dependencies.size() !=
                                  0) {
    model::JobSpec spec = job.spec();
    spec.dependencies = {};
    for (model::Component& part : spec.components)
      part.only_nodes = part.required_nodes = part.excluded_nodes = Strings();
    shown.revision.current = std::make_shared<const model::JobSpec>(std::move(spec));
  }
  shown.revision.submitted.reset();
  return shown;
}

JobPageBuilder::JobPageBuilder(const protocol::ListJobs& call, const Caller& caller,
                               const store::Archive& archive, Reasons& reasons)
    : call_(call), caller_(caller), archive_(archive), reasons_(reasons), filter_(call.filter) {
  if (call.jobs.empty()) page_.jobs.reserve(kPageBytes / kOfARecord);
  std::ranges::sort(filter_.users);
  std::ranges::sort(filter_.states);
  for (Strings* texts : {&filter_.names, &filter_.queues, &filter_.accounts, &filter_.qos,
                         &filter_.bookings, &filter_.nodes}) {
    std::ranges::sort(*texts);
  }
}

bool JobPageBuilder::offer(const Job& job, bool is_from_archive) {
  // The unit of work is the time that it takes to look at a job in memory.
  constexpr std::size_t kMostWork = 250'000;
  constexpr std::size_t kWorkOfARead = 100;
  constexpr std::size_t kWorkOfAListedName = 2;
  if (bytes_ >= kPageBytes || work_ >= kMostWork) {
    page_.more_after = last_offered_;
    return false;
  }
  last_offered_ = job.id;
  const model::Component& first = job.spec().first();
  work_ += !is_from_archive ? 1
           : job.name.index ? kWorkOfARead
                            : kWorkOfARead + kWorkOfAListedName * (first.only_nodes.size() +
                                                                   first.excluded_nodes.size());
  if (!is_wanted(job)) return true;
  if (!join_last_entry(job)) add_entry(job);
  last_listed_ = job.id;
  return true;
}

bool JobPageBuilder::is_wanted(const Job& job) {
  const model::JobSpec& spec = job.spec();
  const auto is_on_a_node = [&] {
    return std::ranges::any_of(job.attempt().allocation, [&](const model::NodeAllocation& part) {
      return lets_through(filter_.nodes, part.node);
    });
  };
  const auto is_of_an_account = [&] {
    const std::string group = reasons_.group_of(job);
    return lets_through(filter_.accounts, group.empty() ? spec.account : group);
  };
  return (!job.ended || !call_.jobs.empty() ||
          (call_.ended_since && job.ended >= call_.ended_since)) &&
         lets_through(filter_.users, job.user) && lets_through(filter_.states, job.state) &&
         lets_through(filter_.names, spec.name) && lets_through(filter_.queues, spec.queue) &&
         lets_through(filter_.qos, spec.qos) && lets_through(filter_.bookings, spec.booking) &&
         (filter_.nodes.empty() || is_on_a_node()) &&
         (filter_.accounts.empty() || is_of_an_account());
}

bool JobPageBuilder::join_last_entry(const Job& job) {
  if (!job.name.index || page_.jobs.empty() || job.id != next(last_listed_)) return false;
  protocol::JobView& entry = page_.jobs.back();
  if (!are_alike(entry.job, job) || !reasons_.wait_alike(entry, job)) return false;
  const std::size_t ranges = entry.elements.size();
  if (ranges == 0) add_index(entry.elements, *entry.job.name.index);
  add_index(entry.elements, *job.name.index);
  constexpr std::size_t kOfARange = 20;
  bytes_ += kOfARange * (entry.elements.size() - ranges);
  return true;
}

void JobPageBuilder::add_entry(const Job& job) {
  protocol::JobView& view =
      page_.jobs.emplace_back(reasons_.view(job, summary_of(job, call_, caller_)));
  if (call_.with_steps) add_earlier_steps(view.job);
  bytes_ += bytes_of(view);
}

void JobPageBuilder::add_earlier_steps(Job& shown) {
  for (model::Attempt& attempt : shown.attempts) {
    if (!attempt.was_requeued) continue;
    auto steps = archive_.steps(shown.id, attempt.number);
    if (!steps) return void(status_ = fail(unreadable(steps.error())));
    attempt.steps = std::move(*steps);
  }
}

}  // namespace muster::controller
