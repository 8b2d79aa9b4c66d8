#pragma once

#include <string_view>

#include "base/error.h"

namespace muster::slurm {

/// Opens the controller's refusal of a job with `lead` and with Slurm's words for that kind of
/// refusal. Workflow managers look for those, to tell a bad request from a passing fault.
Error as_slurm_refuses(std::string_view lead, const Error& refusal);

}  // namespace muster::slurm
