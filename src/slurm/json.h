#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "base/json.h"
#include "slurm/selection.h"

/// What --json prints: the shape of Slurm's data_parser v0.0.43, with the keys that Muster can
/// fill.
namespace muster::slurm {

/// --json and --json=VERSION, and the refusal of --yaml.
void add_json_flags(dialect::Flags& flags, bool& is_wanted);

/// An object in which a key such as "time/start" names a member of an inner object.
Json nested(std::initializer_list<std::pair<std::string_view, Json>> members);

/// Slurm's form for a number that may be missing.
Json optional_number(std::optional<std::int64_t> number);
Json minutes_or_infinite(std::optional<Duration> limit);

/// Seconds since 1970, or 0 for none.
std::int64_t unix_time(std::optional<Instant> moment);

Json exit_json(ExitStatus status);
Json list_of_one(std::string_view word);

/// The output of one command. It keeps its items as text, which takes far less memory.
class JsonListing {
 public:
  void add(const Json& item);
  void print(std::string_view key, const Connection& connection) const;

 private:
  std::string items_;
};

/// A job as squeue has it. `start` may be a forecast.
Json queue_json(const Listed& listed, std::string_view cluster, std::optional<Instant> start);

}  // namespace muster::slurm
