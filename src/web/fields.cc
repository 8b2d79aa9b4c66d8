#include "web/fields.h"

#include <fmt/core.h>

#include <ctime>
#include <nlohmann/json.hpp>

namespace muster::web {
namespace {

std::optional<std::string> flattened(const nlohmann::json& value, bool may_be_list = true) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  if (value.is_primitive()) return value.dump();
  if (!value.is_array() || !may_be_list) return std::nullopt;
  Strings items;
  for (const nlohmann::json& item : value) {
    auto text = flattened(item, /*may_be_list=*/false);
    if (!text) return std::nullopt;
    items.push_back(std::move(*text));
  }
  return join(items, ",");
}

std::optional<Instant> parse_zoned(const std::string& text) {
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  if (*rest == '.') rest += 1 + std::strspn(rest + 1, "0123456789");
  std::tm zone{};
  rest = strptime(rest, "%z", &zone);
  const int day = parts.tm_mday;
  const std::time_t seconds = timegm(&parts);  // It turns 30 February into March.
  if (rest != text.c_str() + text.size() || parts.tm_mday != day) return std::nullopt;
  return Instant{std::chrono::seconds(seconds - zone.tm_gmtoff)};
}

}  // namespace

Parameters::Parameters(const Request& request) : unread_(request.query) {
  if (request.body.empty()) return;
  const auto body = nlohmann::json::parse(request.body, nullptr, /*allow_exceptions=*/false);
  if (!body.is_object()) {
    fault_ = {.cause = "the body is not a JSON object"};
    return;
  }
  for (const auto& member : body.items()) {
    const auto text = flattened(member.value());
    if (!text) reject(member.key(), "must be a plain value, or a list of them");
    unread_[member.key()] = text.value_or("");
  }
}

std::string Parameters::text(std::string_view name) {
  const auto found = unread_.find(name);
  return found == unread_.end() ? "" : std::move(unread_.extract(found).mapped());
}

bool Parameters::flag(std::string_view name) {
  const std::string value = text(name);
  if (value == "true" || value == "1") return true;
  if (!value.empty() && value != "false" && value != "0") reject(name, "must be true or false");
  return false;
}

std::optional<std::uint64_t> Parameters::number(std::string_view name, std::uint64_t most) {
  const std::string value = text(name);
  const auto parsed = parse_integer<std::uint64_t>(value);
  if (parsed && *parsed <= most) return parsed;
  if (!value.empty()) reject(name, fmt::format("must be a whole number from 0 to {}", most));
  return std::nullopt;
}

std::optional<Instant> Parameters::instant(std::string_view name) {
  const std::string value = text(name);
  const auto parsed = parse_zoned(value);
  if (!parsed && !value.empty()) reject(name, "must be a time such as 2031-03-09T13:05:00Z");
  return parsed;
}

void Parameters::reject(std::string_view name, std::string_view why) {
  if (!fault_) fault_ = {.cause = fmt::format("'{}' {}", name, why)};
}

Result<void> Parameters::check() const {
  if (fault_) return fail(*fault_);
  if (unread_.empty()) return {};
  return fail({.cause = fmt::format("there is no parameter '{}' here", unread_.begin()->first)});
}

}  // namespace muster::web
