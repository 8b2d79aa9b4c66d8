#pragma once

#include "command/shim.h"
#include "command/submit.h"

namespace muster::slurm {

/// For --test-only: says when the job would start, or why it would be refused. Gives the exit code.
int foretell_start(const command::Shim& shim, const dialect::Request& request,
                   const client::Script& script);

}  // namespace muster::slurm
