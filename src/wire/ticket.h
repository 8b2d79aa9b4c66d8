#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/fields.h"
#include "base/ids.h"
#include "model/hosts.h"
#include "os/network.h"

namespace muster::wire {

inline constexpr int kLocalLinkFd = 3;

inline constexpr const char* kTicketVariable = "MUSTER_TICKET";

/// All that a shepherd needs to join a launch. It holds the key, so it travels on stdin, in a
/// private file or in kTicketVariable, and never on a command line.
struct Ticket {
  struct Callee {
    std::string host;
    ShepherdId shepherd{};
    std::uint32_t slots = 0;  ///< For a host that the leader does not know beforehand.
    std::optional<model::HostShare> share;
    MUSTER_FIELDS({1, host}, {2, shepherd}, {3, slots}, {4, share})
  };

  std::string key;
  os::Addresses parent;  ///< Empty if the parent is the leader.
  os::Addresses leader;  ///< Empty if the leader started us itself, connected on kLocalLinkFd.
  std::vector<Callee> callees;  ///< Several if one srun starts several shepherds.
  MUSTER_FIELDS({1, key}, {2, parent}, {3, leader}, {4, callees})
};

/// One line of text, with the version of the protocol, which survives any remote shell.
std::string ticket_line(const Ticket& ticket);
Result<Ticket> parse_ticket_line(std::string_view line);

}  // namespace muster::wire
