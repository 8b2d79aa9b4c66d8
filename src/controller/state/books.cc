#include "controller/state/books.h"

#include <fmt/core.h>

#include <algorithm>

#include "request/job_text.h"

namespace muster::controller {

using store::JobRecord;
using store::JobState;

Books::Books(const store::Archive& archive, store::Snapshot snapshot)
    : archive_(archive), last_id_(snapshot.last_id), count_(snapshot.jobs.size()) {
  for (JobRecord& job : snapshot.jobs) {
    ++counts_[job.user];
    jobs_.emplace(job.id, std::move(job));
  }
  for (const store::NodeRecord& node : snapshot.nodes) nodes_[node.name] = node;
  for (const auto& one : snapshot.people) people.restore(one.user, one);
  for (const auto& one : snapshot.bookings) bookings.restore(one.id, one);
  for (const auto& one : snapshot.usage) usage.restore({one.month, one.group, one.user}, one);
  for (const auto& one : snapshot.savings) savings.restore(one.month, one);
}

schedule::Person Books::person(UserId user) const {
  const schedule::Person* found = people.find(user);
  return found != nullptr ? *found : schedule::Person{user};
}

const JobRecord* Books::at_hand(JobId id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

std::optional<JobRecord> Books::job(JobId id) const {
  const JobRecord* found = at_hand(id);
  return found != nullptr ? *found : archive_.job(id);
}

std::optional<store::ArrayRecord> Books::array(JobId id) const {
  const auto found = edited_arrays_.find(id);
  return found != edited_arrays_.end() ? found->second : archive_.array(id);
}

Result<IdRange> Books::resolve(const request::JobName& name) const {
  const auto whole = at_hand(name.id) != nullptr ? std::nullopt : array(name.id);
  if (!name.index && whole)
    return IdRange{name.id, next(name.id), JobId{number(name.id) + whole->size}};
  if (!name.index && job(name.id)) return IdRange{name.id, name.id, name.id};

  // Indices rise with ids.
  std::uint64_t low = number(name.id) + 1;
  for (std::uint64_t high = whole ? low + whole->size : low; low < high;) {
    const JobId middle{low + (high - low) / 2};
    const auto index = job(middle).value_or(JobRecord{}).name.index;
    if (index == name.index) return IdRange{middle, middle, middle};
    index < name.index ? low = number(middle) + 1 : high = number(middle);
  }
  return fail({.cause = fmt::format("there is no job {}", format_job_name(name)),
               .remedy = "muster jobs --all lists them"});
}

Result<std::vector<IdRange>> Books::resolve_all(std::span<const request::JobName> names) const {
  constexpr std::size_t kMostNames = 20'000;
  if (names.size() > kMostNames) {
    return fail({.cause = fmt::format("name at most {} jobs at a time", kMostNames)});
  }
  std::map<JobId, IdRange> found;
  for (const request::JobName& name : names) {
    const auto range = resolve(name);
    if (!range) return fail(range.error());
    found[range->own] = *range;
  }
  std::vector<IdRange> ranges;
  for (const auto& [own, range] : found) {
    if (ranges.empty() || ranges.back().last < own) ranges.push_back(range);
  }
  return ranges;
}

bool Books::is_over(JobId id) const {
  if (const JobRecord* found = at_hand(id)) return store::is_over(found->state);
  return array(id).value_or(store::ArrayRecord{}).unfinished == 0;
}

std::optional<request::Payload> Books::payload(JobId submission) const {
  const auto found = submissions_.find(submission);
  return found != submissions_.end() ? found->second.payload : archive_.payload(submission);
}

std::vector<store::Ending> Books::endings_after(store::Ending last,
                                                std::optional<store::UserId> user,
                                                std::size_t most) const {
  std::vector<store::Ending> endings = archive_.endings_after(last, user, most);
  for (const JobId id : edited_jobs_) {
    const store::JobRecord& job = jobs_.at(id);
    const store::Ending ending{job.ended.value_or(Instant{}), id};
    if (store::is_over(job.state) && job.user == user.value_or(job.user) && ending > last)
      endings.push_back(ending);
  }
  std::ranges::sort(endings);
  endings.resize(std::min(endings.size(), most));
  return endings;
}

std::optional<JobId> Books::submission_with(store::UserId user, const std::string& token) const {
  for (const auto& [id, submission] : submissions_) {
    if (submission.user == user && submission.token == token) return id;
  }
  return archive_.submission_with(user, token);
}

std::size_t Books::count(store::UserId user) const {
  const auto found = counts_.find(user);
  return found == counts_.end() ? 0 : found->second;
}

IdRange Books::add(JobRecord model, std::string token, request::Payload payload) {
  const JobId own = model.id = model.name.id = last_id_ = next(last_id_);
  submissions_[own] = {own, model.user, std::move(token), model.submitted, std::move(payload)};
  const auto enter = [&] {
    jobs_.emplace_hint(jobs_.end(), model.id, model);
    edited_jobs_.insert(edited_jobs_.end(), model.id);
    ++counts_[model.user];
    ++count_;
  };
  const std::vector<std::uint32_t> indices = std::exchange(model.request.array, {});
  if (indices.empty()) {
    enter();
    return {own, own, own};
  }
  const auto size = static_cast<std::uint32_t>(indices.size());
  edited_arrays_[own] = {.id = own, .size = size, .unfinished = size};
  for (const std::uint32_t index : indices) {
    model.id = last_id_ = next(last_id_);
    model.name.index = index;
    enter();
  }
  return {own, next(own), last_id_};
}

JobRecord& Books::edit(JobId id) {
  if (!jobs_.contains(id)) jobs_.emplace(id, archive_.job(id).value());
  edited_jobs_.insert(id);
  return jobs_.at(id);
}

store::ArrayRecord& Books::edit_array(JobId id) {
  if (!edited_arrays_.contains(id)) edited_arrays_.emplace(id, archive_.array(id).value());
  return edited_arrays_.at(id);
}

void Books::set_state(JobRecord& job, JobState state) {
  const JobState before = std::exchange(job.state, state);
  if (store::is_over(before) == store::is_over(state)) return;
  const bool ends = store::is_over(state);
  const auto step = [](auto& counter, bool up) { up ? ++counter : --counter; };
  step(count_, !ends);
  step(counts_[job.user], !ends);
  if (!job.name.index) return;
  store::ArrayRecord& whole = edit_array(job.name.id);
  step(whole.unfinished, !ends);
  if ((ends ? state : before) != JobState::kCompleted) step(whole.unsuccessful, ends);
}

const store::NodeRecord& Books::node(const std::string& name) {
  return nodes_.try_emplace(name, store::NodeRecord{.name = name}).first->second;
}

store::NodeRecord& Books::edit_node(const std::string& name) {
  edited_nodes_.insert(node(name).name);
  return nodes_.at(name);
}

store::Changes Books::changes() const {
  store::Changes changes{.mail = mail_,
                         .log = log_,
                         .people = people.changes(),
                         .bookings = bookings.changes(),
                         .usage = usage.changes(),
                         .savings = savings.changes()};
  for (const auto& [id, submission] : submissions_) changes.submissions.push_back(&submission);
  for (const JobId id : edited_jobs_) changes.jobs.push_back(&jobs_.at(id));
  for (const auto& [id, whole] : edited_arrays_) changes.arrays.push_back(&whole);
  for (const std::string& name : edited_nodes_) changes.nodes.push_back(&nodes_.at(name));
  return changes;
}

void Books::on_saved() {
  for (const JobId id : std::exchange(edited_jobs_, {})) {
    if (store::is_over(jobs_.at(id).state)) jobs_.erase(id);
  }
  edited_nodes_.clear();
  edited_arrays_.clear();
  submissions_.clear();
  mail_.clear();
  log_.clear();
  people.on_saved();
  bookings.on_saved();
  usage.on_saved();
  savings.on_saved();
}

std::size_t weight_of(const request::Job& job) {
  std::size_t bytes = 2 * job.dependencies.size() * sizeof(request::Dependency);
  for (const auto* text : {&job.name, &job.account, &job.comment, &job.workdir, &job.stdout_path,
                           &job.stderr_path, &job.mail_to}) {
    bytes += text->size();
  }
  for (const Strings* list : {&job.features, &job.only_nodes, &job.excluded_nodes}) {
    for (const std::string& item : *list) bytes += sizeof(std::string) + item.size();
  }
  return bytes;
}

void note(JobRecord& job, Instant now, std::string text) {
  constexpr std::size_t kMostEvents = 64;
  constexpr std::size_t kMostBytes = 512;
  if (job.events.size() == kMostEvents) job.events.erase(job.events.begin());
  if (text.size() > kMostBytes) text.resize(kMostBytes);
  job.events.push_back({now, std::move(text)});
}

}  // namespace muster::controller
