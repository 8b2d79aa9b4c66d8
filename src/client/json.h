#pragma once

#include "protocol/calls.h"

/// The documented JSON keys, for the command line and the web pages alike.
namespace muster::client {

Strings names_of(const model::JobNames& jobs);

/// "upcoming", "active", "over", "cancelled" or "released".
std::string_view state_of(const model::Booking& booking, Instant now);

Json::Object to_json(const protocol::JobView& view, Instant now);
Json::Object to_json(const protocol::CheckView& check);
Json::Object to_json(const protocol::NodeView& node);
Json::Object to_json(const model::LogEntry& entry);
Json::Object to_json(const model::Booking& booking, Instant now);
Json::Object to_json(const protocol::UsageReport& report);
Json::Object to_json(const schedule::Priority& priority);

}  // namespace muster::client
