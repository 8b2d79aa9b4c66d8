#pragma once

#include <string>
#include <vector>

#include "client/listing.h"
#include "command/shim.h"

/// The cluster and its jobs, as PBS's commands see them.
namespace muster::pbs {

// TORQUE's error numbers, modulo 256.
inline constexpr int kUnknownJob = 153;
inline constexpr int kUnauthorised = 159;
inline constexpr int kWrongState = 170;
inline constexpr int kUnknownQueue = 172;

struct Server {
  client::Client cluster;
  protocol::Description description;
  std::string name;

  /// A personal cluster that has never run is started only if `starts_cluster`.
  static Result<Server> open(const command::Shim& shim, bool starts_cluster = false);

  std::string id_of(const model::JobName& job, bool is_whole_array = false) const;
};

/// One row of qstat: a job, an element, or a whole array by its most telling element.
struct Row {
  std::string id;
  const protocol::JobView* view;
  bool is_array = false;
};

enum class Arrays { kFolded, kExpanded, kBoth };
/// A row is valid only during its visit.
void for_each_row(const Server& server, const client::Entries& entries, Arrays arrays,
                  const std::function<void(const Row&)>& visit);

/// Q, R, H, W, S, E or C.
char state_of(const protocol::JobView& view, Instant now);

/// "01:30:00", with as many hours as it takes.
inline std::string clock_time(Duration length) { return format_clock(length, 2); }

}  // namespace muster::pbs
