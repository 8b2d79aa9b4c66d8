#include "dialect/request.h"

#include <fmt/core.h>

#include "model/launch.h"

namespace muster::dialect {

void Exports::add(std::string_view list) {
  Strings items(1);
  char quote = 0;
  for (const char c : list) {
    if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
    } else if (c == ',' && quote == 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  for (const std::string& item : items) {
    const auto [name, value] = cut(item, '=');
    if (trim(name).empty()) continue;
    if (contains(item, "=")) {
      settings[std::string(trim(name))] = value;
    } else {
      names.emplace_back(trim(name));
    }
  }
}

Environment Exports::applied_to(const Environment& caller) const {
  Environment passed = all ? caller : Environment{};
  // These variables are always exported, so that a job knows its user and can find its cluster.
  Strings kept{"HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "MUSTER_CONFIG", "XDG_STATE_HOME"};
  kept.insert(kept.end(), names.begin(), names.end());
  for (const std::string& name : kept) {
    if (caller.contains(name)) passed[name] = value_of(caller, name);
  }
  passed.try_emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  override_with(passed, settings);
  return passed;
}

Result<std::uint32_t> parse_amount(std::string_view text) {
  return parse_count(text, 1, model::kMaxRanks);
}

tl::unexpected<Error> not_valid(std::string_view what, std::string_view text,
                                std::string_view like) {
  return fail({.cause = fmt::format("'{}' is not a valid {}", text, what),
               .remedy = fmt::format("write it like {}", like)});
}

}  // namespace muster::dialect
