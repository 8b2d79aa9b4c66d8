#pragma once

#include "config/location.h"

namespace muster::main_program {

/// `musterd controller`. In a cluster with a standby, it first waits for its turn.
int run_controller(const config::Location& location);

}  // namespace muster::main_program
