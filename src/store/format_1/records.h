#pragma once

#include "store/records.h"
#include "wire/untagged.h"

/// The records of format 1, as today's types. That format stored each struct as an array of its
/// members and each enum by its position, so the numbers here must never change.
namespace muster::store::format_1 {

struct OldJob {
  model::Job job;  ///< Without its revision.
  model::JobSpec spec;
  std::vector<model::JobEvent> history;
};

OldJob read_job(const wire::Untagged& record);
model::Payload read_payload(const wire::Untagged& record);
model::ArrayCounts read_array(const wire::Untagged& record);
NodeRecord read_node(const wire::Untagged& record);
schedule::UserInfo read_user(const wire::Untagged& record);
model::Booking read_booking(const wire::Untagged& record);
UsageRecord read_usage(const wire::Untagged& record);
model::EnergySaving read_saving(const wire::Untagged& record);
Mail read_mail(const wire::Untagged& record);
model::LogEntry read_log_entry(const wire::Untagged& record);

// Parts that a node's files of that release hold too.
ExitStatus read_status(const wire::Untagged& record);
model::ShortVerdict read_verdict(const wire::Untagged& record);
model::Usage read_job_usage(const wire::Untagged& record);

}  // namespace muster::store::format_1
