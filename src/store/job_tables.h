#pragma once

#include "store/database.h"
#include "store/records.h"

/// Jobs, with their specs, attempts, steps and events, as rows.
namespace muster::store {

Result<void> write_spec(Database& database, JobId submission, const model::JobSpec& spec);
Result<void> write_job(Database& database, const ChangedJob& changed);
Result<void> write_step(Database& database, const ChangedStep& changed);

Result<void> write_profile(Database& database, const ProfileRecord& record);
/// Only a job's latest thousand events are kept, since its owner can cause any number.
Result<void> write_event(Database& database, const NewEvent& added);

/// Each of these calls `visit` in order of id, until it gives false. The elements of an array that
/// follow one another share their spec.
using VisitJob = std::function<bool(model::Job&)>;
Result<void> read_job(Database& database, JobId id, const VisitJob& visit);
Result<void> read_live_jobs(Database& database, const VisitJob& visit);
Result<void> read_ended_jobs(Database& database, const HistoryQuery& query, const VisitJob& visit);

Result<std::vector<model::Step>> read_steps(Database& database, JobId job,
                                            model::AttemptNumber attempt);
Result<std::vector<model::JobEvent>> read_history(Database& database, JobId job, std::size_t most);

}  // namespace muster::store
