#include "cli/slurm/selection.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "cli/cluster/ordering.h"
#include "cli/shim/listing.h"
#include "cli/slurm/spelling.h"
#include "os/self.h"
#include "os/users.h"
#include "request/job_text.h"
#include "schedule/policy.h"

namespace muster::cli::slurm {
namespace {

using Views = std::vector<client::JobView>;

std::optional<JobPattern> parse_pattern(std::string_view text) {
  const auto [job, step] = cut(text, '.');
  auto [id, indices] = cut(job, '_');
  const auto parsed = parse_integer<std::uint64_t>(id);
  if (!parsed) return std::nullopt;
  JobPattern pattern{.id = JobId{*parsed}, .step = std::string(step)};
  if (!contains(job, "_") || indices == "*") return pattern;
  if (indices.starts_with('[') && indices.ends_with(']'))
    indices = indices.substr(1, indices.size() - 2);
  request::Job array;
  if (!parse_array(indices, array)) return std::nullopt;
  pattern.indices = std::move(array.array);
  return pattern;
}

bool lets_through(const Selection& selection, const store::JobRecord& job) {
  const request::Job& asked = job.request;
  const auto is_chosen = [&](const store::Seat& seat) {
    return schedule::is_listed(seat.node, selection.nodes);
  };
  return (selection.users.empty() || selection.users.contains(job.user)) &&
         schedule::is_listed(account_of(job), selection.accounts) &&
         schedule::is_listed(asked.name, selection.names) &&
         schedule::is_listed(asked.queue, selection.partitions) &&
         schedule::is_listed(or_else(asked.qos, "normal"), selection.qualities) &&
         (selection.nodes.empty() || std::ranges::any_of(job.seats, is_chosen));
}

}  // namespace

bool JobPattern::matches(const store::JobRecord& job) const {
  if (indices.empty()) return id == job.id || id == job.name.id;
  return id == job.name.id && job.name.index &&
         std::ranges::binary_search(indices, *job.name.index);
}

Result<std::vector<JobPattern>> parse_job_patterns(std::string_view list) {
  std::vector<JobPattern> patterns;
  for (const std::string_view item : split_host_list(list)) {
    auto pattern = parse_pattern(item);
    if (!pattern) return fail({.cause = fmt::format("Invalid job id: {}", item)});
    patterns.push_back(std::move(*pattern));
  }
  return patterns;
}

Result<Site> Site::open(const Shim& shim, const Strings& names, bool must_exist) {
  auto cluster = shim.open_cluster();
  if (!cluster) return fail(cluster.error());
  auto description = must_exist || cluster->exists()
                         ? cluster->ask<client::Description>(client::Describe{})
                         : client::Description{.controller = os::host_name()};
  if (!description) return fail(description.error());
  Site site{std::move(*cluster), *description, server_of(*description)};
  for (const std::string& name : names) {
    if (name == "all" || name == site.name) continue;
    return fail({.cause = fmt::format("No cluster '{}' known", name),
                 .remedy = fmt::format("this one is '{}'", site.name)});
  }
  return site;
}

Result<Views> Site::jobs(const JobPattern& pattern) {
  request::JobName wanted{pattern.id};
  if (pattern.indices.size() == 1) wanted.index = pattern.indices.front();
  auto views = jobs_named(cluster, wanted);
  if (views) std::erase_if(*views, [&](const auto& view) { return !pattern.matches(view.job); });
  return views;
}

request::Flag::Apply Selection::add_jobs() {
  return [this](std::string_view list) {
    return parse_job_patterns(list).map(
        [this](const auto& more) { jobs.insert(jobs.end(), more.begin(), more.end()); });
  };
}

request::Flag::Apply Selection::add_users() {
  return [this](std::string_view list) -> Result<void> {
    for (const std::string_view name : split_host_list(list)) {
      const auto user = os::find_user(std::string(name));
      const auto id = user ? user->uid : parse_integer<uid_t>(name);
      if (!id) return fail({.cause = fmt::format("Invalid user: {}", name)});
      users.insert(store::UserId{*id});
    }
    return {};
  };
}

request::Flag::Apply Selection::add_self() {
  return request::then([this](std::string_view) { users.insert(store::UserId{geteuid()}); });
}

request::Flag::Apply Selection::add_states() {
  return [this](std::string_view list) -> Result<void> {
    for (const std::string_view word : split_host_list(list)) {
      const auto state = lower_case(word) == "all" ? "ALL" : parse_job_state(word);
      if (!state) return fail(state.error());
      states.insert(*state);
    }
    return {};
  };
}

request::Flag::Apply Selection::add_nodes() { return request::store(nodes, expand_hosts); }

Result<Views> Selection::find(Site& site, Instant since) const {
  const auto only_user = users.size() == 1 ? std::optional(*users.begin()) : std::nullopt;
  auto views = jobs.empty() ? jobs_since(site.cluster, since, only_user) : Views();
  if (!views) return views;
  std::map<JobId, client::JobView> named;
  for (const JobPattern& pattern : jobs) {
    auto found = site.jobs(pattern);
    if (!found) return found;
    for (client::JobView& view : *found) std::swap(named[view.job.id], view);
  }
  for (auto& [id, view] : named) views->push_back(std::move(view));
  std::erase_if(*views, [&](const auto& view) { return !lets_through(*this, view.job); });
  return views;
}

bool Selection::has_step(const store::JobRecord& job, std::string_view step) const {
  return jobs.empty() || std::ranges::any_of(jobs, [&](const JobPattern& pattern) {
           return pattern.matches(job) && (pattern.step.empty() || pattern.step == step);
         });
}

std::string Listed::index() const {
  const store::JobRecord& job = view->job;
  if (indices.empty()) return job.name.index ? std::to_string(*job.name.index) : "N/A";
  const auto limit = job.request.array_limit;
  return fold_numbers(indices) + (limit ? fmt::format("%{}", *limit) : "");
}

std::string Listed::id() const {
  if (indices.empty()) return format_job_name(view->job.name);
  return fmt::format("{}_[{}]", number(view->job.name.id), index());
}

std::vector<Listed> fold_arrays(const Views& views, const Selection& selection, bool unfolds) {
  std::vector<Listed> rows;
  std::map<std::tuple<JobId, store::JobState, bool, std::string_view>, std::size_t> folds;
  for (const client::JobView& view : views) {
    const store::JobRecord& job = view.job;
    const auto names_index = [&](const JobPattern& pattern) {
      return pattern.matches(job) && (!pattern.indices.empty() || pattern.id == job.id);
    };
    if (unfolds || !job.name.index || job.attempt != store::Attempt{} ||
        std::ranges::any_of(selection.jobs, names_index)) {
      rows.push_back({&view});
      continue;
    }
    const auto [fold, is_new] = folds.try_emplace(
        {job.name.id, job.state, job.request.held, job.request.queue}, rows.size());
    if (is_new) rows.push_back({&view});
    rows[fold->second].indices.push_back(*job.name.index);
  }
  return rows;
}

}  // namespace muster::cli::slurm
