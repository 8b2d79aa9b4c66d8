#pragma once

#include "store/database.h"
#include "store/records.h"

/// The tables other than those of jobs. Each `write` adds a row, or replaces it.
namespace muster::store {

Result<void> write_payload(Database& database, const Submission& submission);
Result<void> write(Database& database, const model::ArrayCounts& array);
Result<void> write(Database& database, const NodeRecord& node);
Result<void> write(Database& database, const schedule::UserInfo& user);
Result<void> write(Database& database, const model::Booking& booking);
Result<void> write(Database& database, const UsageRecord& usage);
Result<void> write(Database& database, const model::EnergySaving& saving);
Result<void> write(Database& database, const model::CapacityRecord& hour);
Result<void> write(Database& database, const ClusterRecord& cluster);
Result<void> write(Database& database, const Mail& mail);

/// An entry whose id is 0 gets the next one.
Result<void> write(Database& database, const model::LogEntry& entry);

Lookup<model::ArrayCounts> read_array(Database& database, JobId id);

/// Fills in all of the snapshot but its jobs, its last id and its cluster.
Result<void> read_tables(Database& database, Snapshot& snapshot);

}  // namespace muster::store
