#pragma once

#include <fmt/core.h>

#include <array>

#include "model/spec_change.h"

/// What the words and keys on scontrol's command line mean.
namespace muster::slurm::scontrol_keys {

/// Whether `typed` is `word`, in any case, cut to no fewer than `least` letters.
inline bool is(std::string_view typed, std::string_view word, std::size_t least = 3) {
  return typed.size() >= least && word.starts_with(lower_case(typed));
}

inline tl::unexpected<Error> unsupported_parameter(std::string_view word) {
  return fail({.cause = fmt::format("Update of this parameter is not supported: {}", word)});
}

/// Each of these keys of `scontrol update` is an option of sbatch.
inline constexpr auto kOptionOfKey = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"timelimit", "time"},
     {"partition", "partition"},
     {"account", "account"},
     {"qos", "qos"},
     {"name", "job-name"},
     {"jobname", "job-name"},
     {"comment", "comment"},
     {"numnodes", "nodes"},
     {"numtasks", "ntasks"},
     {"taskspernode", "ntasks-per-node"},
     {"cpuspertask", "cpus-per-task"},
     {"minmemorynode", "mem"},
     {"minmemorycpu", "mem-per-cpu"},
     {"features", "constraint"},
     {"gres", "gres"},
     {"licenses", "licenses"},
     {"mintmpdisknode", "tmp"},
     {"reqnodelist", "nodelist"},
     {"nodelist", "nodelist"},
     {"excnodelist", "exclude"},
     {"dependency", "dependency"},
     {"starttime", "begin"},
     {"eligibletime", "begin"},
     {"reservationname", "reservation"},
     {"nice", "nice"}});

/// The part of a request that an option empties when it is given no value.
inline std::optional<model::SpecChange::Part> cleared_by(std::string_view option) {
  using Part = model::SpecChange::Part;
  if (option == "comment") return Part::kComment;
  if (option == "constraint") return Part::kFeatures;
  if (option == "nodelist") return Part::kOnlyNodes;
  if (option == "exclude") return Part::kExcludedNodes;
  if (option == "dependency") return Part::kDependencies;
  if (option == "qos") return Part::kQos;
  if (option == "licenses") return Part::kLicences;
  if (option == "reservation") return Part::kBooking;
  return std::nullopt;
}

/// For TimeLimit=+10 or TimeLimit-=10: the time, and whether it is to be taken off.
inline std::optional<std::pair<std::string_view, bool>> shift_in(std::string_view key,
                                                                 std::string_view value) {
  if (key.ends_with('+') || key.ends_with('-')) {
    if (is(key.substr(0, key.size() - 1), "timelimit", 4)) return {{value, key.ends_with('-')}};
  } else if (is(key, "timelimit", 4) && (value.starts_with('+') || value.starts_with('-'))) {
    return {{value.substr(1), value.starts_with('-')}};
  }
  return std::nullopt;
}

}  // namespace muster::slurm::scontrol_keys
