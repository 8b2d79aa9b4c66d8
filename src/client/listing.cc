#include "client/listing.h"

#include <fmt/core.h>

#include "model/spec_text.h"

namespace muster::client {

Result<void> for_each_entry(Client& cluster, protocol::ListJobs query, const VisitJob& visit) {
  while (cluster.exists()) {
    auto page = cluster.call(query);
    if (!page) return fail(page.error());
    query.after = page->more_after.value_or(JobId{});
    if (page->more_after) cluster.send_ahead(query);
    for (protocol::JobView& entry : page->jobs) visit(entry);
    if (!page->more_after) break;
  }
  return {};
}

Result<void> for_each_job(Client& cluster, protocol::ListJobs query, const VisitJob& visit) {
  return for_each_entry(cluster, std::move(query), [&](protocol::JobView& entry) {
    entry.elements.empty() ? visit(entry) : for_each_element(entry, visit);
  });
}

Result<Entries> list_entries(Client& cluster, protocol::ListJobs query) {
  Entries entries;
  const auto keep = [&](protocol::JobView& entry) { entries.push_back(std::move(entry)); };
  return for_each_entry(cluster, std::move(query), keep).map([&] { return std::move(entries); });
}

Result<Entries> entries_named(Client& cluster, const model::JobName& name,
                              protocol::ListJobs query) {
  query.jobs = {name};
  auto entries = list_entries(cluster, std::move(query));
  if (!entries && entries.error().kind == Error::Kind::kNotFound) return Entries();
  return entries;
}

std::uint64_t size_of(const protocol::JobView& entry) {
  std::uint64_t size = 0;
  for (const protocol::IndexRange& range : entry.elements) size += range.count;
  return std::max<std::uint64_t>(size, 1);
}

std::vector<std::uint32_t> indices_of(const protocol::JobView& entry) {
  std::vector<std::uint32_t> indices;
  for (const auto& [first, step, count] : entry.elements) {
    for (std::uint32_t i = 0; i < count; ++i) indices.push_back(first + i * step);
  }
  if (indices.empty() && entry.job.name.index) indices.push_back(*entry.job.name.index);
  return indices;
}

void for_each_element(const protocol::JobView& entry, const VisitJob& visit) {
  protocol::JobView first = entry;
  first.elements = {};
  if (entry.elements.empty()) return visit(first);
  JobId id = entry.job.id;
  for (const std::uint32_t index : indices_of(entry)) {
    protocol::JobView element = first;
    element.job.id = std::exchange(id, next(id));
    element.job.name.index = index;
    visit(element);
  }
}

Result<model::Job> running_job(Client& cluster, const model::JobName& name) {
  auto found = entries_named(cluster, name);
  if (!found) return fail(found.error());
  if (found->size() == 1 && as_shown(found->front().job.state) == model::JobState::kRunning)
    return std::move(found->front().job);
  return fail({.cause = fmt::format("job {} is not running", format_job_name(name))});
}

}  // namespace muster::client
