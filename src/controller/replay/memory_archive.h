#pragma once

#include <algorithm>
#include <map>

#include "store/records.h"

namespace muster::controller {

/// A store in memory, for simulations and tests.
class MemoryArchive : public store::Archive {
 public:
  void save(const store::Changes& changes) {
    for (const auto* one : changes.submissions) submissions_[one->id] = *one;
    for (const auto& one : changes.jobs) jobs[one.job->id] = *one.job;
    for (const auto& one : changes.steps)
      steps_[{one.job, one.attempt}][one.step.number] = one.step;
    for (const auto* one : changes.profiles) profiles_[{one->job, one->attempt}] = one->profile;
    for (const auto& one : changes.events) events_[one.job].push_back(one.event);
    for (const auto* one : changes.arrays) arrays_[one->id] = *one;
    for (const auto* one : changes.nodes) nodes_[one->name] = *one;
    for (const auto* one : changes.users) users_[one->user] = *one;
    for (const auto* one : changes.bookings) bookings_[one->id] = *one;
    for (const auto* one : changes.usage) usage_[{one->month, one->group, one->user}] = *one;
    for (const auto* one : changes.savings) savings_[one->month] = *one;
    if (changes.cluster != nullptr) cluster = *changes.cluster;
    mail.insert(mail.end(), changes.mail.begin(), changes.mail.end());
    log.insert(log.end(), changes.log.begin(), changes.log.end());
  }

  store::Snapshot load() const {
    store::Snapshot snapshot{.last_id = cluster.skipped_to, .cluster = cluster};
    for (const auto& [id, job] : jobs) {
      snapshot.last_id = std::max(snapshot.last_id, id);
      if (!is_over(job.state)) snapshot.jobs.push_back(job);
    }
    for (const auto& [id, array] : arrays_) {
      if (array.unfinished != 0) snapshot.arrays.push_back(array);
    }
    for (const auto& [name, node] : nodes_) snapshot.nodes.push_back(node);
    for (const auto& [key, one] : users_) snapshot.users.push_back(one);
    for (const auto& [key, one] : bookings_) snapshot.bookings.push_back(one);
    for (const auto& [key, one] : usage_) snapshot.usage.push_back(one);
    for (const auto& [key, one] : savings_) snapshot.savings.push_back(one);
    return snapshot;
  }

  store::Lookup<model::Job> job(JobId id) const override { return look_up(jobs, id); }
  store::Lookup<model::ArrayCounts> array(JobId id) const override { return look_up(arrays_, id); }

  store::Lookup<model::Payload> payload(JobId id) const override {
    return look_up(submissions_, id).map([](const auto& found) {
      return found ? found->payload : std::nullopt;
    });
  }

  store::Lookup<JobId> submission_with(UserId user, std::string_view token) const override {
    for (const auto& [id, submission] : submissions_) {
      if (submission.user == user && submission.token == token) return id;
    }
    return std::nullopt;
  }

  store::Lookup<model::Profile> profile(JobId job, model::AttemptNumber attempt) const override {
    const auto found = profiles_.find({job, attempt});
    return found == profiles_.end() ? std::nullopt : std::optional(found->second);
  }

  Result<std::vector<model::Step>> steps(JobId job, model::AttemptNumber attempt) const override {
    if (read_error) return fail(*read_error);
    std::vector<model::Step> all;
    if (const auto found = steps_.find({job, attempt}); found != steps_.end()) {
      for (const auto& [number, step] : found->second) all.push_back(step);
    }
    return all;
  }

  Result<std::vector<model::JobEvent>> history(JobId job, std::size_t most) const override {
    return look_up(events_, job).map([most](const auto& found) {
      auto events = found.value_or(std::vector<model::JobEvent>());
      events.erase(events.begin(),
                   events.end() - static_cast<std::ptrdiff_t>(std::min(most, events.size())));
      return events;
    });
  }

  Result<void> for_each_ended(const store::HistoryQuery& query,
                              const std::function<bool(const model::Job&)>& visit) const override {
    if (read_error) return fail(*read_error);
    for (auto one = jobs.upper_bound(query.after); one != jobs.end() && one->first <= query.last;
         ++one) {
      const model::Job& job = one->second;
      if (job.ended >= query.ended_since && job.user == query.user.value_or(job.user) &&
          !visit(job))
        break;
    }
    return {};
  }

  Result<void> for_each_end(Instant since, std::optional<UserId> user,
                            const std::function<bool(const store::JobEnd&)>& visit) const override {
    std::multimap<Instant, store::JobEnd, std::greater<>> ends;
    auto read = for_each_ended({{}, JobId{UINT64_MAX}, since, user}, [&](const model::Job& job) {
      ends.emplace(*job.ended, store::JobEnd{job.id, job.name.id, job.state});
      return true;
    });
    for (const auto& [at, end] : ends) {
      if (!visit(end)) break;
    }
    return read;
  }

  Result<std::vector<model::LogEntry>> log_between(std::uint64_t after, std::uint64_t before,
                                                   std::size_t most) const override {
    std::vector<model::LogEntry> entries;
    for (std::uint64_t id = log.size(); id > after && entries.size() < most; --id) {
      if (id < before) entries.emplace_back(log[id - 1]).id = id;
    }
    return entries;
  }

  Result<std::vector<model::LogEntry>> log_before(Instant at, std::uint64_t id,
                                                  std::size_t most) const override {
    const auto key = [](const model::LogEntry& entry) { return std::pair(entry.at, entry.id); };
    auto entries = log_between(0, UINT64_MAX, log.size()).value();
    std::erase_if(entries, [&](const auto& entry) { return key(entry) >= std::pair(at, id); });
    std::ranges::sort(entries, std::greater{}, key);
    entries.resize(std::min(entries.size(), most));
    return entries;
  }

  std::optional<Error> read_error;  ///< While it is set, jobs and scripts cannot be read.
  std::map<JobId, model::Job> jobs;
  store::ClusterRecord cluster;
  std::vector<store::Mail> mail;
  std::vector<model::LogEntry> log;

 private:
  template <class Record>
  store::Lookup<Record> look_up(const std::map<JobId, Record>& records, JobId id) const {
    if (read_error) return fail(*read_error);
    return records.contains(id) ? std::optional(records.at(id)) : std::nullopt;
  }

  std::map<std::pair<JobId, model::AttemptNumber>, std::map<std::uint32_t, model::Step>> steps_;
  std::map<std::pair<JobId, model::AttemptNumber>, model::Profile> profiles_;
  std::map<JobId, std::vector<model::JobEvent>> events_;
  std::map<JobId, store::Submission> submissions_;
  std::map<JobId, model::ArrayCounts> arrays_;
  std::map<std::string, store::NodeRecord> nodes_;
  std::map<UserId, schedule::UserInfo> users_;
  std::map<model::BookingId, model::Booking> bookings_;
  std::map<std::tuple<std::string, std::string, UserId>, store::UsageRecord> usage_;
  std::map<std::string, model::EnergySaving> savings_;
};

}  // namespace muster::controller
