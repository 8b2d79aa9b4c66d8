#pragma once

#include <map>

#include "importer/site.h"

/// Turns the limits of associations and QOS into Muster's one kind of limit.
namespace muster::importer {

/// Keys of a [[limit]], such as "cpus" or "resources.fpga", with their amounts. Memory is in MiB,
/// and time in minutes.
using LimitAmounts = std::map<std::string, std::uint64_t>;

/// The amounts for each "per_job", "per_user", "per_group" and "total".
using Limits = std::map<std::string, LimitAmounts>;

enum class LimitKind : std::uint8_t {
  kGroupWide,  ///< An association's Grp limits, which hold for all below it together.
  kInherited,  ///< An association's Max limits, which hold for each user below it.
  kOfQos,
};

/// Adds a record's limits to `limits`, in place of any of the same amounts. If Slurm did not
/// enforce them, they get a note instead.
void read_limits(const Record& record, LimitKind kind, Limits& limits, Site& site);

/// Writes them into the table of a queue, a group or a QOS.
void write_own_limits(const Limits& limits, TomlText& toml);

/// Which jobs a [[limit]] counts. An empty list is for all.
struct LimitScope {
  Strings users;
  Strings except;
  Strings groups;
  Strings queues;
  Strings qos;
};

/// Writes a [[limit]] for each part. Here "total" is the total of each user.
void write_limits(const Limits& limits, const LimitScope& scope, std::string_view source,
                  TomlText& toml);

/// Writes a [[limit]] for each part, which counts the jobs of these queues together.
void write_shared_limits(const Limits& limits, const Strings& queues, std::string_view source,
                         TomlText& toml);

/// Writes a [[limit]] that refuses all those jobs.
void write_ban(LimitScope scope, std::string_view reason, Site& site);

/// The key of a [[limit]] for a TRES such as "gres/gpu:a100". Empty if there is none.
std::string key_of_tres(const std::string& tres, const Site& site);

}  // namespace muster::importer
