#pragma once

#include <functional>
#include <vector>

#include "client/client.h"

/// A listing comes a page at a time, in order of id. An entry is a job, or the elements of an array
/// that have never started and are alike. A personal cluster that was never started has no jobs.
namespace muster::client {

/// How long Slurm and TORQUE go on listing a job that has ended.
inline constexpr Duration kListedAfterEnd = 300s;

using VisitJob = std::function<void(protocol::JobView&)>;
using Entries = std::vector<protocol::JobView>;

Result<void> for_each_entry(Client& cluster, protocol::ListJobs query, const VisitJob& visit);

/// Unfolds each entry, and holds only one page at a time.
Result<void> for_each_job(Client& cluster, protocol::ListJobs query, const VisitJob& visit);

Result<Entries> list_entries(Client& cluster, protocol::ListJobs query);

/// The entries of one job or array, narrowed by `query`. Empty if there is no such job.
Result<Entries> entries_named(Client& cluster, const model::JobName& name,
                              protocol::ListJobs query = {});

/// For how many jobs the entry stands.
std::uint64_t size_of(const protocol::JobView& entry);

/// Those of the entry's elements. Empty for a job that is not of an array.
std::vector<std::uint32_t> indices_of(const protocol::JobView& entry);

/// Visits a view of each job for which the entry stands.
void for_each_element(const protocol::JobView& entry, const VisitJob& visit);

/// Refuses a job that is not running.
Result<model::Job> running_job(Client& cluster, const model::JobName& name);

}  // namespace muster::client
