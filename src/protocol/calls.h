#pragma once

#include <variant>

#include "protocol/cluster_calls.h"
#include "protocol/frame.h"
#include "protocol/job_calls.h"
#include "protocol/listing_calls.h"
#include "protocol/policy_calls.h"
#include "protocol/statistics_calls.h"
#include "protocol/usage_calls.h"
#include "protocol/web_calls.h"

/// All that can be asked of a cluster. A client makes one call at a time, and gets one reply: the
/// call's own `Reply`, Refused or Unsupported. Nothing of an unsupported call is done.
namespace muster::protocol {

inline constexpr std::size_t kMaxCallBytes = 4 * kMiB;

using Call =
    std::variant<Submit, Wait, CancelJobs, HoldJobs, ReleaseJobs, ForceJobs, RequeueJobs,
                 SignalJobs, ChangeJobs, ShowScript, EndAllocation, RunCommand, ListJobs, Explain,
                 SurveyJobs, ShowPlan, ListNodes, MarkNodes, Describe, Reload, ShutDown, ListEvents,
                 AddNote, ShowHealth, CheckNodes, Book, Unbook, ListBookings, ReportUsage,
                 MakeToken, RevokeTokens, RedeemLink, ShowToken, RevokeToken, WithToken, ReadOutput,
                 ReadBackup, ShowProfile, ProbeJob, ShiftTimeLimits, SuspendJobs, ResumeJobs,
                 MarkQueues, RebootNodes, CancelReboots, TestSubmit, ReportCapacity, ShowStatistics,
                 ResetStatistics>;

struct Refused {
  static constexpr std::string_view kKind = "refused";
  std::string cause;
  std::string place;
  std::string remedy;
  bool is_temporary = false;  ///< Nothing was done, and the same call may succeed shortly.
  Error::Kind kind = Error::Kind::kOther;
  MUSTER_FIELDS({1, cause}, {2, place}, {3, remedy}, {4, is_temporary}, {5, kind})
};

using Reply = std::variant<Refused, Unsupported, Done, Submitted, Script, CommandEnded, JobPage,
                           Explanation, JobSurvey, Plan, NodeList, Description, EventPage,
                           HealthReport, Booked, BookingList, UsageReport, Token, Document,
                           BackupPiece, JobProfile, ExpectedStart, CapacityReport, Statistics>;

inline Refused refusal(Error error, bool is_temporary = false) {
  return {std::move(error.cause), std::move(error.place), std::move(error.remedy), is_temporary,
          error.kind};
}

const CallRules& rules_of(const Call& call);
Strings kinds_of_calls();

std::string encode_call(const Call& call);
std::string encode_reply(const Reply& reply);
Received<Call> decode_call(std::string_view frame);
Received<Reply> decode_reply(std::string_view frame);

}  // namespace muster::protocol
