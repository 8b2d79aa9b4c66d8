#include "controller/state/cluster_state.h"

#include <fmt/core.h>

#include <cassert>

#include "model/spec_text.h"
#include "model/state_machine.h"

namespace muster::controller {
namespace {

tl::unexpected<Error> no_such_job(const model::JobName& name) {
  return not_found("there is no job " + format_job_name(name), "muster jobs --all lists them");
}

}  // namespace

Error unreadable(const Error& error) {
  return {.cause = "the controller cannot read its queue: " + error.cause,
          .remedy = "tell an administrator"};
}

using model::Job;
using model::JobState;

ClusterState::ClusterState(const store::Archive& archive, store::Snapshot snapshot)
    : archive_(archive),
      last_id_(snapshot.last_id),
      last_alive_(snapshot.last_alive),
      cluster_(std::move(snapshot.cluster)),
      count_(snapshot.jobs.size()) {
  for (Job& job : snapshot.jobs) {
    ++counts_[job.user];
    count_spec(job, job.spec(), /*is_added=*/true);
    jobs_.emplace_hint(jobs_.end(), job.id, std::move(job));
  }
  for (const store::NodeRecord& node : snapshot.nodes) nodes_[node.name] = node;
  for (const auto& one : snapshot.arrays) arrays_.restore(one.id, one);
  for (const auto& one : snapshot.users) users.restore(one.user, one);
  for (const auto& one : snapshot.bookings) bookings.restore(one.id, one);
  for (const auto& one : snapshot.usage) usage.restore({one.month, one.group, one.user}, one);
  for (const auto& one : snapshot.savings) savings.restore(one.month, one);
  for (const auto& one : snapshot.capacity) capacity.restore(one.from, one);
}

schedule::UserInfo ClusterState::user_info(UserId user) const {
  const schedule::UserInfo* found = users.find(user);
  return found != nullptr ? *found : schedule::UserInfo{user};
}

const Job* ClusterState::find_live(JobId id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

const model::ArrayCounts* ClusterState::find_live_array(JobId id) const { return arrays_.find(id); }

bool ClusterState::is_over(JobId job_or_array) const {
  if (const Job* job = find_live(job_or_array)) return model::is_over(job->state);
  const model::ArrayCounts* array = arrays_.find(job_or_array);
  return array == nullptr || array->unfinished == 0;
}

std::size_t ClusterState::count(UserId user) const {
  const auto found = counts_.find(user);
  return found == counts_.end() ? 0 : found->second;
}

store::Lookup<Job> ClusterState::find(JobId id) const {
  if (const Job* found = find_live(id)) return *found;
  return archive_.job(id).map_error(unreadable);
}

Result<Job> ClusterState::job(JobId id) const {
  auto found = find(id);
  if (!found) return fail(found.error());
  if (!*found) return no_such_job({id});
  return std::move(**found);
}

store::Lookup<model::ArrayCounts> ClusterState::array(JobId id) const {
  if (const model::ArrayCounts* found = arrays_.find(id)) return *found;
  return archive_.array(id).map_error(unreadable);
}

Result<model::Payload> ClusterState::payload(JobId submission) const {
  const auto unsaved = submissions_.find(submission);
  if (unsaved != submissions_.end() && unsaved->second.payload) return *unsaved->second.payload;
  auto found = archive_.payload(submission);
  if (!found) return fail(unreadable(found.error()));
  if (!*found)
    return not_found(fmt::format("the script of job {} is no longer kept", number(submission)));
  return std::move(**found);
}

store::Lookup<JobId> ClusterState::submission_with(UserId user, const std::string& token) const {
  for (const auto& [id, submission] : submissions_) {
    if (submission.user == user && submission.token == token) return id;
  }
  return archive_.submission_with(user, token).map_error(unreadable);
}

Result<std::vector<model::JobEvent>> ClusterState::history(JobId id, std::size_t most) const {
  auto events = archive_.history(id, most).map_error(unreadable);
  for (const store::NewEvent& added : events_) {
    if (events && added.job == id) events->push_back(added.event);
  }
  return events;
}

Result<model::Profile> ClusterState::profile(protocol::AttemptId id) const {
  if (const auto unsaved = profiles_.find(id); unsaved != profiles_.end())
    return unsaved->second.profile;
  return archive_.profile(id.job, id.attempt).map_error(unreadable).map([](auto found) {
    return found && found->series.is_whole() ? std::move(*found) : model::Profile{};
  });
}

void ClusterState::add_profile(protocol::AttemptId id, const model::Profile& part) {
  if (part.empty()) return;
  model::Profile whole = profile(id).value_or(model::Profile{});
  profiles_[id] = {id.job, id.attempt, for_history(std::move(whole += part))};
}

Result<IdRange> ClusterState::resolve(const model::JobName& name) const {
  const IdRange alone{name.id, name.id, name.id};
  if (jobs_.contains(name.id)) return name.index ? Result<IdRange>(no_such_job(name)) : alone;
  const auto whole = array(name.id);
  if (!whole) return fail(whole.error());
  if (!*whole && !name.index) return job(name.id).map([&](auto&&) { return alone; });
  if (!*whole) {
    const auto ids = archive_.imported_elements(name);
    if (!ids) return fail(unreadable(ids.error()));
    if (ids->empty()) return no_such_job(name);
    return IdRange{ids->back(), ids->back(), ids->back()};
  }
  if (name.index) return find_element(**whole, name);
  return IdRange{name.id, next(name.id), JobId{number(name.id) + (*whole)->size}};
}

/// A binary search, since indices rise with ids.
Result<IdRange> ClusterState::find_element(const model::ArrayCounts& array,
                                           const model::JobName& name) const {
  std::uint64_t low = number(array.id) + 1;
  for (std::uint64_t high = low + array.size; low < high;) {
    const JobId middle{low + (high - low) / 2};
    const auto element = job(middle);
    if (!element) return fail(element.error());
    if (element->name.index == name.index) return IdRange{middle, middle, middle};
    element->name.index < name.index ? low = number(middle) + 1 : high = number(middle);
  }
  return no_such_job(name);
}

Result<std::vector<IdRange>> ClusterState::resolve_all(
    std::span<const model::JobName> names) const {
  constexpr std::size_t kMostNames = 20'000;
  if (names.size() > kMostNames) {
    return fail({.cause = fmt::format("name at most {} jobs at a time", kMostNames)});
  }
  std::map<JobId, IdRange> found;
  for (const model::JobName& name : names) {
    const auto range = resolve(name);
    if (range) found[range->own] = *range;
    if (range && (name.index || range->is_array() || jobs_.contains(name.id))) continue;
    // Slurm gives an array's own id to one of its elements, which may not have been imported.
    const auto ids = archive_.imported_elements(name);
    if (!ids) return fail(unreadable(ids.error()));
    if (!range && ids->empty()) return fail(range.error());
    for (const JobId id : *ids) found[id] = {id, id, id};
  }
  std::vector<IdRange> ranges;
  for (const auto& [own, range] : found) {
    if (ranges.empty() || ranges.back().last < own) ranges.push_back(range);
  }
  return ranges;
}

IdRange ClusterState::add(store::Submission submission, std::span<const std::uint32_t> indices,
                          const std::vector<model::Dependency>& unmet) {
  const JobId own = submission.id = next(last_id_);
  last_id_ = JobId{number(own) + indices.size()};
  enter(std::move(submission), indices, unmet);
  return {own, indices.empty() ? own : next(own), last_id_};
}

void ClusterState::add_unknown(JobId id, UserId user, model::JobSpec spec, Instant at) {
  enter({.id = id,
         .user = user,
         .at = at,
         .spec = std::make_shared<const model::JobSpec>(std::move(spec))},
        {}, {});
}

void ClusterState::enter(store::Submission submission, std::span<const std::uint32_t> indices,
                         const std::vector<model::Dependency>& unmet) {
  const JobId own = submission.id;
  const auto make_job = [&](JobId id, std::optional<std::uint32_t> index) {
    const model::event::Submitted submitted{
        id, {own, index}, submission.user, submission.spec, unmet};
    const bool is_new =
        model::apply(jobs_.try_emplace(jobs_.end(), id)->second, {submission.at, submitted});
    assert(is_new);
    changed_jobs_.emplace_hint(changed_jobs_.end(), id, 0);
  };
  if (indices.empty()) make_job(own, std::nullopt);
  for (JobId id = own; const std::uint32_t index : indices) make_job(id = next(id), index);

  const auto size = static_cast<std::uint32_t>(indices.size());
  namesakes_[{submission.user, submission.spec->name}][own] = std::max(size, 1U);
  if (size != 0) arrays_.edit(own) = {.id = own, .size = size, .unfinished = size};
  count_ += std::max(size, 1U);
  counts_[submission.user] += std::max(size, 1U);
  on_count_(RequestClass::of(submission.user, *submission.spec), std::max(size, 1U));
  submissions_[own] = std::move(submission);
}

Result<void> ClusterState::recall(const Job& job) {
  if (job.name.index) {
    const auto whole = array(job.name.id);
    if (!whole || !*whole)
      return fail(whole ? unreadable({"an array's record is missing"}) : whole.error());
    arrays_.edit(job.name.id) = **whole;
  }
  jobs_.try_emplace(job.id, job);
  changed_jobs_.try_emplace(job.id, std::max<std::size_t>(job.attempts.size(), 1) - 1);
  return {};
}

bool ClusterState::apply(JobId id, Instant at, model::event::Any what) {
  Job& job = jobs_.at(id);
  const JobState before = job.state;
  const bool had_begun = job.has_begun;
  const std::size_t attempts = job.attempts.size();
  const auto spec = job.revision.current;
  model::JobEvent event{at, std::move(what)};
  if (!model::apply(job, event)) return false;

  changed_jobs_.try_emplace(id, std::max<std::size_t>(attempts, 1) - 1);
  update_counts(job, before, had_begun);
  if (model::is_over(before) != model::is_over(job.state) || spec != job.revision.current) {
    if (!model::is_over(job.state)) count_spec(job, job.spec(), /*is_added=*/true);
    if (!model::is_over(before)) count_spec(job, *spec, /*is_added=*/false);
  }
  note_step(job, event.what);
  if (!kind_of(event).empty()) events_.push_back({id, job.event_count, std::move(event)});
  return true;
}

const std::map<JobId, std::uint32_t>& ClusterState::namesakes_of(const Job& job) const {
  return namesakes_.at({job.user, job.spec().name});
}

void ClusterState::count_spec(const Job& job, const model::JobSpec& spec, bool is_added) {
  on_count_(RequestClass::of(job.user, spec), is_added ? 1 : -1);

  const auto named = namesakes_.try_emplace({job.user, spec.name}).first;
  std::uint32_t& count = named->second[job.name.id];
  count = is_added ? count + 1 : count - 1;
  if (count == 0) named->second.erase(job.name.id);
  if (named->second.empty()) namesakes_.erase(named);
}

void ClusterState::update_counts(const Job& job, JobState before, bool had_begun) {
  const auto step = [](auto& counter, bool up) { up ? ++counter : --counter; };
  const bool ends = model::is_over(job.state);
  if (model::is_over(before) != ends) {
    step(count_, !ends);
    step(counts_[job.user], !ends);
  }
  if (!job.name.index) return;
  if (model::is_over(before) != ends) {
    model::ArrayCounts& array = arrays_.edit(job.name.id);
    step(array.unfinished, !ends);
    if ((ends ? job.state : before) != JobState::kCompleted) step(array.unsuccessful, ends);
  }
  if (job.has_begun && !had_begun) ++arrays_.edit(job.name.id).begun;
  if (before != JobState::kRunning && job.state == JobState::kRunning)
    arrays_.edit(job.name.id).has_started = true;
}

void ClusterState::note_step(const Job& job, const model::event::Any& event) {
  if (const auto* reported = std::get_if<model::event::StepReported>(&event))
    steps_.push_back({job.id, job.last_attempt, reported->step});
}

store::ClusterRecord& ClusterState::edit_cluster() {
  has_cluster_changed_ = true;
  return cluster_;
}

bool ClusterState::has_met_an_agent() const {
  return std::ranges::any_of(nodes_,
                             [](const auto& entry) { return entry.second.hardware.has_value(); });
}

void ClusterState::skip_ids_to(JobId id) {
  if (id > last_id_) edit_cluster().skipped_to = last_id_ = id;
}

const store::NodeRecord& ClusterState::node(const std::string& name) {
  auto found = nodes_.find(name);
  if (found == nodes_.end()) found = nodes_.emplace(name, store::NodeRecord{.name = name}).first;
  return found->second;
}

store::NodeRecord& ClusterState::edit_node(const std::string& name) {
  changed_nodes_.insert(node(name).name);
  return nodes_.at(name);
}

store::Changes ClusterState::changes() const {
  store::Changes changes{.steps = steps_,
                         .events = events_,
                         .arrays = arrays_.changes(),
                         .mail = mail_,
                         .log = log_,
                         .users = users.changes(),
                         .bookings = bookings.changes(),
                         .usage = usage.changes(),
                         .savings = savings.changes(),
                         .capacity = capacity.changes(),
                         .cluster = has_cluster_changed_ ? &cluster_ : nullptr};
  for (const auto& [id, submission] : submissions_) changes.submissions.push_back(&submission);
  for (const auto& [id, first] : changed_jobs_) changes.jobs.push_back({&jobs_.at(id), first});
  for (const auto& [id, record] : profiles_) changes.profiles.push_back(&record);
  for (const std::string& name : changed_nodes_) changes.nodes.push_back(&nodes_.at(name));
  return changes;
}

void ClusterState::on_saved() {
  for (const auto& [id, first] : std::exchange(changed_jobs_, {})) {
    if (model::is_over(jobs_.at(id).state)) jobs_.erase(id);
  }
  const auto arrays = arrays_.changes();
  arrays_.on_saved();
  for (const model::ArrayCounts* array : arrays) {
    if (array->unfinished == 0) arrays_.drop(JobId{array->id});
  }
  changed_nodes_.clear();
  has_cluster_changed_ = false;
  submissions_.clear();
  profiles_.clear();
  // An action on a large array grows these vectors, so their memory is freed here.
  std::exchange(steps_, {});
  std::exchange(events_, {});
  mail_.clear();
  log_.clear();
  users.on_saved();
  bookings.on_saved();
  usage.on_saved();
  savings.on_saved();
  capacity.on_saved();
}

}  // namespace muster::controller
