#include "web/api.h"

#include <fmt/core.h>

#include <array>

#include "command/session.h"

namespace muster::web {
namespace {

Json::Object session_json(const protocol::Token& token) {
  return {{"user", client::name_of(token.user)},
          {"admin", token.is_admin},
          {"expires", format_utc(token.expires)}};
}

Response post_session(Visit& visit) {
  const auto token =
      visit.call(protocol::RedeemLink{visit.fields.text("link")}, Status::kNotSignedIn);
  if (!token) return token.error();
  Json::Object json = session_json(*token);
  json.emplace_back("token", token->secret);
  return success(json);
}

Response get_session(Visit& visit) {
  const auto described = visit.call(protocol::Describe{});
  if (!described) return described.error();
  Json::Object json = session_json(visit.token);
  json.emplace_back("controller", described->controller);
  json.emplace_back("version", MUSTER_VERSION);
  return success(json);
}

Response delete_session(Visit& visit) {
  visit.cluster = visit.cluster.with_token("");
  const auto revoked = visit.call(protocol::RevokeToken{visit.token.secret});
  return revoked ? success(Json::Object{}) : revoked.error();
}

struct Route {
  std::string_view method;
  std::string_view path;
  Response (*answer)(Visit&);
};

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/api/session", get_session},
    {"DELETE", "/api/session", delete_session},
    {"GET", "/api/overview", get_overview},
    {"GET", "/api/ended", get_ended},
    {"GET", "/api/nodes", get_nodes},
    {"GET", "/api/jobs", get_jobs},
    {"GET", "/api/jobs/*", get_job},
    {"GET", "/api/jobs/*/verdict", get_verdict},
    {"GET", "/api/jobs/*/usage", get_job_usage},
    {"GET", "/api/jobs/*/log", get_log},
    {"POST", "/api/jobs/*/cancel", post_cancel},
    {"GET", "/api/events", get_events},
    {"GET", "/api/bookings", get_bookings},
    {"POST", "/api/bookings", post_booking},
    {"DELETE", "/api/bookings/*", delete_booking},
    {"GET", "/api/usage", get_usage},
});

/// What stands for the pattern's *, if the path matches.
std::optional<std::string_view> match_route(std::string_view pattern, std::string_view path) {
  const auto wanted = split(pattern, '/');
  const auto found = split(path, '/');
  if (wanted.size() != found.size()) return std::nullopt;
  std::string_view operand;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == "*") {
      operand = found[i];
    } else if (wanted[i] != found[i]) {
      return std::nullopt;
    }
  }
  return operand;
}

Response route(Visit& visit, const Request& request) {
  Strings methods;
  for (const Route& one : kRoutes) {
    const auto operand = match_route(one.path, request.path);
    if (!operand) continue;
    visit.operand = *operand;
    if (one.method == request.method) return one.answer(visit);
    methods.emplace_back(one.method);
  }
  if (methods.empty()) return failure(Status::kNotFound, {.cause = "the API has no such path"});
  return failure(Status::kWrongMethod, {.cause = "this path takes " + join(methods, " or ")});
}

}  // namespace

Response answer_api(const client::Client& cluster, const Request& request) {
  Visit visit{.cluster = cluster.with_token(""), .fields = Parameters(request)};
  const bool signs_in = request.method == "POST" && request.path == "/api/session";
  if (!signs_in) {
    const auto [scheme, rest] = cut(value_of(request.headers, "authorization"), ' ');
    const std::string token(trim(rest));
    if (lower_case(scheme) != "bearer" || token.empty()) {
      return failure(Status::kNotSignedIn,
                     {.cause = "you are not signed in",
                      .remedy = "send 'Authorization: Bearer TOKEN', from muster web --token"});
    }
    const auto shown = visit.cluster.call(protocol::ShowToken{token});
    if (!shown) return visit.refusal(shown.error(), Status::kNotSignedIn);
    visit.token = *shown;
    visit.token.secret = token;
    visit.cluster = cluster.with_token(token);
  }
  // No form on another site can send this type.
  if (!request.body.empty() &&
      !value_of(request.headers, "content-type").starts_with("application/json")) {
    return failure(Status::kWrongType, {.cause = "the body's type must be application/json"});
  }
  if (signs_in) return post_session(visit);
  Response response = route(visit, request);
  if (response.status != Status::kRefused && response.status != Status::kNotFound) return response;
  // The token may have ended since it was checked, which the call itself cannot tell us.
  visit.cluster = cluster.with_token("");
  const auto still = visit.cluster.call(protocol::ShowToken{visit.token.secret});
  return still ? response : visit.refusal(still.error(), Status::kNotSignedIn);
}

}  // namespace muster::web
