#pragma once

#include "client/api.h"

/// The documented JSON keys, for the command line and the web pages alike.
namespace muster::cli {

Strings names_of(const client::JobNames& jobs);

/// "upcoming", "active", "over", "cancelled" or "released".
std::string_view state_of(const store::Booking& booking, Instant now);

Json::Object to_json(const client::JobView& view, Instant now);
Json::Object to_json(const client::CheckView& check);
Json::Object to_json(const client::NodeView& node);
Json::Object to_json(const store::LogEntry& entry);
Json::Object to_json(const store::Booking& booking, Instant now);
Json::Object to_json(const client::UsageReport& report);
Json::Object to_json(const client::Priority& priority);

}  // namespace muster::cli
