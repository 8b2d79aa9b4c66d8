#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "resource/share.h"

namespace muster::model {

inline constexpr std::uint32_t kMaxSlotsPerHost = 65'535;  ///< PMIx keeps local ranks in 16 bits.

/// What a step has been given on one host.
struct HostShare {
  resource::Hardware hardware;
  Environment variables;  ///< On top of the launch's.
  MUSTER_FIELDS({1, hardware}, {2, variables})
};

struct Host {
  std::string name;
  std::uint32_t slots = 0;  ///< 0 if no count was given: then it has one for each physical core.
  std::string user;         ///< Who to log in as, if not ourselves.
  friend bool operator==(const Host&, const Host&) = default;
};

/// Each name once, in order of first mention.
using Hosts = std::vector<Host>;

/// Reads "a,b:4,n[1-8]:2". If any name is repeated, each mention without a count is one slot.
Result<Hosts> parse_host_list(std::string_view list);

/// What a line with no count means.
enum class BareLine : std::uint8_t {
  kOneSlotIfRepeated,
  kOneSlot,  ///< As in $PBS_NODEFILE.
};

/// Like parse_host_list, but with each entry as it stands, in order.
Result<Hosts> mentions_in_list(std::string_view list);
/// The same from a file, in the forms of MPICH ("n1:4"), Open MPI ("n1 slots=4") and PBS (a line
/// for each slot). Errors give `file_name` and the line.
Result<Hosts> mentions_in_file(std::string_view saved, std::string_view file_name);

/// Joins the entries that share a name, adding up their slots.
Hosts merge_repeats(const Hosts& mentions, BareLine bare_line);

Strings names_of(const Hosts& hosts);

}  // namespace muster::model
