#pragma once

#include <algorithm>

#include "config/settings.h"

/// Reads the names by which one part of the policy refers to users, or to another part.
namespace muster::config::settings {

inline Result<Strings> users(Value value) {
  auto names = texts(value);
  const auto is_bad = [](const std::string& one) {
    return one.empty() || one == "@" || contains(one, ",");
  };
  if (names && (names->empty() || std::ranges::any_of(*names, is_bad)))
    return fail({.cause = R"(this must list users and Unix groups, like ["kim", "@chem"])"});
  return names;
}

/// Reads names with `read`, and refuses one that is not among those of `things`.
template <class Thing, class Read>
auto among(const std::vector<Thing>& things, std::string_view table_name, Read read) {
  return [&things, table_name, read](Value value) -> Result<Strings> {
    auto names = read(value);
    if (names && names->empty())
      return fail({.cause = "this list is empty", .remedy = "leave it out for all"});
    Strings known;
    for (const Thing& thing : things) known.push_back(thing.name);
    std::ranges::sort(known);
    for (const std::string& one : names.value_or(Strings{})) {
      if (std::ranges::binary_search(known, one)) continue;
      const auto meant = closest(one, known);
      return fail({.cause = fmt::format("{} is not among the [[{}]]", one, table_name),
                   .remedy = meant ? fmt::format("did you mean '{}'?", *meant) : ""});
    }
    return names;
  };
}

template <class Thing>
Result<void> check_new_name(const std::string& one, const std::vector<Thing>& things,
                            std::string_view kind) {
  if (one.empty()) return fail({.cause = fmt::format("this {} has no name", kind)});
  if (std::ranges::count(things, one, &Thing::name) == 0) return {};
  return fail({.cause = fmt::format("there are two {}s named {}", kind, one)});
}

}  // namespace muster::config::settings
