#include "importer/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/spec_text.h"

namespace muster::importer {
namespace {

struct LimitKey {
  LimitKind kind;
  std::string_view keys;  ///< In a dump, in a listing, and in early releases.
  std::string_view table;
  std::string_view amount;  ///< Empty for a list of TRES.
};

constexpr auto kLimitKeys = std::to_array<LimitKey>({
    {LimitKind::kGroupWide, "GrpTRES", "total", ""},
    {LimitKind::kGroupWide, "GrpCPUs", "total", "cpus"},
    {LimitKind::kGroupWide, "GrpNodes", "total", "nodes"},
    {LimitKind::kGroupWide, "GrpMemory", "total", "memory"},
    {LimitKind::kGroupWide, "GrpJobs", "total", "jobs"},
    {LimitKind::kGroupWide, "GrpSubmitJobs", "total", "submitted"},
    {LimitKind::kInherited, "MaxTRESPerJob MaxTRES", "per_job", ""},
    {LimitKind::kInherited, "MaxCPUsPerJob MaxCPUs", "per_job", "cpus"},
    {LimitKind::kInherited, "MaxNodesPerJob MaxNodes", "per_job", "nodes"},
    {LimitKind::kInherited, "MaxWallDurationPerJob MaxWall", "per_job", "time"},
    {LimitKind::kInherited, "MaxJobs", "per_user", "jobs"},
    {LimitKind::kInherited, "MaxSubmitJobs", "per_user", "submitted"},
    {LimitKind::kOfQos, "GrpTRES", "total", ""},
    {LimitKind::kOfQos, "GrpJobs", "total", "jobs"},
    {LimitKind::kOfQos, "GrpSubmitJobs GrpSubmit", "total", "submitted"},
    {LimitKind::kOfQos, "MaxTRESPerJob MaxTRES", "per_job", ""},
    {LimitKind::kOfQos, "MaxWallDurationPerJob MaxWall", "per_job", "time"},
    {LimitKind::kOfQos, "MaxTRESPerUser MaxTRESPU", "per_user", ""},
    {LimitKind::kOfQos, "MaxJobsPerUser MaxJobsPU", "per_user", "jobs"},
    {LimitKind::kOfQos, "MaxSubmitJobsPerUser MaxSubmitJobsPU MaxSubmitPU", "per_user",
     "submitted"},
    {LimitKind::kOfQos, "MaxTRESPerAccount MaxTRESPA", "per_group", ""},
    {LimitKind::kOfQos, "MaxJobsPerAccount MaxJobsPA", "per_group", "jobs"},
    {LimitKind::kOfQos, "MaxSubmitJobsPerAccount MaxSubmitJobsPA MaxSubmitPA", "per_group",
     "submitted"},
});

/// Reads "cpu=64,mem=2T,gres/gpu=4".
void read_tres(Setting& setting, LimitAmounts& amounts, Site& site) {
  const std::string all = lower_case(setting.value);
  for (const std::string_view item : split(all, ',')) {
    const auto [tres, value] = cut(item, '=');
    if (item.empty() || value == "-1") continue;
    const std::string key = key_of_tres(std::string(tres), site);
    const auto plain = parse_integer<std::uint64_t>(value);
    const auto count = key == "memory" ? model::parse_memory_mib(value).value_or(UINT64_MAX)
                       : plain         ? *plain
                                       : parse_bytes(value).value_or(UINT64_MAX);
    if (count == UINT64_MAX)
      return site.audit.refuse(setting, fmt::format("'{}' is not like cpu=64", item));
    if (key.empty()) {
      site.audit.note(Fate::kOpener, setting,
                      fmt::format("Muster cannot limit {}. It limits jobs, nodes, CPUs, memory, "
                                  "and the resources and licences that slurm.conf declares.",
                                  tres));
    } else {
      amounts[key] = count;
    }
  }
}

void write_amounts(std::string_view prefix, const LimitAmounts& amounts, TomlText& toml) {
  for (const auto& [key, count] : amounts) {
    const std::uint64_t bounded = std::min<std::uint64_t>(count, 1'000'000'000);
    toml.set(std::string(prefix) + key, key == "memory" ? toml_memory(count)
                                        : key == "time"
                                            ? toml_length(static_cast<std::int64_t>(bounded) * 1min)
                                            : std::to_string(bounded));
  }
}

}  // namespace

std::string key_of_tres(const std::string& tres, const Site& site) {
  if (tres == "cpu" || tres == "node") return tres + "s";
  if (tres == "mem") return "memory";
  if (tres == "gres/gpu") return "gpus";
  const auto [kind, name] = cut(tres, '/');
  if (kind == "license" && site.licences.contains(std::string(name)))
    return "licences." + toml_key(name);
  const bool is_known =
      (name.starts_with("gpu:") && name.size() > 4) || site.resources.contains(std::string(name));
  return kind == "gres" && is_known ? "resources." + toml_key(name) : "";
}

void read_limits(const Record& record, LimitKind kind, Limits& limits, Site& site) {
  for (const LimitKey& one : kLimitKeys) {
    Setting* setting = one.kind == kind ? record.take(one.keys) : nullptr;
    if (setting == nullptr) continue;
    if (!site.enforces_limits) {
      site.audit.note(Fate::kUnneeded, *setting,
                      "Slurm did not enforce it, as AccountingStorageEnforce lacks 'limits'.");
      continue;
    }
    if (one.table == "per_group" && !site.has_accounts()) {
      site.audit.note(Fate::kOpener, *setting,
                      "It needs your accounts. Import again with --accounts.");
      continue;
    }
    LimitAmounts& amounts = limits[std::string(one.table)];
    if (one.amount.empty()) {
      read_tres(*setting, amounts, site);
    } else if (one.amount == "time") {
      if (const auto time = site.audit.minutes(setting))
        amounts["time"] = static_cast<std::uint64_t>(*time / 1min);
    } else if (const auto count = site.audit.count(setting)) {
      amounts[std::string(one.amount)] = *count;
    }
  }
  std::erase_if(limits, [](const auto& part) { return part.second.empty(); });
}

void write_own_limits(const Limits& limits, TomlText& toml) {
  for (const auto& [table, amounts] : limits) write_amounts(table + ".", amounts, toml);
}

void write_limits(const Limits& limits, const LimitScope& scope, std::string_view source,
                  TomlText& toml) {
  for (const auto& [table, amounts] : limits) {
    toml.table("[[limit]]", source);
    toml.set("per", table == "per_job" ? R"("job")" : R"("user")");
    for (const auto& [key, names] : {std::pair{"users", &scope.users},
                                     {"except", &scope.except},
                                     {"groups", &scope.groups},
                                     {"queues", &scope.queues},
                                     {"qos", &scope.qos}}) {
      if (!names->empty()) toml.set(key, toml_list(*names));
    }
    write_amounts("", amounts, toml);
  }
}

void write_shared_limits(const Limits& limits, const Strings& queues, std::string_view source,
                         TomlText& toml) {
  for (const auto& [table, amounts] : limits) {
    toml.table("[[limit]]", source);
    toml.set("per", toml_string(table == "total" ? "cluster" : cut(table, '_').second));
    toml.set("queues", toml_list(queues));
    write_amounts("", amounts, toml);
  }
}

void write_ban(LimitScope scope, std::string_view reason, Site& site) {
  // A limit counts the jobs of a background queue only if it names the queue.
  if (scope.queues.empty() && site.has_background_queue) scope.queues = site.queues;
  write_limits({{"per_user", {{"jobs", 0}}}}, scope, reason, site.toml);
}

}  // namespace muster::importer
