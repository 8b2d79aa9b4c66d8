#include "web/guard.h"

#include <fmt/core.h>

#include "base/environment.h"
#include "base/text.h"

namespace muster::web {
namespace {

/// "host:port", from "https://host:port/path".
std::string authority_of(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) return "";
  return lower_case(cut(url.substr(scheme_end + 3), '/').first);
}

std::string_view without_port(std::string_view authority) {
  return authority.starts_with('[') ? authority.substr(0, authority.find(']') + 1)
                                    : cut(authority, ':').first;
}

}  // namespace

Result<void> Guard::check_host(const Request& request) const {
  const std::string host = lower_case(without_port(value_of(request.headers, "host")));
  const bool is_address =
      host.starts_with('[') || host.find_first_not_of("0123456789.") == std::string::npos;
  if (!checks_host || is_address || host == "localhost" ||
      host == without_port(authority_of(url))) {
    return {};
  }
  return fail({.cause = fmt::format("this server is not known as {}", host),
               .remedy = "use localhost, or start muster web with that address as its --url"});
}

Result<void> Guard::check_origin(const Request& request) const {
  const std::string_view site = value_of(request.headers, "sec-fetch-site");
  const std::string origin = authority_of(value_of(request.headers, "origin"));
  const bool is_ours =
      !site.empty()
          ? site == "same-origin" || site == "none"
          : !request.headers.contains("origin") ||
                (!origin.empty() && (origin == lower_case(value_of(request.headers, "host")) ||
                                     origin == authority_of(url)));
  if (is_ours) return {};
  return fail({.cause = "another site's pages may not use this API"});
}

}  // namespace muster::web
