#include "slurm/selection.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "client/listing.h"
#include "client/submission.h"
#include "model/spec_text.h"
#include "os/self.h"
#include "os/users.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using client::Entries;

std::optional<JobPattern> parse_pattern(std::string_view text) {
  const auto [job, step] = cut(text, '.');
  auto [id, indices] = cut(job, '_');
  const auto parsed = parse_integer<std::uint64_t>(id);
  if (!parsed) return std::nullopt;
  JobPattern pattern{.id = JobId{*parsed}, .step = std::string(step)};
  if (!contains(job, "_") || indices == "*") return pattern;
  if (indices.starts_with('[') && indices.ends_with(']'))
    indices = indices.substr(1, indices.size() - 2);
  model::JobSpec array;
  if (!parse_array(indices, array)) return std::nullopt;
  pattern.indices = std::move(array.array);
  return pattern;
}

void unfold(Entries& entries) {
  Entries jobs;
  for (const protocol::JobView& entry : entries)
    client::for_each_element(entry,
                             [&](protocol::JobView& job) { jobs.push_back(std::move(job)); });
  entries = std::move(jobs);
}

/// Puts the jobs of several patterns in order, each once.
Entries merged(Entries entries) {
  const auto id_of = [](const protocol::JobView& entry) { return entry.job.id; };
  std::ranges::stable_sort(entries, {}, id_of);
  const auto overlap = [](const protocol::JobView& first, const protocol::JobView& second) {
    return number(first.job.id) + client::size_of(first) > number(second.job.id);
  };
  if (std::ranges::adjacent_find(entries, overlap) == entries.end()) return entries;
  unfold(entries);
  std::ranges::stable_sort(entries, {}, id_of);
  entries.erase(std::unique(entries.begin(), entries.end(), overlap), entries.end());
  return entries;
}

std::vector<Listed> fold_arrays(const Entries& entries, const Selection& selection) {
  std::vector<Listed> rows;
  std::map<std::tuple<JobId, model::JobState, bool, std::string_view>, std::size_t> folds;
  for (const protocol::JobView& view : entries) {
    const model::Job& job = view.job;
    const auto names_index = [&](const JobPattern& pattern) {
      return pattern.matches(job) && (!pattern.indices.empty() || pattern.id == job.id);
    };
    if (!job.name.index || job.last_attempt != model::AttemptNumber{} ||
        std::ranges::any_of(selection.jobs, names_index)) {
      rows.push_back({&view});
      continue;
    }
    const auto [fold, is_new] =
        folds.try_emplace({job.name.id, job.state, job.is_held(), job.spec().queue}, rows.size());
    if (is_new) rows.push_back({&view});
    std::ranges::copy(client::indices_of(view), std::back_inserter(rows[fold->second].indices));
  }
  return rows;
}

}  // namespace

bool JobPattern::matches(const model::Job& job) const {
  if (indices.empty()) return id == job.id || id == job.name.id;
  return id == job.name.id && job.name.index &&
         std::ranges::binary_search(indices, *job.name.index);
}

Result<std::vector<JobPattern>> parse_job_patterns(std::string_view list) {
  std::vector<JobPattern> patterns;
  for (const std::string_view item : split_host_list(list)) {
    auto pattern = parse_pattern(item);
    if (!pattern || pattern->id == JobId{})
      return fail({.cause = fmt::format("Invalid job id: {}", item),
                   .remedy = contains(item, "+")
                                 ? "a heterogeneous job has one id, so leave out the +"
                                 : ""});
    patterns.push_back(std::move(*pattern));
  }
  return patterns;
}

Result<Connection> Connection::open(const command::Shim& shim, const Strings& names,
                                    bool must_exist) {
  auto cluster = shim.open_cluster();
  if (!cluster) return fail(cluster.error());
  auto description = must_exist || cluster->exists()
                         ? cluster->call(protocol::Describe{})
                         : protocol::Description{.controller = os::host_name()};
  if (!description) return fail(description.error());
  Connection connection{std::move(*cluster), *description, client::server_of(*description)};
  for (const std::string& name : names) {
    if (name == "all" || name == connection.name) continue;
    return fail({.cause = fmt::format("No cluster '{}' known", name),
                 .remedy = fmt::format("this one is '{}'", connection.name)});
  }
  return connection;
}

Result<Entries> Connection::jobs(const JobPattern& pattern, protocol::ListJobs query) {
  model::JobName wanted{pattern.id};
  if (pattern.indices.size() == 1) wanted.index = pattern.indices.front();
  auto entries = client::entries_named(cluster, wanted, std::move(query));
  if (!entries || pattern.indices.empty()) return entries;
  Entries named;
  for (const protocol::JobView& entry : *entries) {
    client::for_each_element(entry, [&](protocol::JobView& element) {
      if (pattern.matches(element.job)) named.push_back(std::move(element));
    });
  }
  return named;
}

dialect::Flag::Apply Selection::add_jobs() {
  return [this](std::string_view list) {
    return parse_job_patterns(list).map(
        [this](const auto& more) { jobs.insert(jobs.end(), more.begin(), more.end()); });
  };
}

dialect::Flag::Apply Selection::add_users() {
  return [this](std::string_view list) -> Result<void> {
    for (const std::string_view name : split_host_list(list)) {
      const auto user = os::find_user(std::string(name));
      const auto id = user ? user->uid : parse_integer<uid_t>(name);
      if (!id) return fail({.cause = fmt::format("Invalid user: {}", name)});
      users.insert(UserId{*id});
    }
    return {};
  };
}

dialect::Flag::Apply Selection::add_self() {
  return dialect::then([this](std::string_view) { users.insert(UserId{geteuid()}); });
}

dialect::Flag::Apply Selection::add_states() {
  return [this](std::string_view list) -> Result<void> {
    for (const std::string_view word : split_host_list(list)) {
      const auto state = lower_case(word) == "all" ? "ALL" : parse_job_state(word);
      if (!state) return fail(state.error());
      states.insert(*state);
    }
    return {};
  };
}

dialect::Flag::Apply Selection::add_nodes() { return dialect::store(nodes, expand_hosts); }

Result<void> Selection::for_each_entry(Connection& connection, protocol::ListJobs query,
                                       const client::VisitJob& visit) const {
  protocol::JobFilter& filter = query.filter;
  filter.users.assign(users.begin(), users.end());
  filter.names = names;
  filter.queues = partitions;
  filter.accounts = accounts;
  filter.nodes = nodes;
  filter.qos = qualities;
  if (std::ranges::count(qualities, "normal") != 0) filter.qos.emplace_back();
  const auto visit_if_wanted = [&](protocol::JobView& entry) {
    if (!is_wanted || is_wanted(entry.job)) visit(entry);
  };
  if (jobs.empty())
    return client::for_each_entry(connection.cluster, std::move(query), visit_if_wanted);
  Entries all;
  for (const JobPattern& pattern : jobs) {
    auto found = connection.jobs(pattern, query);
    if (!found) return fail(found.error());
    std::ranges::move(*found, std::back_inserter(all));
  }
  std::ranges::for_each(merged(std::move(all)), visit_if_wanted);
  return {};
}

Result<void> Selection::for_each_listed(Connection& connection, protocol::ListJobs query,
                                        const std::function<void(const Listed&)>& visit) const {
  Entries array;
  const auto finish_array = [&] {
    std::ranges::for_each(fold_arrays(array, *this), visit);
    array.clear();
  };
  const auto add = [&](protocol::JobView& entry) {
    if (!array.empty() && array.front().job.name.id != entry.job.name.id) finish_array();
    const bool has_started = entry.job.last_attempt != model::AttemptNumber{};
    if (!entry.job.name.index || (has_started && array.empty())) return visit({&entry});
    if (!unfolds) return array.push_back(std::move(entry));
    client::for_each_element(entry, [&](const protocol::JobView& element) { visit({&element}); });
  };
  return for_each_entry(connection, std::move(query), add).map(finish_array);
}

Result<Entries> Selection::find(Connection& connection, protocol::ListJobs query) const {
  Entries entries;
  const auto keep = [&](protocol::JobView& entry) { entries.push_back(std::move(entry)); };
  return for_each_entry(connection, std::move(query), keep).map([&] { return std::move(entries); });
}

bool Selection::has_step(const model::Job& job, std::string_view step) const {
  return jobs.empty() || std::ranges::any_of(jobs, [&](const JobPattern& pattern) {
           return pattern.matches(job) && (pattern.step.empty() || pattern.step == step);
         });
}

std::string Listed::index() const {
  const model::Job& job = view->job;
  if (indices.empty()) return job.name.index ? std::to_string(*job.name.index) : "N/A";
  const auto limit = job.spec().array_limit;
  return fold_numbers(indices) + (limit ? fmt::format("%{}", *limit) : "");
}

std::string Listed::id() const {
  if (indices.empty()) return format_job_name(view->job.name);
  return fmt::format("{}_[{}]", number(view->job.name.id), index());
}

}  // namespace muster::slurm
