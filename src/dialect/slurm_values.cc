#include "dialect/slurm_values.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "model/launch.h"
#include "model/spec_text.h"
#include "os/files.h"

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

Result<Duration> parse_immediate(std::string_view text) {
  return parse_duration(text.empty() ? "1" : text);
}

Result<std::uint64_t> parse_memory(std::string_view text) {
  auto mib = model::parse_memory_mib(text);
  if (!mib || contains(text, ".")) return not_valid("amount of memory", text, "1500M or 16G");
  return mib;
}

Result<void> read_nodes(std::string_view text, model::Component& component) {
  const auto least = parse_amount(cut(text, '-').first);
  if (!least) return fail(least.error());
  const auto most = contains(text, "-") ? parse_amount(cut(text, '-').second) : least;
  if (!most || *most < *least) return not_valid("number of nodes", text, "2 or 2-4");
  component.nodes = *least;
  component.most_nodes = *most > *least ? std::optional(*most) : std::nullopt;
  return {};
}

void cut_nodes_to_tasks(Request& request) {
  model::Component& job = request.spec.first();
  if (!job.tasks || job.nodes <= job.tasks) return;
  request.warnings.push_back(fmt::format(
      "can't run {0} processes on {1} nodes, setting nnodes to {0}", *job.tasks, *job.nodes));
  job.nodes = job.tasks;
}

Result<resource::Geometry> parse_geometry(std::string_view text) {
  std::array<std::uint16_t, 3> counts{};
  const auto parts = split(text, ':');
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto least =
        parse_integer<std::uint16_t>(parts[i] == "*" ? "0" : cut(parts[i], '-').first);
    if (!least || i >= counts.size()) return not_valid("layout of a node", text, "2:16:1");
    counts.at(i) = *least;
  }
  return resource::Geometry{counts[0], counts[1], counts[2]};
}

Result<Strings> read_node_file(std::string_view path) {
  const std::string file = fmt::format("{}{}", contains(path, "/") ? "" : "./", path);
  const auto saved = os::read_file(file);
  if (!saved) return fail(saved.error());
  const std::string plain = as_plain_text(*saved);
  Strings nodes;
  for (const std::string_view line : split(plain, '\n')) {
    for (const std::string_view item : split_host_list(cut(line, '#').first)) {
      const auto names = expand_hosts(cut(item, '*').first);
      const auto times = parse_amount(contains(item, "*") ? cut(item, '*').second : "1");
      if (!names || !times || nodes.size() + names->size() * *times > model::kMaxRanks)
        return fail({fmt::format("'{}' is not a node, or makes the list too long", item), file,
                     "write n1, n[1-4] or n1*4"});
      for (const std::string& name : *names) nodes.insert(nodes.end(), *times, name);
    }
  }
  return nodes;
}

Result<Strings> read_node_list(std::string_view text) {
  return contains(text, "/") ? read_node_file(text) : expand_hosts(text);
}

Result<void> read_hint(std::string_view text, model::Component& component) {
  for (const std::string_view hint : split(text, ',')) {
    if (hint == "nomultithread" || hint == "compute_bound" || hint == "memory_bound") {
      component.cpus.threads_per_core = 1;
    } else if (hint == "multithread") {
      component.cpus.threads_per_core = 0;
    } else {
      return not_valid("hint", hint, "nomultithread, multithread, compute_bound or memory_bound");
    }
  }
  component.step_defaults["HINT"] = text;
  return {};
}

Result<std::vector<int>> parse_limit_names(std::string_view text) {
  constexpr auto kNames =
      std::to_array<std::pair<std::string_view, int>>({{"as", RLIMIT_AS},
                                                       {"core", RLIMIT_CORE},
                                                       {"cpu", RLIMIT_CPU},
                                                       {"data", RLIMIT_DATA},
                                                       {"fsize", RLIMIT_FSIZE},
                                                       {"memlock", RLIMIT_MEMLOCK},
                                                       {"nofile", RLIMIT_NOFILE},
                                                       {"nproc", RLIMIT_NPROC},
                                                       {"rss", RLIMIT_RSS},
                                                       {"stack", RLIMIT_STACK}});
  const std::string typed = lower_case(text.empty() ? "all" : text);
  std::vector<int> limits;
  for (std::string_view item : split(typed, ',')) {
    if (item.starts_with("rlimit_")) item.remove_prefix(7);
    const std::size_t before = limits.size();
    for (const auto& [name, limit] : kNames) {
      if (item == name || item == "all") limits.push_back(limit);
    }
    if (limits.size() == before && item != "none")
      return not_valid("resource limit", item, "STACK,NOFILE, ALL or NONE");
  }
  return limits;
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
    if (typed == fmt::format("{}-tomorrow", word))
      return parse_instant(fmt::format("{}T{}", cut(format_local(now + 24h), ' ').first, time),
                           now);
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
  model::Component& component = request.spec.first();
  component.per_node.named.clear();
  std::vector<model::TypedCount> gpus;
  const std::string typed = lower_case(text);
  for (std::string_view item : split(typed, ',')) {
    if (item.starts_with("gres/") || item.starts_with("gres:")) item.remove_prefix(5);
    if (item == "none") gpus.emplace_back();
    if (item == "none") continue;
    auto parts = split(item, ':');
    // A count may end in K, M or G, for resources such as bandwidth and space.
    auto stated = parse_integer<std::uint64_t>(parts.back());
    if (!stated) stated = parse_bytes(parts.back());
    if (parts.size() == 1) stated.reset();
    if (stated) parts.pop_back();
    const std::uint64_t count = stated.value_or(1);
    if (parts.size() > 2 || parts.back().empty() || (parts[0] == "gpu" && count > UINT16_MAX))
      return not_valid("resource", item, "gpu:2 or gpu:a100:2");
    if (parts[0] == "gpu") {
      gpus.push_back(
          {std::string(parts.size() == 2 ? parts[1] : ""), static_cast<std::uint32_t>(count)});
    } else {
      resource::add_amount(component.per_node.named, fmt::format("{}", fmt::join(parts, ":")),
                           count);
    }
  }
  set_gpus_per_node(component, gpus);
  return {};
}

Result<void> read_dependency(std::string_view text, Request& request) {
  request.spec.dependencies.clear();
  request.spec.is_singleton = false;
  request.spec.needs_one_dependency = contains(text, "?");
  if (contains(text, "?") && contains(text, ","))
    return fail({.cause = "a dependency cannot have both ? and commas",
                 .remedy = "use ? for any of them, or commas for all"});
  for (const std::string_view item : split(text, contains(text, "?") ? '?' : ',')) {
    if (item == "singleton") request.spec.is_singleton = true;
    if (item == "singleton" || item.empty() || item == "0") continue;
    std::string condition(item);
    if (!contains(item, ":")) condition.insert(0, "afterany:");
    const auto found = model::parse_dependencies(condition);
    if (!found) return not_valid("dependency", item, "afterok:12:13 or afterany:14");
    request.spec.dependencies.insert(request.spec.dependencies.end(), found->begin(), found->end());
  }
  return {};
}

Result<void> read_mail_type(std::string_view text, Request& request) {
  model::MailOn& on = request.spec.mail_on;
  for (const std::string_view item : split(text, ',')) {
    std::string word = lower_case(trim(item));
    if (word.empty()) continue;
    for (const std::string_view whole :
         {"all", "begin", "end", "fail", "none", "requeue", "array_tasks", "stage_out",
          "invalid_depend", "time_limit"}) {
      if (whole.starts_with(word) || (word.starts_with(whole) && whole != "time_limit"))
        word = whole;
    }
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
