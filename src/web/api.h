#pragma once

#include "client/client.h"
#include "web/fields.h"

namespace muster::web {

/// Answers a request for a path under /api/, as the user whose token it bears.
Response answer_api(const client::Client& cluster, const Request& request);

/// One request of a user who is signed in.
struct Visit {
  client::Client cluster;  ///< Its calls are checked as that user's.
  protocol::Token token;
  Parameters fields;
  std::string operand;  ///< What stood for the * in the route.

  /// Says what is wrong with the parameters, if anything is, or else makes the call. `status` is
  /// for a refusal of no particular kind.
  template <class Call>
  tl::expected<typename Call::Reply, Response> call(const Call& call,
                                                    Status status = Status::kRefused) {
    if (const auto read = fields.check(); !read)
      return tl::unexpected(failure(Status::kBadRequest, read.error()));
    return cluster.call(call).map_error([&](const Error& error) { return refusal(error, status); });
  }

  Response refusal(const Error& error, Status status = Status::kRefused) const {
    if (error.kind == Error::Kind::kNotAllowed) status = Status::kForbidden;
    if (error.kind == Error::Kind::kNotFound) status = Status::kNotFound;
    return failure(cluster.was_unanswered() ? Status::kUnreachable : status, error);
  }

  /// Gives the signed-in user if the parameter "mine" is set.
  std::optional<UserId> only_user() {
    return fields.flag("mine") ? std::optional(token.user) : std::nullopt;
  }
};

inline Response success(const Json& body) { return {Status::kOk, body.text()}; }

// In api_jobs.cc.
Response get_overview(Visit& visit);
Response get_ended(Visit& visit);
Response get_jobs(Visit& visit);
Response get_job(Visit& visit);
Response get_verdict(Visit& visit);
Response get_job_usage(Visit& visit);
Response get_log(Visit& visit);
Response post_cancel(Visit& visit);

// In api_site.cc.
Response get_nodes(Visit& visit);
Response get_events(Visit& visit);
Response get_bookings(Visit& visit);
Response post_booking(Visit& visit);
Response delete_booking(Visit& visit);
Response get_usage(Visit& visit);

}  // namespace muster::web
