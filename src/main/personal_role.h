#pragma once

#include "config/location.h"

namespace muster::main_program {

/// `musterd personal`. It returns once the daemon is ready, or has said on stderr why it is not.
/// What its user should know, it prints on stdout.
int start_personal(const config::Location& location);

}  // namespace muster::main_program
