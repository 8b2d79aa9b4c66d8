#pragma once

#include <pmix_server.h>

#include "shepherd/pmix/server.h"

namespace muster::shepherd::pmix {

/// The callbacks through which OpenPMIx asks things of its host, each turned into a message that
/// goes through `server`. They carry no context, so there can be only one server in a process.
pmix_server_module_t& requests_to(Server& server);

}  // namespace muster::shepherd::pmix
