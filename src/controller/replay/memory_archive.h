#pragma once

#include <algorithm>
#include <map>

#include "store/records.h"

namespace muster::controller {

/// A store in memory, for simulations and tests.
class MemoryArchive final : public store::Archive {
 public:
  void save(const store::Changes& changes) {
    for (const auto* one : changes.submissions) submissions_[one->id] = *one;
    for (const auto* one : changes.jobs) jobs[one->id] = *one;
    for (const auto* one : changes.arrays) arrays_[one->id] = *one;
    for (const auto* one : changes.nodes) nodes_[one->name] = *one;
    for (const auto* one : changes.people) people_[one->user] = *one;
    for (const auto* one : changes.bookings) bookings_[one->id] = *one;
    for (const auto* one : changes.usage) usage_[{one->month, one->group, one->user}] = *one;
    for (const auto* one : changes.savings) savings_[one->month] = *one;
    mail.insert(mail.end(), changes.mail.begin(), changes.mail.end());
    log.insert(log.end(), changes.log.begin(), changes.log.end());
  }

  store::Snapshot load() const {
    store::Snapshot snapshot;
    for (const auto& [id, job] : jobs) {
      snapshot.last_id = id;
      if (!is_over(job.state)) snapshot.jobs.push_back(job);
    }
    for (const auto& [name, node] : nodes_) snapshot.nodes.push_back(node);
    for (const auto& [key, one] : people_) snapshot.people.push_back(one);
    for (const auto& [key, one] : bookings_) snapshot.bookings.push_back(one);
    for (const auto& [key, one] : usage_) snapshot.usage.push_back(one);
    for (const auto& [key, one] : savings_) snapshot.savings.push_back(one);
    return snapshot;
  }

  std::optional<store::JobRecord> job(JobId id) const override {
    return jobs.contains(id) ? std::optional(jobs.at(id)) : std::nullopt;
  }

  std::optional<store::ArrayRecord> array(JobId id) const override {
    return arrays_.contains(id) ? std::optional(arrays_.at(id)) : std::nullopt;
  }

  std::optional<request::Payload> payload(JobId id) const override {
    return submissions_.contains(id) ? std::optional(submissions_.at(id).payload) : std::nullopt;
  }

  std::optional<JobId> submission_with(store::UserId user, std::string_view token) const override {
    for (const auto& [id, submission] : submissions_) {
      if (submission.user == user && submission.token == token) return id;
    }
    return std::nullopt;
  }

  std::vector<store::Ending> endings_after(store::Ending last, std::optional<store::UserId> user,
                                           std::size_t most) const override {
    std::vector<store::Ending> endings;
    for (const auto& [id, job] : jobs) {
      const store::Ending ending{job.ended.value_or(Instant{}), id};
      if (is_over(job.state) && job.user == user.value_or(job.user) && ending > last)
        endings.push_back(ending);
    }
    std::ranges::sort(endings);
    endings.resize(std::min(endings.size(), most));
    return endings;
  }

  std::vector<store::LogEntry> log_between(std::uint64_t after, std::uint64_t before,
                                           std::size_t most) const override {
    std::vector<store::LogEntry> entries;
    for (std::uint64_t id = log.size(); id > after && entries.size() < most; --id) {
      if (id < before) entries.emplace_back(log[id - 1]).id = id;
    }
    return entries;
  }

  std::map<JobId, store::JobRecord> jobs;
  std::vector<store::Mail> mail;
  std::vector<store::LogEntry> log;

 private:
  std::map<JobId, store::Submission> submissions_;
  std::map<JobId, store::ArrayRecord> arrays_;
  std::map<std::string, store::NodeRecord> nodes_;
  std::map<UserId, schedule::Person> people_;
  std::map<store::BookingId, store::Booking> bookings_;
  std::map<std::tuple<std::string, std::string, UserId>, store::UsageRecord> usage_;
  std::map<std::string, store::SavingRecord> savings_;
};

}  // namespace muster::controller
