#include "controller/daemon/output_readers.h"

#include <fmt/core.h>

#include "model/spec_text.h"
#include "os/self.h"

namespace muster::controller {
namespace {

constexpr int kMostReadersPerUser = 8;
constexpr Duration kReadLimit = 20s;

/// The reader prints a JSON object, or else its complaint.
protocol::Reply reply_from_reader(std::optional<std::string> printed, const std::string& host) {
  if (printed && printed->starts_with('{') && printed->ends_with("}\n"))
    return protocol::Document{std::move(*printed)};
  constexpr std::string_view kPrefix = "muster: ";
  const bool has_complained = printed && printed->starts_with(kPrefix);
  return protocol::refusal({.cause = has_complained
                                         ? std::string(trim(printed->substr(kPrefix.size())))
                                         : "the log could not be read in time",
                            .place = "on " + host,
                            .remedy = "try muster logs, on a host that has the file"});
}

}  // namespace

Result<void> OutputReaders::start(const Caller& caller, const protocol::ReadOutput& call,
                                  const ClusterState& state, OnRead on_read) {
  const auto range = state.resolve(call.job);
  if (!range) return fail(range.error());
  const auto job = state.job(range->first);
  if (!job) return fail(job.error());
  if (readers_[caller.user] == kMostReadersPerUser)
    return fail({.cause = "too many of your logs are being read at once", .remedy = "try again"});

  os::Process reader{
      .arguments = {os::installed_file("muster"), "cluster", "read-output",
                    std::to_string(number(job->user)), format_job_name(call.job),
                    std::string(label(call.part)), call.from ? std::to_string(*call.from) : ""},
      .environment = {{"MUSTER_CONFIG", location_.config_file},
                      {"XDG_STATE_HOME", std::string(folder_of(location_.folder))},
                      {"MUSTER_PATIENCE", "0"}},
      .directory = "/",
      .grouping = os::Grouping::kOwnSession};
  ++readers_[caller.user];
  children_.capture(
      std::move(reader), kReadLimit,
      [this, user = caller.user, on_read = std::move(on_read)](std::optional<std::string> printed) {
        --readers_[user];
        on_read(reply_from_reader(std::move(printed), location_.host));
      });
  return {};
}

}  // namespace muster::controller
