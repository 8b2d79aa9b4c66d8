// Holds a client's call back until the site's submit filter has answered.
#include <fmt/core.h>

#include "controller/daemon/controller.h"
#include "os/log.h"
#include "os/self.h"

namespace muster::controller {

void Controller::filter(const Session& session, const Caller& caller, FilteredCall call) {
  // A reload may have removed the filter since the last question.
  if (call.is_settled() || config().submit_filter.empty()) {
    const Strings messages = call.messages();
    auto allowed = std::move(call).finish(cluster_->state());
    if (!allowed) return reply(session, protocol::refusal(allowed.error()));
    return perform(session, caller, std::move(*allowed), messages);
  }
  FilterRunner::Request request{config().submit_filter, config().submit_filter_limit,
                                call.question()};
  request.on_done = [this, session, caller, held = std::move(call)](const auto& printed) mutable {
    on_filtered(session, caller, std::move(held), printed);
  };
  filtering_[session] = filter_runner_.add(caller.user, std::move(request));
}

void Controller::on_filtered(const Session& session, const Caller& caller, FilteredCall call,
                             const Result<std::string>& printed) {
  filtering_.erase(session);
  const auto taken =
      printed.and_then([&](const std::string& text) { return call.on_answer(text); });
  if (taken) return filter(session, caller, std::move(call));
  report_filter_failure(taken.error(), caller.user);
  reply(session,
        protocol::refusal({.cause = "the site's submit filter has failed, so nothing was done",
                           .remedy = "try again later; an administrator has been alerted"}));
}

/// A broken filter fails for every job, so most failures go only to the daemon's own log.
void Controller::report_filter_failure(const Error& error, UserId user) {
  constexpr Duration kBetweenAlerts = 10min;
  const std::string text =
      printable(fmt::format("the submit filter failed for {}, whose request was refused: {}",
                            cluster_->state().user_info(user).name, error.text()));
  const Instant now = os::now();
  if (now < next_filter_alert_) return os::log(text);
  next_filter_alert_ = now + kBetweenAlerts;
  cluster_->log({.at = now,
                 .level = model::LogEntry::Level::kAlert,
                 .topic = "filter",
                 .nodes = {location_.host},
                 .text = text});
}

}  // namespace muster::controller
