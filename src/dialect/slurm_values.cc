#include "dialect/slurm_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/spec_text.h"

namespace muster::dialect::slurm {

Result<Duration> parse_time(std::string_view text) {
  const std::string typed = lower_case(text);
  if (typed == "unlimited" || typed == "infinite" || typed == "-1") return 0ms;
  const bool has_days = contains(text, "-");
  auto parts = split(has_days ? cut(text, '-').second : text, ':');
  constexpr std::array<Duration, 4> kUnits{24h, 1h, 1min, 1s};
  const std::size_t first_unit = has_days ? 0 : parts.size() == 3 ? 1 : 2;
  if (has_days) parts.insert(parts.begin(), cut(text, '-').first);
  Duration total{};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto count = parse_integer<std::uint32_t>(parts[i]);
    if (!count || first_unit + i >= kUnits.size()) {
      return not_valid("time", text, "90 (minutes), 1:30:00 or 2-12:00:00");
    }
    total += *count * kUnits.at(first_unit + i);
  }
  return std::chrono::ceil<std::chrono::minutes>(total);
}

Result<std::uint64_t> parse_memory(std::string_view text) {
  auto mib = model::parse_memory_mib(text);
  if (!mib || contains(text, ".")) return not_valid("amount of memory", text, "1500M or 16G");
  return mib;
}

Result<std::uint32_t> parse_nodes(std::string_view text) {
  auto least = parse_amount(cut(text, '-').first);
  if (!least || !contains(text, "-")) return least;
  const auto most = parse_amount(cut(text, '-').second);
  return most && *most >= *least ? least : not_valid("number of nodes", text, "2 or 2-4");
}

Result<std::uint32_t> parse_gpus(std::string_view text) {
  return parse_count(text.substr(text.rfind(':') + 1), 0, UINT16_MAX);
}

std::optional<Instant> parse_from_now(std::string_view text, Instant now) {
  if (text == "now") return now;
  if (!text.starts_with("now+") && !text.starts_with("now-")) return std::nullopt;
  const std::string_view offset = text.substr(4);
  const std::size_t digits = std::min(offset.find_first_not_of("0123456789"), offset.size());
  const auto count = parse_integer<std::uint32_t>(offset.substr(0, digits));
  std::string_view unit = offset.substr(digits);
  if (unit.size() > 1 && unit.ends_with('s')) unit.remove_suffix(1);
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, Duration>>(
      {{"second", 1s}, {"minute", 1min}, {"hour", 1h}, {"day", 24h}, {"week", 168h}});
  for (const auto& [name, length] : kUnits) {
    if (count && name.starts_with(unit)) return now + (text[3] == '+' ? 1 : -1) * (*count * length);
  }
  return std::nullopt;
}

Result<Instant> parse_begin(std::string_view text, Instant now) {
  using Meaning = std::pair<std::string_view, std::string_view>;
  constexpr auto kTimes = std::to_array<Meaning>({{"midnight", "00:00"},
                                                  {"tomorrow", "00:00"},
                                                  {"elevenses", "11:00"},
                                                  {"noon", "12:00"},
                                                  {"fika", "15:00"},
                                                  {"teatime", "16:00"}});
  const std::string typed = lower_case(text);
  for (const auto& [word, time] : kTimes) {
    if (typed == word) return parse_instant(time, now);
  }
  if (typed == "today") return parse_instant(cut(format_local(now), ' ').first, now);
  if (!typed.starts_with("now")) return parse_instant(text, now);
  if (const auto moment = parse_from_now(typed, now)) return *moment;
  return not_valid("time", text, "now+90minutes");
}

Result<model::Warning> parse_signal_option(std::string_view text) {
  const bool is_for_script = contains(text, ":") && contains(cut(text, ':').first, "B");
  return model::parse_warning(text.substr(text.find(':') + 1)).map([&](model::Warning warning) {
    warning.target = is_for_script ? model::SignalTarget::kScript : model::SignalTarget::kSteps;
    return warning;
  });
}

Result<Strings> parse_constraint(std::string_view text) {
  Strings features;
  std::string all(text);
  std::ranges::replace(all, ',', '&');
  for (std::string_view item : split(all, '&')) {
    if (item.starts_with('(') && item.ends_with(')')) item = item.substr(1, item.size() - 2);
    if (item.find_first_of("[]()*") != std::string_view::npos) {
      return fail({.cause = fmt::format("'{}' is not supported", text),
                   .remedy = "every node must meet the same constraint, such as a&(b|c)"});
    }
    if (!trim(item).empty()) features.emplace_back(trim(item));
  }
  return features;
}

Result<void> read_gres(std::string_view text, Request& request) {
  request.spec.first().per_node.gpus.reset();
  for (std::string_view item : split(text, ',')) {
    if (item.starts_with("gres/") || item.starts_with("gres:")) item.remove_prefix(5);
    if (lower_case(item) == "none") continue;
    const auto parts = split(item, ':');
    if (parts[0] != "gpu") {
      request.warnings.push_back(
          fmt::format("--gres={} has no effect here: only GPUs are handed out", item));
      continue;
    }
    const auto count = parse_integer<std::uint16_t>(parts.back());
    if (parts.size() > 3 || (parts.size() == 3 && !count) || parts.back().empty()) {
      return not_valid("resource", item, "gpu:2");
    }
    if (parts.size() > (count ? 2 : 1)) {
      request.warnings.push_back(fmt::format(
          "the GPU type {} has no effect here: choose nodes with --constraint", parts[1]));
    }
    request.spec.first().per_node.gpus =
        request.spec.first().per_node.gpus.value_or(0) + count.value_or(1);
  }
  return {};
}

Result<void> read_dependency(std::string_view text, Request& request) {
  request.spec.dependencies.clear();
  request.spec.is_singleton = false;
  if (contains(text, "?") || contains(text, "+")) {
    return fail({.cause = "alternatives (?) and delays (+) are not supported",
                 .remedy = "join conditions with commas, and delay with --begin"});
  }
  for (const std::string_view item : split(text, ',')) {
    if (item == "singleton") request.spec.is_singleton = true;
    if (item == "singleton" || item.empty() || item == "0") continue;
    std::string condition(item);
    if (!contains(item, ":")) condition.insert(0, "afterany:");
    if (item.starts_with("aftercorr:")) {
      request.warnings.emplace_back("aftercorr waits here for the whole of the other array");
      condition = fmt::format("afterok:{}", cut(item, ':').second);
    }
    const auto found = model::parse_dependencies(condition);
    if (!found) return not_valid("dependency", item, "afterok:12:13 or afterany:14");
    request.spec.dependencies.insert(request.spec.dependencies.end(), found->begin(), found->end());
  }
  return {};
}

Result<void> read_mail_type(std::string_view text, Request& request) {
  model::MailOn& on = request.spec.mail_on;
  for (const std::string_view item : split(text, ',')) {
    const std::string word = lower_case(trim(item));
    if (word.empty()) continue;
    if (word.starts_with("time_limit") || word == "requeue" || word == "array_tasks" ||
        word == "stage_out" || word == "invalid_depend") {
      request.warnings.push_back(fmt::format(
          "--mail-type={} has no effect here: mail is sent at BEGIN, END and FAIL", item));
      continue;
    }
    const auto more = model::parse_mail_on(word);
    if (!more) return fail(more.error());
    on = more->any()
             ? model::MailOn{on.begin || more->begin, on.end || more->end, on.fail || more->fail}
             : model::MailOn{};
  }
  return {};
}

void read_export(std::string_view text, Request& request) {
  const std::string first = lower_case(cut(text, ',').first);
  const bool is_word = first == "all" || first == "none" || first == "nil";
  request.exports = {.all = first == "all"};
  request.exports.add(is_word ? cut(text, ',').second : text);
  if (std::erase(request.exports.names, "ALL") != 0) request.exports.all = true;
}

}  // namespace muster::dialect::slurm
