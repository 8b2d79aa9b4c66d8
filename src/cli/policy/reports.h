#pragma once

#include "client/policy_api.h"

/// The documented JSON keys, for the command line and the web pages alike.
namespace muster::cli {

/// "2031-3" as "2031-03".
Result<std::string> parse_month(std::string_view text);

/// "held", "active", "over", "cancelled" or "released".
std::string_view state_of(const store::Booking& booking, Instant now);

Json::Object to_json(const store::Booking& booking, Instant now);
Json::Object to_json(const client::UsageReport& report);
Json::Object to_json(const client::Priority& priority);

}  // namespace muster::cli
