#include "cli/health/report.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "cli/cluster/table.h"
#include "health/reliability.h"

namespace muster::cli {
namespace {

struct PartRecord {
  std::uint64_t count = 0;
  double hours = 0;
  std::uint64_t failures = 0;

  void add(std::uint32_t more, Instant since, Instant until) {
    if (since > until) return;
    count += more;
    hours += more * (std::chrono::duration<double>(until - since) / 1h);
  }
};

struct Reliability {
  std::map<std::string, PartRecord> parts;
  std::map<std::string, std::uint64_t> alerts;
  health::MemoryCensus memory;
};

Reliability compute_reliability(const protocol::HealthReport& cluster,
                                const std::vector<model::LogEntry>& log, Instant until) {
  Reliability found;
  for (const protocol::PartBatch& batch : cluster.parts)
    found.parts[batch.name].add(batch.count, batch.since, until);
  // A site that declares its nodes as a part knows of service from before Muster's.
  const bool counts_nodes = !found.parts.contains("node");
  std::map<std::string, health::NodeMemory> states;
  for (const protocol::HostHealth& host : cluster.hosts) {
    if (host.is_node && host.first_seen && counts_nodes)
      found.parts["node"].add(1, *host.first_seen, until);
    if (host.is_node && host.corrected_errors)
      states[host.name].corrected = static_cast<std::uint64_t>(*host.corrected_errors);
  }
  for (const model::LogEntry& entry : log) {
    if (entry.level == model::LogEntry::Level::kAlert) ++found.alerts[entry.topic];
    if (entry.failures != 0) found.parts[entry.failed_part].failures += entry.failures;
    if (entry.failed_part != "module") continue;
    for (const std::string& node : entry.nodes) ++states[node].modules_replaced;
  }
  std::vector<health::NodeMemory> nodes;
  nodes.reserve(states.size());
  for (const auto& [name, memory] : states) nodes.push_back(memory);
  found.memory = health::take_census(nodes);
  return found;
}

std::optional<double> fraction(std::uint64_t some, std::uint64_t all) {
  return all == 0 ? std::nullopt
                  : std::optional(static_cast<double>(some) / static_cast<double>(all));
}

/// "735,840", or a dash.
std::string with_commas(std::optional<double> value) {
  if (!value) return "-";
  std::string digits = fmt::format("{:.0f}", *value);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::vector<std::tuple<const char*, const char*, std::uint64_t>> memory_rows(
    const health::MemoryCensus& census) {
  return {{"with_errors", "have had corrected errors", census.with_errors},
          {"with_few_errors", "only 1 to 4", census.with_few},
          {"with_many_errors", "over 250,000", census.with_many},
          {"with_replacements", "have had a module replaced", census.with_replacements},
          {"unaffected", "neither", census.unaffected}};
}

void print_reliability_json(const Reliability& found) {
  Json::Array parts;
  for (const auto& [name, part] : found.parts) {
    const health::Lifetime life = health::estimate_lifetime(part.hours, part.failures);
    parts.emplace_back(Json::Object{{"name", name},
                                    {"count", part.count},
                                    {"hours", part.hours},
                                    {"failures", part.failures},
                                    {"failed_share", fraction(part.failures, part.count)},
                                    {"yearly_rate", life.yearly_rate},
                                    {"mtbf_hours", life.mtbf_hours},
                                    {"mtbf_least_hours", life.least_hours},
                                    {"mtbf_most_hours", life.most_hours}});
  }
  Json::Object memory{{"nodes", found.memory.nodes}};
  for (const auto& [key, words, count] : memory_rows(found.memory)) {
    memory.emplace_back(key, count);
    memory.emplace_back(fmt::format("{}_share", key), fraction(count, found.memory.nodes));
  }
  fmt::print("{}",
             Json(Json::Object{{"parts", parts},
                               {"memory", memory},
                               {"alerts", Json::Object(found.alerts.begin(), found.alerts.end())}})
                 .text());
}

void print_parts(const Reliability& found) {
  Table table(
      {"PART", "COUNT", "HOURS", "FAILURES", "SHARE", "A-YEAR", "MTBF-HOURS", "90%-INTERVAL"});
  for (const auto& [name, part] : found.parts) {
    const health::Lifetime life = health::estimate_lifetime(part.hours, part.failures);
    const auto share = fraction(part.failures, part.count);
    table.add({name, std::to_string(part.count), with_commas(part.hours),
               std::to_string(part.failures), share ? fmt::format("{:.2f}%", 100 * *share) : "-",
               fmt::format("{:.2f}%", 100 * life.yearly_rate), with_commas(life.mtbf_hours),
               life.most_hours ? fmt::format("{} to {}", with_commas(life.least_hours),
                                             with_commas(life.most_hours))
                               : "over " + with_commas(life.least_hours)});
  }
}

}  // namespace

void print_reliability(const protocol::HealthReport& cluster,
                       const std::vector<model::LogEntry>& log, Instant until, bool as_json) {
  const Reliability found = compute_reliability(cluster, log, until);
  if (as_json) return print_reliability_json(found);
  print_parts(found);
  if (found.memory.nodes != 0) {
    fmt::print("\nOf the {} whose memory is known:\n", count_of(found.memory.nodes, "node"));
    for (const auto& [key, words, count] : memory_rows(found.memory))
      fmt::print("{:>6} {:5.1f}%  {}\n", count, 100 * *fraction(count, found.memory.nodes), words);
  }
  if (!found.alerts.empty()) fmt::print("\nAlerts:\n");
  for (const auto& [topic, count] : found.alerts)
    fmt::print("{:>6}  {}\n", count, printable(topic));
}

}  // namespace muster::cli
