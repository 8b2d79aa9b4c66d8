#include "config/settings.h"

#include <algorithm>

#include "base/host_list.h"
#include "model/spec_text.h"

namespace muster::config::settings {

std::string place_of(const toml::source_region& region) {
  return fmt::format("{}:{}", region.path ? *region.path : "", region.begin.line);
}

Result<void> read_table(Value value, const Keys& keys) {
  const toml::table* table = value.as_table();
  if (table == nullptr) return fail({.cause = "this must be a [table]"});
  Strings known;
  for (const auto& entry : keys) known.push_back(entry.first);
  for (const auto& [key, member] : *table) {
    if (std::ranges::count(known, key.str()) != 0) continue;
    const auto meant = closest(key.str(), known);
    return fail(
        {fmt::format("there is no setting '{}' here", key.str()), place_of(key.source()),
         meant ? fmt::format("did you mean '{}'?", *meant) : "there are: " + join(known, ", ")});
  }
  return read_keys(*table, keys);
}

Result<void> read_keys(const toml::table& table, const Keys& keys) {
  for (const auto& [key, set] : keys) {
    const toml::node* member = table.get(key);
    auto applied = member != nullptr ? set(*member) : Result<void>();
    if (applied) continue;
    if (applied.error().place.empty()) {
      applied.error().place = fmt::format("{}: {}", place_of(member->source()), key);
    }
    return applied;
  }
  return {};
}

Setter table(Keys keys) {
  return [keys = std::move(keys)](Value value) { return read_table(value, keys); };
}

Setter each(Setter read) {
  return [read = std::move(read)](Value value) -> Result<void> {
    if (!value.is_array_of_tables()) return fail({.cause = "this must be in [[double brackets]]"});
    for (Value item : *value.as_array()) {
      auto done = read(item);
      if (!done && done.error().place.empty()) done.error().place = place_of(item.source());
      if (!done) return done;
    }
    return {};
  };
}

Result<std::string> text(Value value) {
  if (const auto* found = value.as_string()) return found->get();
  return fail({.cause = "this must be text, in quotes"});
}

Result<bool> flag(Value value) {
  if (const auto* found = value.as_boolean()) return found->get();
  return fail({.cause = "this must be true or false"});
}

Result<Strings> texts(Value value) {
  if (!value.is_array()) return text(value).map([](auto one) { return Strings{std::move(one)}; });
  Strings all;
  for (Value item : *value.as_array()) {
    auto one = text(item);
    if (!one) return fail(one.error());
    all.push_back(std::move(*one));
  }
  return all;
}

Result<Strings> command(Value value) {
  auto found = texts(value);
  if (found && (found->empty() || trim(found->front()).empty()))
    return fail({.cause = "this command is empty"});
  if (found && value.is_string()) found->insert(found->begin(), {"/bin/sh", "-c"});
  return found;
}

Result<Strings> command_with_arguments(Value value) {
  auto found = command(value);
  if (!found || !value.is_string()) return found;
  found->back() = fmt::format(R"({} "$@")", trim(found->back()));
  found->emplace_back("sh");
  return found;
}

Result<std::string> name(Value value) {
  return text(value).and_then([](std::string found) -> Result<std::string> {
    if (is_plain_name(found)) return found;
    return fail(
        {.cause = fmt::format("'{}' is not a name of letters, digits, '-', '_' and '.'", found)});
  });
}

Result<Strings> hosts(Value value) {
  auto all =
      texts(value).and_then([](const Strings& lists) { return expand_hosts(join(lists, ",")); });
  for (const std::string& host : all.value_or(Strings{})) {
    if (auto checked = name(toml::value<std::string>(host)); !checked) return fail(checked.error());
  }
  return all;
}

Result<Duration> length(Value value) {
  if (!value.is_string())
    return fail({.cause = R"(this must be a length of time, like "90s" or "2h")"});
  return parse_duration(*text(value)).and_then([](Duration found) -> Result<Duration> {
    if (found > 0ms) return found;
    return fail({.cause = "this must be longer than 0"});
  });
}

Result<std::optional<Duration>> length_or_never(Value value) {
  if (text(value) == "never") return std::optional<Duration>();
  if (const auto zero = text(value).and_then(parse_duration); zero == 0ms)
    return std::optional(0ms);
  return length(value).map([](Duration found) { return std::optional(found); });
}

Result<std::uint64_t> memory(Value value) {
  if (!value.is_string()) return fail({.cause = R"(this must be an amount of memory, like "64G")"});
  return model::parse_memory_mib(*text(value));
}

std::function<Result<double>(Value)> real(double least, double most) {
  return [=](Value value) -> Result<double> {
    const auto found = value.is_number() ? value.value<double>() : std::nullopt;
    if (found >= least && found <= most) return *found;
    return fail({.cause = fmt::format("this must be a number from {} to {}", least, most)});
  };
}

}  // namespace muster::config::settings
