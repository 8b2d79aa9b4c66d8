#include "model/hosts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/host_list.h"
#include "base/units.h"

namespace muster::model {
namespace {

/// Names become arguments of ssh, so one that starts with a dash would be read as an option.
bool is_name(std::string_view name) {
  return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("-_.:%", {&c, 1});
  });
}

Result<std::uint32_t> parse_slots(std::string_view text) {
  return parse_count(text, 1, kMaxSlotsPerHost).map_error([](Error error) {
    error.cause = "the count of slots " + error.cause;
    error.remedy = "write a host as NAME, NAME:4 or NAME slots=4";
    return error;
  });
}

/// Reads "[USER@]PATTERN[:COUNT]" onto the end of `mentions`.
Result<void> add_entry(std::string_view entry, Hosts& mentions) {
  Host host;
  std::string_view pattern = entry;
  if (contains(entry, "@")) std::tie(host.user, pattern) = cut(entry, '@');
  // Two or more colons make an IPv6 address.
  if (std::ranges::count(pattern, ':') == 1) {
    const auto slots = parse_slots(cut(pattern, ':').second);
    if (!slots) return fail(slots.error());
    host.slots = *slots;
    pattern = cut(pattern, ':').first;
  }
  const auto names = expand_hosts(pattern);
  if (!names) return fail(names.error());
  if (names->empty() || !std::ranges::all_of(*names, is_name) ||
      (contains(entry, "@") && !is_name(host.user))) {
    return fail({.cause = fmt::format("'{}' is not a host name", entry.substr(0, 80)),
                 .remedy = "a name holds letters, digits, dots and dashes"});
  }
  for (const std::string& name : *names) {
    host.name = name;
    mentions.push_back(host);
  }
  constexpr std::size_t kMaxMentions = 40 * kMaxHosts;  // A node file has a line for each slot.
  if (mentions.size() > kMaxMentions) {
    return fail({.cause = fmt::format("there are more than {} entries", kMaxMentions)});
  }
  return {};
}

Result<void> apply_setting(std::string_view setting, Host& host) {
  const auto [typed_key, value] = cut(setting, '=');
  const std::string key = lower_case(typed_key);
  if (key == "slots" || key == "cpu" || key == "count") {
    return parse_slots(value).map([&](std::uint32_t slots) { host.slots = slots; });
  }
  if (key == "max_slots" || key == "max-slots") {
    return parse_slots(value).map([&](std::uint32_t most) {
      host.slots = host.slots == 0 ? most : std::min(host.slots, most);
    });
  }
  if ((key == "user" || key == "username") && is_name(value)) {
    host.user = value;
    return {};
  }
  // Hydra's choice of interface and of binding. Muster tries every address, and has --bind.
  if (key == "ifhn" || key == "binding") return {};
  return fail({.cause = fmt::format("cannot understand '{}'", setting.substr(0, 80)),
               .remedy = "write one host a line, as NAME, NAME:4 or NAME slots=4"});
}

/// "n1 : 4" and "slots = 4" are closed up, so that each is one word.
std::string without_spaces_around_signs(std::string_view line) {
  std::string joined;
  for (const std::string_view word : words(line)) {
    const bool attaches = joined.empty() || contains("=:,", word.substr(0, 1)) ||
                          contains("=:,", joined.substr(joined.size() - 1));
    joined += fmt::format("{}{}", attaches ? "" : " ", word);
  }
  return joined;
}

Result<void> add_line(std::string_view line, Hosts& mentions) {
  const std::string tidy = without_spaces_around_signs(cut(line, '#').first);
  const auto [entries, settings] = cut(tidy, ' ');
  const std::size_t first = mentions.size();
  for (const std::string_view entry : split_host_list(entries)) {
    if (auto added = add_entry(entry, mentions); !added) return added;
  }
  for (Host& host : std::span(mentions).subspan(first)) {
    for (const std::string_view setting : words(settings)) {
      if (auto applied = apply_setting(setting, host); !applied) return applied;
    }
  }
  return {};
}

Result<Hosts> checked(Hosts mentions) {
  if (mentions.empty()) return fail({.cause = "it names no hosts", .remedy = "name at least one"});
  if (mentions.size() > kMaxHosts && merge_repeats(mentions, BareLine::kOneSlot).size() > kMaxHosts)
    return fail({.cause = fmt::format("it names more than the limit of {} hosts", kMaxHosts)});
  return mentions;
}

}  // namespace

Hosts merge_repeats(const Hosts& mentions, BareLine bare_line) {
  Hosts hosts;
  std::map<std::string_view, std::size_t> positions;
  for (const Host& mention : mentions) {
    const auto [found, is_new] = positions.emplace(mention.name, hosts.size());
    if (is_new) hosts.push_back({mention.name, 0, mention.user});
    Host& host = hosts[found->second];
    host.slots = std::min(host.slots + std::max(mention.slots, 1U), kMaxSlotsPerHost);
  }
  const bool counts_mentions = bare_line == BareLine::kOneSlot || hosts.size() < mentions.size();
  return counts_mentions ? hosts : mentions;
}

Result<Hosts> mentions_in_list(std::string_view list) {
  const std::string plain = as_plain_text(list);
  Hosts mentions;
  for (const std::string_view entry : split_host_list(plain)) {
    if (auto added = add_entry(entry, mentions); !added) return fail(added.error());
  }
  return checked(std::move(mentions));
}

Result<Hosts> mentions_in_file(std::string_view saved, std::string_view file_name) {
  const std::string plain = as_plain_text(saved);
  Hosts mentions;
  std::size_t line_number = 0;
  for (const std::string_view line : split(plain, '\n')) {
    ++line_number;
    if (auto added = add_line(line, mentions); !added) {
      added.error().place = fmt::format("{}:{}", file_name, line_number);
      return fail(added.error());
    }
  }
  auto hosts = checked(std::move(mentions));
  if (!hosts) hosts.error().place = file_name;
  return hosts;
}

Result<Hosts> parse_host_list(std::string_view list) {
  return mentions_in_list(list).map(
      [](const Hosts& mentions) { return merge_repeats(mentions, BareLine::kOneSlotIfRepeated); });
}

Strings names_of(const Hosts& hosts) {
  Strings names;
  for (const Host& host : hosts) names.push_back(host.name);
  return names;
}

}  // namespace muster::model
